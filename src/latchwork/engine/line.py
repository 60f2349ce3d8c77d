"""The wait line under every primitive. Its twin is `wait_queue.lua`.

A waiter keeps its seat by sending its command again. Seats that have lapsed are dropped when they
reach the head, so any number of dead waiters delay the living by one seat's lifetime in all.
"""

from latchwork.engine.tables import LeasedRow, OrderedTable
from latchwork.engine.world import Refused, World
from latchwork.protocol.commands import Limit
from latchwork.protocol.limits import REFRESH_US
from latchwork.protocol.replies import FULL


class Seat(LeasedRow):
    owner: str
    weight: int = 0
    permits: int = 0
    limits: tuple[Limit, ...] = ()
    """What a rate limit's waiter is to be charged."""

    def payload_bytes(self) -> int:
        return len(self.owner) + 200 * len(self.limits)


class Line(OrderedTable[Seat]):
    __slots__ = ("_swept_at",)

    def __init__(self, world: World, name: str, key: str) -> None:
        super().__init__(world, name, key)
        self._swept_at = 0

    def sit(
        self,
        seat_id: str,
        owner: str,
        max_waiters: int,
        weight: int = 0,
        permits: int = 0,
        lasts_us: int = 0,
        limits: tuple[Limit, ...] = (),
    ) -> None:
        """Take a seat at the back, or keep the one already taken.

        A seat that holds nobody up can be given a longer life, as `lasts_us`.
        """
        world = self._world
        lasts_us = max(lasts_us, world.waiter_us)
        lapses_at = world.now + lasts_us
        if seat_id in self:
            self[seat_id].at = lapses_at
            return
        if len(self) >= max_waiters:
            self._sweep()
        if len(self) >= max_waiters:
            raise Refused(FULL, f"{len(self)} are already waiting (max_waiters)")
        world.require_room()
        order = world.next_order()
        self.put(seat_id, Seat(lapses_at, order, lasts_us, owner, weight, permits, limits))

    def head(self) -> str | None:
        """The first waiter that is still alive."""
        while (seat_id := self.first()) is not None and self[seat_id].at <= self._world.now:
            self.drop(seat_id)
        if seat_id is None:
            self._swept_at = 0
        return seat_id

    def hint_head(self) -> None:
        if (seat_id := self.head()) is not None:
            self._world.hints.append(seat_id)

    def hint_all(self) -> None:
        self._world.hints += self._order

    def wake_all(self) -> list[str]:
        """Hint every waiter and empty the line. Gives their ids."""
        woken = []
        while (seat_id := self.head()) is not None:
            self.drop(seat_id)
            woken.append(seat_id)
        self._world.hints += woken
        return woken

    def until_head_lapses(self) -> int:
        seat_id = self.head()
        return 0 if seat_id is None else self[seat_id].at - self._world.now

    def _sweep(self) -> None:
        """Drop lapsed seats wherever they are. This takes a full pass, so it is rationed."""
        now = self._world.now
        if now >= self._swept_at + REFRESH_US:
            self._swept_at = now
            for seat_id in [seat_id for seat_id, seat in self.items() if seat.at <= now]:
                self.drop(seat_id)
