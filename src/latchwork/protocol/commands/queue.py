"""The commands of queues.

With `dead`, a command is about the queue's dead letters. A `ttl_us` of 0 leaves the idle time as
it is.
"""

from latchwork.protocol.commands.base import Command, Label, Natural, Positive, Request, SomeValues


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


class LeavePut(Request, tag="queue_leave"):
    """Give up a Put. NO: it has been applied."""


class Take(Request, tag="queue_take"):
    """Remove up to `most` items that are due, or with `lease_us` claim one.

    DONE: `values` are the items. For a claim, `number` counts its attempts, this one included.
    """

    ttl_us: Natural
    dead: bool
    most: Positive
    lease_us: Natural
    max_attempts: Positive
    owner: Label
    max_waiters: Natural


class GiveBack(Request, tag="queue_give_back"):
    """Undo a Take, and put its items back in their places. NO: it had none.

    The item at `blamed`, counted from 1, has had an attempt, and is held back for any `delay_us`.
    """

    blamed: Natural
    max_attempts: Positive
    delay_us: Natural


class Acknowledge(Request, tag="queue_acknowledge"):
    """End a claim and remove its item, or drop the receipt of a Take. NO: there is no claim."""


class RenewClaim(Request, tag="queue_renew"):
    """NO: it is gone."""

    lease_us: Positive


class InspectQueue(Command, tag="queue_inspect"):
    """DONE: `numbers` counts the items that wait, the claimed and the dead.

    If it `peeks`, `values` has the item that a Take would get.
    """

    ttl_us: Natural
    dead: bool
    peeks: bool

    READ_ONLY = True


class DeleteQueue(Request, tag="queue_delete"):
    """Remove all items, or only the dead ones. DONE: `number` is 1 if there were any."""

    dead: bool
