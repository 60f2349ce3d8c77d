"""What a delivery and a phaser's party share: a lease that is kept as a lock's is."""

from latchwork.client.lease import Lease
from latchwork.client.operation import operation
from latchwork.client.session import Session
from latchwork.client.steps import Recipe
from latchwork.common.durations import Duration
from latchwork.guards.block import Block, Scoped
from latchwork.primitives.holds.hold import Hold


def keep(session: Session, lease: Lease) -> Hold:
    hold = Hold(session, lease.weight, "raise")
    hold._leases.append(lease)
    hold._granted_at = session.clock.now()
    session.keeper.add(lease, hold)
    return hold


class Kept(Scoped):
    def __init__(self, session: Session, lease: Lease) -> None:
        self.key = lease.key
        self._granted_by = session
        self._hold = keep(session, lease)

    @property
    def lost(self) -> bool:
        """Whether its lease ended before it did."""
        return self._hold.lost

    def check(self) -> None:
        """Raise unless its lease still runs. This makes no round trip."""
        self._hold.check()

    @operation
    def extend(self, session: Session, lease: Duration) -> Recipe[None]:
        """Make the lease last this long from now at least."""
        return Hold.extend.recipe(self._hold, session, lease)

    def _end(self, session: Session) -> Recipe[None]:
        return Hold.release.recipe(self._hold, session)

    def _session(self) -> Session:
        return self._granted_by

    def _attach(self, block: Block) -> None:
        self._hold._attach(block)

    def _leave(self, error: BaseException | None) -> Recipe[None] | None:
        return self._hold._leave(error)

    def _raise_if_lost(self) -> None:
        self._hold._raise_if_lost()

    def _check_unentered(self) -> None:
        self._hold._check_unentered()
