"""Leased, weighted holds in arrival order, with fencing tokens.

A request fits when the weight in use plus its own is within the `permits` that it states. When
the head of the line fits, its seat becomes a hold that lasts as long as the seat would have, and
it gets a hint. Its next Acquire finds that hold and starts the real lease, exactly as the resend
of a granted Acquire does. So whoever is in the line cannot proceed yet, and no command has to
look further than its head.

A watcher waits for those who held or waited when it came. It goes through the wait queue with no
weight. At the head it steps aside and draws a token, and is done when no hold was granted before
that.
"""

from typing import Any, ClassVar, Final

from latchwork.engine.describing import Describer
from latchwork.engine.kernel import Kernel, soonest
from latchwork.engine.line import Seat
from latchwork.engine.receipts import Receipts
from latchwork.engine.tables import LeasedRow, Table, Timetable
from latchwork.engine.world import Refused, Row, World
from latchwork.protocol import reports
from latchwork.protocol.candidates import SEPARATOR, Claimant
from latchwork.protocol.commands import grant as c
from latchwork.protocol.limits import MAX_TOKEN_LEAD_US, REFRESH_US
from latchwork.protocol.replies import DONE, FULL, INVALID, NO, WAIT, Reply

# Stands in until somebody watches, as NO_LINE does.
_NO_WATCHERS: Final[Timetable[Seat]] = Timetable(World(0), "", "")


class HoldRow(LeasedRow):
    """Its `order` is its fencing token."""

    owner: str
    weight: int
    collected: bool
    """False until the waiter that it was set aside for has heard of it."""
    first_token: int = 0
    """The token of its grant, if that has been raised while somebody watched."""

    def is_before(self, watcher: Seat) -> bool:
        return (self.first_token or self.order) < watcher.order

    def payload_bytes(self) -> int:
        return len(self.owner)


