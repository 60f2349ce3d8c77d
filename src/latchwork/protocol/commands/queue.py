"""The commands of queues.

With `dead`, a command is about the queue's dead letters. A `ttl_us` of 0 leaves the idle time as
it is.
"""

from typing import Final

from latchwork.protocol import results as r
from latchwork.protocol.commands.base import (
    READ,
    USE,
    Command,
    Label,
    Natural,
    Positive,
    Request,
    SomeValues,
)

# Why a command is INVALID.
NO_BOUND: Final = "the capacity or max_items must be at least 1"
ABOVE_CAPACITY: Final = "there are more items than the capacity, so they can never fit"
CLAIM_OF_SEVERAL: Final = "a claim is for one item"


class Put(Request, tag="queue_put"):
    """Add all of `values` or none, due at `at_us`, or if that is 0 after `delay_us`.

    It waits for room within `capacity`. With a `capacity` of 0 it is refused past `max_items`,
    which also bounds the dead letters.
    """

    ttl_us: Natural
    delay_us: Natural
    at_us: Natural
    capacity: Natural
    max_items: Natural
    owner: Label
    max_waiters: Natural
    values: SomeValues

    RIGHT = USE


class LeavePut(Request, tag="queue_leave"):
    """Give up a Put. NO: it has been applied."""

    RIGHT = USE


class TakeResult(r.Result):
    items = r.values()
    attempts = r.number()
    """Of a claim, this one included."""


class Take(Request, tag="queue_take"):
    """Remove up to `most` items that are due, or with `lease_us` claim one."""

    ttl_us: Natural
    dead: bool
    most: Positive
    lease_us: Natural
    max_attempts: Positive
    owner: Label
    max_waiters: Natural

    RIGHT = USE
    result = TakeResult


class GiveBack(Request, tag="queue_give_back"):
    """Undo a Take, and put its items back in their places. NO: it had none.

    The item at `blamed`, counted from 1, has had an attempt, and is held back for any `delay_us`.
    """

    blamed: Natural
    max_attempts: Positive
    delay_us: Natural

    RIGHT = USE


class Acknowledge(Request, tag="queue_acknowledge"):
    """End a claim and remove its item, or drop a Take's dedup record. NO: there is no claim."""

    RIGHT = USE


class RenewClaim(Request, tag="queue_renew"):
    """NO: it is gone."""

    lease_us: Positive

    RIGHT = USE


class QueueResult(r.Result):
    waiting = r.number_at(0)
    claimed = r.number_at(1)
    dead = r.number_at(2)
    next_item = r.first_value()


class InspectQueue(Command, tag="queue_inspect"):
    """Count the items. If it `peeks`, the result also has the item that a Take would get."""

    ttl_us: Natural
    dead: bool
    peeks: bool

    RIGHT = READ
    READ_ONLY = True
    result = QueueResult


class DeleteQueue(Request, tag="queue_delete"):
    """Remove all items, or only the dead ones."""

    dead: bool

    RIGHT = USE
    result = r.DeletionResult
