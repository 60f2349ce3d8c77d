"""The commands of atomics, latches and timers.

A cell has a stamp, a number and data. Its `shape`, such as "a latch of 3", is set when it is made,
and a command that states another is refused. A `ttl_us` of 0 leaves the idle time as it is.
"""

from typing import Annotated, Final

from msgspec import Meta

from latchwork.protocol.commands.base import (
    Command,
    Label,
    Natural,
    Request,
    Signed,
    SomeValues,
    Values,
)

TIMER_SHAPE: Final = "a timer"

# When a SetCell applies.
ALWAYS: Final = 0
IF_STAMP: Final = 1
IF_DATA: Final = 2
IF_DATA_OR_ABSENT: Final = 3

# What a WatchCell waits for.
UNTIL_CHANGED: Final = 0
UNTIL_ZERO: Final = 1
UNTIL_DUE: Final = 2

# How its wait ended.
REACHED: Final = 1
CANCELLED: Final = 2
DELETED: Final = 3
EXPIRED: Final = 4

LOW_BITS: Final = 48
"""An integer travels as `high << LOW_BITS | low`, since Lua's numbers hold only 53 bits."""


class ReadCell(Command, tag="cell_read"):
    """If there is none and `values` has data, make it with that and `number`.

    DONE: `number` is the stamp, or 0 if there is no cell, and `values` the data. If that is empty,
    `numbers` is the cell's number and the time.
    """

    shape: Label
    ttl_us: Natural
    number: Natural
    values: Values

    READ_ONLY = True


class SetCell(Request, tag="cell_set"):
    """Store `values[0]`, on a condition about `stamp` or about the data `values[1]`.

    DONE: `number` is the new stamp, and `values` the old data if wanted. NO: as for a ReadCell.
    """

    shape: Label
    ttl_us: Natural
    condition: Natural
    stamp: Natural
    wants_old: bool
    values: SomeValues


class AddToCell(Request, tag="cell_add"):
    """Add to data that is an integer of eight bytes. NO: the sum would not fit into `bits`.

    DONE: the sum is `number` if its high part is 0, and else `values[0]`.
    """

    shape: Label
    ttl_us: Natural
    bits: Annotated[int, Meta(ge=2, le=64)]
    high: Signed
    low: Natural
    initial_high: Signed
    initial_low: Natural


class CountDown(Request, tag="cell_count_down"):
    """Lower the number, which starts at `count`, but not below 0. DONE: `number` is the result."""

    shape: Label
    ttl_us: Natural
    count: Natural
    by: Natural


class Schedule(Request, tag="cell_schedule"):
    """Set the number to the time `at_us`, or if that is 0 to `delay_us` from now.

    DONE: `number` is that time.
    """

    ttl_us: Natural
    delay_us: Natural
    at_us: Natural


class CancelTimer(Request, tag="cell_cancel"):
    """Set the number to 0 unless its time has come. DONE: `number` is 1 if it was pending."""

    ttl_us: Natural


class WatchCell(Request, tag="cell_watch"):
    """DONE: `number` says how the wait ended."""

    shape: Label
    until: Natural
    stamp: Natural
    owner: Label
    max_waiters: Natural

    READ_ONLY = True
    NEEDS_RECEIPT = False


class LeaveCell(Request, tag="cell_leave"):
    """Undo a WatchCell."""


class DeleteCell(Request, tag="cell_delete"):
    """DONE: `number` is 1 if there was one."""
