"""The commands of locks, semaphores and elections."""

from typing import Annotated

from msgspec import Meta

from latchwork.protocol.commands.base import (
    Command,
    Id,
    Label,
    Natural,
    Positive,
    Request,
)
from latchwork.protocol.limits import MAX_VALUE_BYTES


class Acquire(Request, tag="grant_acquire"):
    """Take `weight` of `permits`, in arrival order.

    DONE: `number` is the fencing token. WAIT: `numbers` is the weight in use and the length of the
    line, and `values` names a holder. With `max_waiters` of 0 the caller takes no seat.
    """

    owner: Annotated[str, Meta(max_length=2 * MAX_VALUE_BYTES)]
    """A label. A candidate in an election adds a line with its value."""
    lease_us: Positive
    weight: Natural
    permits: Natural
    max_waiters: Natural

    NEEDS_RECEIPT = False


class Release(Request, tag="grant_release"):
    """End a hold. NO: there was none."""


class Withdraw(Request, tag="grant_withdraw"):
    """End a hold or leave the line, and void any copy of the Acquire that is still on its way."""


class Renew(Request, tag="grant_renew"):
    """Make a hold last `lease_us` at least, and later tokens exceed `token`. NO: it is gone."""

    lease_us: Positive
    token: Natural


class Reweigh(Request, tag="grant_reweigh"):
    """Lower a hold's weight. NO: it is gone."""

    weight: Natural


class Transfer(Request, tag="grant_transfer"):
    """Move a hold to `new_id`, with a fresh lease. NO: it is gone.

    DONE: `number` is its token, and `numbers` its weight.
    """

    new_id: Id
    owner: Label
    lease_us: Positive


class InspectGrant(Command, tag="grant_inspect"):
    """DONE: `numbers` and `values` are as in the WAIT of an Acquire.

    `number` is the token of the holder that they name, or 0 if it has not heard of its grant.
    """

    READ_ONLY = True
