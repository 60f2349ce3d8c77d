"""What a run is held to. A failure names one of these."""

import enum
from typing import NamedTuple


class Guarantee(enum.Enum):
    EXCLUSION = "holds never overlap beyond their permits"
    WARNING = "a holder is told of an expiry before its successor is granted"
    RENEWAL = "no lease is lost, and no call fails, without a fault to cause it"
    TOKENS = "tokens and stamps rise"
    ORDER = "waiters, items and messages keep their order"
    RATE = "no interval admits more than the limit"
    ONCE = "a write applies once if acknowledged, never if refused, and else once at most"
    READS = "a read sees one moment between its start and its end"
    NO_LOSS = "no item, message or signal is silently lost"
    AS_ONE = "a round or a phase passes for all its parties or for none"
    NOT_EARLY = "nothing opens, fires or falls due early"
    PROGRESS = "everyone makes progress once the faults stop"
    NO_CRASH = "nothing raises but the documented errors"


class Violation(NamedTuple):
    guarantee: Guarantee
    at: float
    detail: str

    def __str__(self):
        return f"{self.guarantee.name} ({self.guarantee.value}) at {self.at:.6f}s: {self.detail}"
