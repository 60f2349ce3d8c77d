"""The commands of phasers."""

from latchwork.protocol.commands.base import Command, Id, Label, Natural, Positive, Request


class Register(Request, tag="phase_register"):
    """Add a leased party that stands for `count` arrivals a phase. DONE: `number` is the phase."""

    owner: Label
    lease_us: Positive
    count: Positive

    NEEDS_RECEIPT = False


class ArriveAtPhase(Request, tag="phase_arrive"):
    """DONE: `number` is the phase arrived at, and `numbers` the phase now. NO: `party` is gone."""

    party: Id


class Deregister(Request, tag="phase_deregister"):
    """Remove a party, or undo an AwaitPhase. NO: there was no such party."""


class RenewParty(Request, tag="phase_renew"):
    """NO: it is gone."""

    lease_us: Positive


class AwaitPhase(Request, tag="phase_watch"):
    """Wait until the phase is past this one. DONE: `number` is the phase."""

    phase: Natural
    owner: Label
    max_waiters: Natural

    READ_ONLY = True
    NEEDS_RECEIPT = False


class InspectPhase(Command, tag="phase_inspect"):
    """DONE: `number` is the phase, and `numbers` how many are registered and have arrived."""

    READ_ONLY = True
