"""The commands of rate limits."""

from typing import Annotated, TypeAlias

import msgspec
from msgspec import Meta

from latchwork.protocol.commands.base import (
    Command,
    Label,
    Natural,
    Positive,
    Request,
    Signed,
)
from latchwork.protocol.limits import MAX_STACKED_LIMITS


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
    `number` is the time of the charge. WAIT: `number` is how long until it would be admitted if it
    came anew, behind all who wait now.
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
