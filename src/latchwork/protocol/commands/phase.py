"""The commands of phasers."""

from latchwork.protocol import results as r
from latchwork.protocol.commands.base import (
    READ,
    USE,
    Command,
    Id,
    Label,
    Natural,
    Positive,
    Request,
)


class PhaseResult(r.Result):
    phase = r.number()


class Register(Request, tag="phase_register"):
    """Add a leased party that stands for `count` arrivals a phase."""

    owner: Label
    lease_us: Positive
    count: Positive

    RIGHT = USE
    NEEDS_DEDUP = False
    result = PhaseResult


class ArrivalResult(r.Result):
    arrived_at = r.number()
    phase_now = r.number_at(0)


class ArriveAtPhase(Request, tag="phase_arrive"):
    """NO: `party` is gone."""

    party: Id

    RIGHT = USE
    result = ArrivalResult


class Deregister(Request, tag="phase_deregister"):
    """Remove a party, or undo an AwaitPhase. NO: there was no such party."""

    RIGHT = USE


class RenewParty(Request, tag="phase_renew"):
    """NO: it is gone."""

    lease_us: Positive

    RIGHT = USE


class AwaitPhase(Request, tag="phase_watch"):
    """Wait until the phase is past this one."""

    phase: Natural
    owner: Label
    max_waiters: Natural

    RIGHT = USE
    READ_ONLY = True
    NEEDS_DEDUP = False
    result = PhaseResult


class TallyResult(r.Result):
    phase = r.number()
    registered = r.number_at(0)
    arrived = r.number_at(1)


class InspectPhase(Command, tag="phase_inspect"):
    """Read its state."""

    RIGHT = READ
    READ_ONLY = True
    result = TallyResult
