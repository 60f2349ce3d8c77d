"""Leased, weighted holds in arrival order, with fencing tokens.

A request fits when the weight in use plus its own is within the `permits` that it states. When
the head of the line fits, its seat becomes a hold that lasts as long as the seat would have, and
it gets a hint. Its next Acquire finds that hold and starts the real lease, exactly as the resend
of a granted Acquire does. So whoever is in the line cannot proceed yet, and no command has to
look further than its head.
"""

from typing import ClassVar

from latchwork.engine.kernel import Kernel, soonest
from latchwork.engine.receipts import Receipts
from latchwork.engine.tables import LeasedRow, Timetable
from latchwork.engine.world import Row, World
from latchwork.protocol.commands import (
    Acquire,
    InspectGrant,
    Release,
    Renew,
    Reweigh,
    Transfer,
    Withdraw,
)
from latchwork.protocol.limits import REFRESH_US
from latchwork.protocol.replies import DONE, NO, WAIT, Reply


class Hold(LeasedRow):
    """Its `order` is its fencing token."""

    owner: str
    weight: int
    collected: bool
    """False until the waiter that it was set aside for has heard of it."""

    def payload_bytes(self) -> int:
        return len(self.owner)


class Grant(Kernel):
    __slots__ = ("holds", "used")

    KIND = "grant"
    ROWS: ClassVar[dict[str, type[Row]]] = {**Kernel.ROWS, "holds": Hold}

    def __init__(self, world: World, receipts: Receipts, key: str) -> None:
        Kernel.__init__(self, world, receipts, key)
        self.holds: Timetable[Hold] = Timetable(world, "grant.holds", key)
        self.used = 0  # The sum of the holds' weights.

    def acquire(self, command: Acquire) -> Reply:
        world = self.world
        self.receipts.recall(command.id)
        if self.holds or self.line:
            self.tidy()
        hold = self.holds.get(command.id)
        if hold is not None:
            if hold.collected:
                self.holds.prolong(command.id, command.lease_us)
            else:
                hold.collected = True
                self._set_lease(command.id, hold, command.lease_us)
            return Reply(DONE, hold.order)
        if not self.line and self.used + command.weight <= command.permits:
            world.require_room()
            token, lease_us = world.next_token(), command.lease_us
            hold = Hold(world.now + lease_us, token, lease_us, command.owner, command.weight, True)
            self._add(command.id, hold)
            return Reply(DONE, token)
        if command.max_waiters:
            self.open_line().sit(
                command.id, command.owner, command.max_waiters, command.weight, command.permits
            )
        return self._describe(WAIT)

    def release(self, command: Release | Withdraw) -> Reply:
        hold = self._remove(command.id)
        if self.holds or self.line:
            self.tidy()
        return Reply(NO if hold is None else DONE)

    def withdraw(self, command: Withdraw) -> Reply:
        self.receipts.void(command.id)
        self.line.drop(command.id)
        return self.release(command)

    def renew(self, command: Renew) -> Reply:
        self.tidy()
        # All names share one counter, so `token` is behind it already.
        return Reply(DONE if self.holds.prolong(command.id, command.lease_us) else NO)

    def reweigh(self, command: Reweigh) -> Reply:
        self.tidy()
        hold = self.holds.get(command.id)
        if hold is None:
            return Reply(NO)
        if command.weight < hold.weight:
            self.used -= hold.weight - command.weight
            hold.weight = command.weight
            self.holds.put(command.id, hold)
            self.tidy()
        return Reply(DONE)

    def transfer(self, command: Transfer) -> Reply:
        self.receipts.recall(command.new_id)
        self.tidy()
        hold = self.holds.get(command.new_id)
        if hold is None:
            hold = self._remove(command.id)
            if hold is None:
                return Reply(NO)
            hold.owner = command.owner
            self._add(command.new_id, hold)
            self._set_lease(command.new_id, hold, command.lease_us)
        return Reply(DONE, hold.order, (hold.weight,))

    def inspect(self, command: InspectGrant) -> Reply:
        self.tidy()
        reply, first = self._describe(DONE), self.holds.first()
        if first is not None and self.holds[first].collected:
            reply.number = self.holds[first].order
        return reply

    def tidy(self) -> None:
        while (hold_id := self.holds.first_due()) is not None:
            self._remove(hold_id)
        while (seat_id := self.line.head()) is not None:
            seat = self.line[seat_id]
            if self.used + seat.weight > seat.permits:
                break
            self.line.drop(seat_id)
            token = self.world.next_token()
            self._add(seat_id, Hold(seat.at, token, seat.lease_us, seat.owner, seat.weight, False))
            self.world.hints.append(seat_id)

    def restored(self) -> None:
        self.used = sum(hold.weight for hold in self.holds.values())

    def is_empty(self) -> bool:
        return not self.holds and not self.line

    def _add(self, hold_id: str, hold: Hold) -> None:
        self.holds.put(hold_id, hold)
        self.used += hold.weight

    def _remove(self, hold_id: str) -> Hold | None:
        hold = self.holds.drop(hold_id)
        if hold is not None:
            self.used -= hold.weight
        return hold

    def _set_lease(self, hold_id: str, hold: Hold, lease_us: int) -> None:
        hold.at, hold.lease_us = self.world.now + lease_us, lease_us
        self.holds.put(hold_id, hold)
        if lease_us < REFRESH_US:  # It could end before the next waiter would hear of it.
            self.line.hint_head()

    def _describe(self, status: int) -> Reply:
        first = self.holds.first()
        holder = () if first is None else (self.holds[first].owner.encode(),)
        wake_us = soonest(self.holds.until_first(), self.line.until_head_lapses())
        return Reply(status, 0, (self.used, len(self.line)), holder, wake_us)
