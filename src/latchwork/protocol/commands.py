"""Every command that a backend decides. `wire.proto` has the same names and fields.

A command's tag is `<kernel>_<method>`: it names the field in the .proto, the method of the Python
kernel and the function of its Lua twin. The bounds are checked where commands come off the wire.
"""

from typing import Annotated, ClassVar, TypeAlias

import msgspec
from msgspec import Meta

from latchwork.protocol.ids import ID_LENGTH
from latchwork.protocol.limits import MAX_KEY_BYTES, MAX_NUMBER, MAX_STACKED_LIMITS

Key: TypeAlias = Annotated[str, Meta(min_length=1, max_length=MAX_KEY_BYTES)]
Id: TypeAlias = Annotated[str, Meta(min_length=ID_LENGTH, max_length=ID_LENGTH)]
Label: TypeAlias = Annotated[str, Meta(max_length=512)]
Natural: TypeAlias = Annotated[int, Meta(ge=0, le=MAX_NUMBER)]
Positive: TypeAlias = Annotated[int, Meta(ge=1, le=MAX_NUMBER)]
Signed: TypeAlias = Annotated[int, Meta(ge=-MAX_NUMBER, le=MAX_NUMBER)]


class Command(msgspec.Struct, array_like=True, gc=False):
    key: Key

    READ_ONLY: ClassVar[bool] = False
    NEEDS_RECEIPT: ClassVar[bool] = True
    """Whether it may be sent again only while the backend remembers the first copy."""


class Request(Command):
    """A command that can wait, or be sent twice."""

    id: Id


# The grant kernel


class Acquire(Request, tag="grant_acquire"):
    """Take `weight` of `permits`, in arrival order.

    DONE: `number` is the fencing token. WAIT: `numbers` is the weight in use and the length of the
    line, and `values` names a holder. With `max_waiters` of 0 the caller takes no seat.
    """

    owner: Label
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
    """DONE: `numbers` and `values` are as in the WAIT of an Acquire."""

    READ_ONLY = True


# The rate kernel


class Limit(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """`amount` in `period_us`, and what this call costs. A `burst` above 0 makes it a bucket."""

    label: Label
    amount: Positive
    period_us: Positive
    burst: Natural
    cost: Signed


Limits: TypeAlias = Annotated[tuple[Limit, ...], Meta(min_length=1, max_length=MAX_STACKED_LIMITS)]


class Charge(Request, tag="rate_charge"):
    """Charge all the limits or none, in arrival order.

    `numbers` has, for each limit, what remains and how long until it is whole again. DONE:
    `number` is the time of the charge. WAIT: `number` is how long until it would fit.
    """

    limits: Limits
    owner: Label
    max_waiters: Natural


class Refund(Request, tag="rate_refund"):
    """Undo a Charge: leave the line, or give its cost back."""

    limits: Limits


class Settle(Request, tag="rate_settle"):
    """Correct the Charge made at `charged_us` by each limit's cost, which may be negative."""

    limits: Limits
    charged_us: Natural


class PeekRate(Command, tag="rate_peek"):
    """Answer as Charge would, and change nothing."""

    limits: Limits

    READ_ONLY = True


class ResetRate(Request, tag="rate_reset"):
    """Forget all usage."""


def _with_subclasses(base: type[Command]) -> list[type[Command]]:
    return [base, *(kind for child in base.__subclasses__() for kind in _with_subclasses(child))]


TAGS: dict[type[Command], str] = {
    kind: kind.__struct_config__.tag
    for kind in _with_subclasses(Command)
    if isinstance(kind.__struct_config__.tag, str)
}