class GrantKernel(Kernel):
    __slots__ = ("holds", "used", "watchers")

    KIND = "grant"
    ROWS: ClassVar[dict[str, type[Row]]] = {**Kernel.ROWS, "holds": HoldRow, "watchers": Seat}

    def __init__(self, world: World, receipts: Receipts, key: str) -> None:
        Kernel.__init__(self, world, receipts, key)
        self.holds: Timetable[HoldRow] = Timetable(world, "grant.holds", key)
        self.used = 0  # The sum of the holds' weights.
        self.watchers = _NO_WATCHERS

    def table(self, attribute: str) -> Table[Any]:
        if attribute == "watchers" and self.watchers is _NO_WATCHERS:
            self.watchers = Timetable(self.world, "grant.watchers", self.key)
        return super().table(attribute)

    def acquire(self, command: c.Acquire) -> Reply:
        world = self.world
        if command.weight > command.permits:
            raise Refused(INVALID, c.TOO_HEAVY)
        if not command.weight:
            raise Refused(INVALID, c.NO_WEIGHT if command.permits else c.NO_WEIGHT_OR_PERMITS)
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
            hold = HoldRow(
                world.now + lease_us, token, lease_us, command.owner, command.weight, True
            )
            self._add(command.id, hold)
            return Reply(DONE, token)
        if command.max_waiters:
            self.open_line().sit(
                command.id, command.owner, command.max_waiters, command.weight, command.permits
            )
        return self._describe(WAIT)

    def release(self, command: c.Release | c.Withdraw) -> Reply:
        hold = self._remove(command.id)
        if self.holds or self.line:
            self.tidy()
        return Reply(NO if hold is None else DONE)

    def withdraw(self, command: c.Withdraw) -> Reply:
        self.receipts.void(command.id)
        self.line.drop(command.id)
        self.watchers.drop(command.id)
        return self.release(command)

    def renew(self, command: c.Renew) -> Reply:
        self.tidy()
        hold = self.holds.get(command.id)
        if hold is None:
            return Reply(NO)
        if command.token > hold.order:
            # All names share one counter, so a token that is behind it already harms nobody.
            if command.token > max(self.world.now + MAX_TOKEN_LEAD_US, self.world.last_token):
                raise Refused(INVALID, c.TOKEN_TOO_HIGH)
            self.world.pass_token(command.token)
            if self.watchers:
                hold.first_token = hold.first_token or hold.order
            hold.order = command.token
            self.holds.put(command.id, hold)
        self.holds.prolong(command.id, command.lease_us)
        return Reply(DONE)

    def reweigh(self, command: c.Reweigh) -> Reply:
        if not command.weight:
            raise Refused(INVALID, c.NO_WEIGHT)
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

    def transfer(self, command: c.Transfer) -> Reply:
        if SEPARATOR in command.owner:
            raise Refused(INVALID, c.LABEL_OF_TWO_LINES)
        self.receipts.recall(command.new_id)
        self.tidy()
        if command.new_id in self.line:
            raise Refused(INVALID, c.NEW_ID_IS_WAITING)
        hold = self.holds.get(command.new_id)
        if hold is None:
            hold = self._remove(command.id)
            if hold is None:
                return Reply(NO)
            hold.owner = Claimant(command.owner, Claimant.from_owner(hold.owner).value).as_owner()
            self._add(command.new_id, hold)
            self._set_lease(command.new_id, hold, command.lease_us)
        return Reply(DONE, hold.order, (hold.weight,))

    def watch(self, command: c.AwaitReleased) -> Reply:
        if self.receipts.recall(command.id) is not None:
            return Reply(DONE)
        self.tidy()
        if (watcher := self.watchers.get(command.id)) is not None:
            if not any(hold.is_before(watcher) for hold in self.holds.values()):
                self.watchers.drop(command.id)
                return self.answer(command.id, 0)
            self.watchers.prolong(command.id, self.world.waiter_us)
        elif not self.holds:
            return Reply(DONE)
        elif command.max_waiters:
            if command.id not in self.line and len(self.watchers) >= command.max_waiters:
                raise Refused(FULL, f"{len(self.watchers)} are already waiting (max_waiters)")
            self.open_line().sit(command.id, command.owner, command.max_waiters)
            self.tidy()
        return self._describe(WAIT)

    def inspect(self, command: c.InspectGrant) -> Reply:
        self.tidy()
        reply, first = self._describe(DONE), self.holds.first()
        if first is not None and self.holds[first].collected:
            reply.number = self.holds[first].order
        return reply

    def fill_report(self, describer: Describer, report: reports.Report) -> bool:
        live, expired = describer.leases(self.holds)
        report.holders = len(self.holds) - len(expired)
        report.number = self.used - sum(hold.weight for hold in expired)
        report.holding = tuple(
            describer.entry(
                i,
                hold,
                reports.HOLDS if hold.collected else reports.OFFERED,
                hold.weight,
                hold.order,
            )
            for i, hold in live[: describer.most_entries]
        )
        describer.add_waiters(self.line, report)
        watching, lapsed = describer.leases(self.watchers)
        report.waiters += len(self.watchers) - len(lapsed)
        report.waiting += tuple(
            describer.entry(i, watcher, reports.WAITS, token=watcher.order)
            for i, watcher in watching[: describer.most_entries - len(report.waiting)]
        )
        return False

    def tidy(self) -> None:
        while self.watchers and (watcher_id := self.watchers.first_due()) is not None:
            self.watchers.drop(watcher_id)
        while (hold_id := self.holds.first_due()) is not None:
            self._remove(hold_id)
        while (seat_id := self.line.head()) is not None:
            seat = self.line[seat_id]
            if seat.weight and self.used + seat.weight > seat.permits:
                break
            self.line.drop(seat_id)
            token = self.world.next_token()
            lease = seat.at, token, seat.lease_us
            if seat.weight:
                self._add(seat_id, HoldRow(*lease, seat.owner, seat.weight, False))
            else:
                self.table("watchers").put(seat_id, Seat(*lease, seat.owner))
            if seat.weight or not self.holds:
                self.world.hints.append(seat_id)

    def restored(self) -> None:
        self.used = sum(hold.weight for hold in self.holds.values())

    def is_empty(self) -> bool:
        return not self.holds and not self.line and not self.watchers

    def _add(self, hold_id: str, hold: HoldRow) -> None:
        self.holds.put(hold_id, hold)
        self.used += hold.weight

    def _remove(self, hold_id: str) -> HoldRow | None:
        hold = self.holds.drop(hold_id)
        if hold is not None:
            self.used -= hold.weight
            if self.watchers:
                later = [(w.order, i) for i, w in self.watchers.items() if hold.is_before(w)]
                self.world.hints += [watcher_id for _, watcher_id in sorted(later)]
        return hold

    def _set_lease(self, hold_id: str, hold: HoldRow, lease_us: int) -> None:
        hold.at, hold.lease_us = self.world.now + lease_us, lease_us
        self.holds.put(hold_id, hold)
        if lease_us < REFRESH_US:  # It could end before the next waiter would hear of it.
            self.line.hint_head()

    def _describe(self, status: int) -> Reply:
        first = self.holds.first()
        holder = () if first is None else (self.holds[first].owner.encode(),)
        wake_us = soonest(self.holds.until_first(), self.line.until_head_lapses())
        return Reply(status, 0, (self.used, len(self.line)), holder, wake_us)
