"""What a lock or a semaphore asks for, and how its lease is to be kept."""

import math

import msgspec

from latchwork.client.lease import Lease
from latchwork.client.session import Session
from latchwork.protocol.limits import EXCLUSIVE


class Terms(msgspec.Struct, frozen=True, gc=False):
    kind: str
    weight: int = EXCLUSIVE
    permits: int = EXCLUSIVE
    lease: float | None = None
    """Without one, the setting for its kind counts."""
    renews: bool = True
    max_hold: float = math.inf
    on_lost: str = "raise"
    is_reentrant: bool = False
    statement: str = ""
    """A second line for the owner's label, which a candidate in an election has."""

    def lease_seconds(self, session: Session) -> float:
        seconds = self.lease or session.settings.kinds[self.kind].lease
        return seconds if seconds < self.max_hold else self.max_hold

    def impose(self, lease: Lease, granted_at: float) -> None:
        lease.is_reentrant = self.is_reentrant
        lease.last_end = granted_at + self.max_hold
        lease.renews = self.renews and lease.seconds < self.max_hold
