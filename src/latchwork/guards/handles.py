"""The base of a hold, a delivery and a phaser's party."""

from typing import TYPE_CHECKING, Any, Self

from latchwork.client.leases.records import Grant, Holder
from latchwork.client.leases.releasing import check_held, is_lost, prolong
from latchwork.client.operation import operation
from latchwork.client.session import Session
from latchwork.client.steps import Recipe
from latchwork.common.durations import Duration, to_lease
from latchwork.guards.statements import BlockManager


class Handle(BlockManager[Any]):
    """It has no state of its own: the lease table has that. A `with` block releases it."""

    __slots__ = ("__weakref__", "_entered_by_hand", "_holder")

    def __init__(self, holder: Holder) -> None:
        self._holder = holder
        self._entered_by_hand = []

    @property
    def key(self) -> str:
        return self._holder.key

    @property
    def lost(self) -> bool:
        """Whether its lease ended before it did. Once true, it stays true."""
        return is_lost(self._holder)

    def check(self) -> None:
        """Raise unless it is still held. This makes no round trip."""
        check_held(self._holder)

    @operation
    def extend(self, session: Session, lease: Duration) -> Recipe[None]:
        """Make it last `lease` from now at least, though not past `max_hold`."""
        seconds = to_lease(lease)
        self.check()
        yield from prolong(self._holder, dict.fromkeys(self._holder.leases, seconds))
        self.check()

    def __holder__(self) -> Holder:
        return self._holder

    def __session__(self) -> Session:
        return self._holder.session

    def _acquire_for_block(self) -> Grant[Self]:
        self.check()
        return Grant(self, self._holder)

    if TYPE_CHECKING:

        def __enter__(self) -> Self: ...
        async def __aenter__(self) -> Self: ...
