"""The commands of barriers.

Arrive, AwaitRound and Depart share an id and answer alike. DONE: the round has passed. NO: it is
broken, or without a cause, the party is not known.
"""

from typing import Final

from latchwork.protocol import results as r
from latchwork.protocol.commands.base import READ, USE, Command, Label, Positive, Request

DIED: Final = "a party died or was cut off"
WAS_ABORTED: Final = "it was aborted"
WAS_RESET: Final = "it was reset"


class RoundResult(r.Result):
    arrival_index = r.number()
    cause = r.text()
    """Why the round broke."""


class Arrive(Request, tag="barrier_arrive"):
    """Join the open round under a lease.

    The last to arrive gets DONE at once. If it `has_action`, the others wait until it departs.
    """

    owner: Label
    lease_us: Positive
    parties: Positive
    has_action: bool

    RIGHT = USE
    result = RoundResult


class AwaitRound(Request, tag="barrier_collect"):
    """Learn how the round has ended, which also ends the lease."""

    RIGHT = USE
    result = RoundResult


class Depart(Request, tag="barrier_depart"):
    """End the round unless it has ended: broken with `cause`, or passed if that is empty."""

    cause: Label

    RIGHT = USE
    result = RoundResult


class RenewArrival(Request, tag="barrier_renew"):
    """NO: it is gone."""

    lease_us: Positive

    RIGHT = USE


class BreakBarrier(Request, tag="barrier_abort"):
    """Break the open round. Unless this `is_reset`, later arrivals find the barrier broken too."""

    is_reset: bool

    RIGHT = USE


class BarrierResult(r.Result):
    arrived = r.number()
    """In the open round."""
    cause = r.text()
    """Why the barrier is broken, if it is."""


class InspectBarrier(Command, tag="barrier_inspect"):
    """Read its state."""

    RIGHT = READ
    READ_ONLY = True
    result = BarrierResult
