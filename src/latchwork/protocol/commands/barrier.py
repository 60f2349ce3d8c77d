"""The commands of barriers.

Arrive, AwaitRound and Depart share an id and answer alike. DONE: the round has passed, and `number`
is the party's arrival index. NO: it is broken, and `values[0]` says why. NO with no value: the
party is not known, or no longer.
"""

from typing import Final

from latchwork.protocol.commands.base import Command, Label, Positive, Request

DIED: Final = "a party died or was cut off"
WAS_ABORTED: Final = "it was aborted"
WAS_RESET: Final = "it was reset"


class Arrive(Request, tag="barrier_arrive"):
    """Join the open round under a lease.

    The last to arrive gets DONE at once. If it `has_action`, the others wait until it departs.
    """

    owner: Label
    lease_us: Positive
    parties: Positive
    has_action: bool


class AwaitRound(Request, tag="barrier_collect"):
    """Learn how the round has ended, which also ends the lease."""


class Depart(Request, tag="barrier_depart"):
    """End the round unless it has ended: broken with `cause`, or passed if that is empty."""

    cause: Label


class RenewArrival(Request, tag="barrier_renew"):
    """NO: it is gone."""

    lease_us: Positive


class BreakBarrier(Request, tag="barrier_abort"):
    """Break the open round. Unless this `is_reset`, later arrivals find the barrier broken too."""

    is_reset: bool


class InspectBarrier(Command, tag="barrier_inspect"):
    """DONE: `number` is how many are in the open round. `values` has the cause if it is broken."""

    READ_ONLY = True
