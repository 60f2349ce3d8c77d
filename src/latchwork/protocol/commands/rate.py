"""The commands of rate limits."""

from typing import Annotated, Final, TypeAlias

import msgspec
from msgspec import Meta

from latchwork.protocol import results as r
from latchwork.protocol.commands.base import (
    READ,
    USE,
    Command,
    Label,
    Natural,
    Positive,
    Request,
    Signed,
)
from latchwork.protocol.limits import MAX_STACKED_LIMITS

# Why a command is INVALID.
LIMIT_STATED_TWICE: Final = "two of its limits have the same label, period and algorithm"
NEGATIVE_REFUND: Final = "the cost of a refund cannot be negative"


class Limit(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """`amount` in `period_us`, and what this call costs. A `burst` above 0 makes it a bucket."""

    label: Label
    amount: Positive
    period_us: Positive
    burst: Natural
    cost: Signed


Limits: TypeAlias = Annotated[tuple[Limit, ...], Meta(min_length=1, max_length=MAX_STACKED_LIMITS)]


class RateResult(r.Result):
    charged_us = r.number()
    """With the DONE of a Charge."""
    retry_after_us = r.number()
    """With WAIT: how long until it would be admitted if it came anew, behind all who wait now."""

    def remaining(self, limit_index: int) -> int:
        return self.reply.numbers[2 * limit_index]

    def until_whole_us(self, limit_index: int) -> int:
        return self.reply.numbers[2 * limit_index + 1]


class Charge(Request, tag="rate_charge"):
    """Charge all the limits or none, in arrival order."""

    limits: Limits
    owner: Label
    max_waiters: Natural

    RIGHT = USE
    result = RateResult


class Refund(Request, tag="rate_refund"):
    """Undo a Charge: leave the wait queue, or give its cost back."""

    limits: Limits

    RIGHT = USE


class Settle(Request, tag="rate_settle"):
    """Correct the Charge made at `charged_us` by each limit's cost, which may be negative."""

    limits: Limits
    charged_us: Natural

    RIGHT = USE
    result = RateResult


class PeekRate(Command, tag="rate_peek"):
    """Answer as Charge would, and change nothing."""

    limits: Limits

    RIGHT = READ
    READ_ONLY = True
    result = RateResult


class ResetRate(Request, tag="rate_reset"):
    """Forget all usage."""

    RIGHT = USE
