"""Reports on names, without changing them. Its twin is `describing.lua`."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any, Final, TypeVar

from latchwork.engine.kernel import Kernel
from latchwork.engine.kernels import KERNELS, meters
from latchwork.engine.kernels.barrier import Barrier
from latchwork.engine.kernels.cell import Cell
from latchwork.engine.kernels.grant import Grant
from latchwork.engine.kernels.phase import Phase
from latchwork.engine.kernels.queue import Queue
from latchwork.engine.kernels.rate import Rate
from latchwork.engine.kernels.signal import Signal
from latchwork.engine.kernels.topic import Topic
from latchwork.engine.lasting import ONLY, LastingKernel
from latchwork.engine.line import Line
from latchwork.engine.tables import LeasedRow, Table
from latchwork.protocol import reports as r
from latchwork.protocol.commands.barrier import DIED
from latchwork.protocol.commands.cell import TIMER_SHAPE
from latchwork.protocol.reports import Entry, Report, Usage

L = TypeVar("L", bound=LeasedRow)


class Describer:
    """For one command. Each kernel's method fills the report in, and says if it has data."""

    def __init__(self, now: int, most_entries: int, most_bytes: int) -> None:
        self._now = now
        self._most_entries = most_entries
        self._most_bytes = most_bytes
        self.effort = 0

    def describe(self, kernel: Kernel) -> Report | None:
        report = Report(kernel.key, kernel.KIND, self._now)
        self.effort += 1 + len(kernel.key) // r.BYTES_PER_EFFORT
        has_data = _METHODS[kernel.KIND](self, kernel, report)
        return report if has_data or report.holders or report.waiters else None

    def grant(self, kernel: Grant, report: Report) -> bool:
        live, expired = self._leases(kernel.holds)
        report.holders = len(kernel.holds) - len(expired)
        report.number = kernel.used - sum(hold.weight for hold in expired)
        report.holding = tuple(
            self._entry(i, hold, r.HOLDS if hold.collected else r.OFFERED, hold.weight, hold.order)
            for i, hold in live[: self._most_entries]
        )
        self._line(kernel.line, report)
        watching, lapsed = self._leases(kernel.watchers)
        report.waiters += len(kernel.watchers) - len(lapsed)
        report.waiting += tuple(
            self._entry(i, watcher, r.WAITS, token=watcher.order)
            for i, watcher in watching[: self._most_entries - len(report.waiting)]
        )
        return False

    def rate(self, kernel: Rate, report: Report) -> bool:
        self.effort += len(kernel.meters)
        current = (meters.advanced(stored, self._now) for stored in kernel.meters.values())
        report.limits = tuple(
            Usage(meter.label, meter.period_us, meter.is_bucket, meter.amount, meters.used(meter))
            for meter in current
            if meter.level
        )
        self._line(kernel.line, report)
        return bool(report.limits)

    def cell(self, kernel: Cell, report: Report) -> bool:
        if self._has_expired(kernel, report):
            return False
        value = kernel.value.get(ONLY)
        if value is not None:
            report.shape, report.stamp, report.number = value.shape, value.stamp, value.number
            self._preview(value.data, report)
        if report.shape != TIMER_SHAPE or report.number > self._now:
            self._line(kernel.line, report)
        return value is not None

    def barrier(self, kernel: Barrier, report: Report) -> bool:
        gate = None if self._has_expired(kernel, report) else kernel.gate.get(ONLY)
        live, expired = self._leases(kernel.parties)
        report.cause = gate.cause if gate else ""
        if any(not party.has_outcome for party in expired):
            report.cause = report.cause or DIED
            return True
        inside = [(party_id, party) for party_id, party in live if not party.has_outcome]
        acting = [self._entry(i, party, r.ACTS) for i, party in inside if party.is_acting]
        waiting = [item for item in inside if not item[1].is_acting]
        report.holders, report.holding = len(acting), tuple(acting[: self._most_entries])
        report.waiting = self._entries(waiting, r.HAS_ARRIVED)
        if gate and gate.round:
            this = kernel.rounds[gate.round]
            report.parties, report.arrived = this.parties, this.arrived
        report.waiters = max(len(waiting), report.arrived)
        return gate is not None

    def phase(self, kernel: Phase, report: Report) -> bool:
        tally = None if self._has_expired(kernel, report) else kernel.tally.get(ONLY)
        phase = 0
        if tally is not None:
            phase, registered, arrived = tally.phase, tally.registered, tally.arrived
            live, expired = self._leases(kernel.parties)
            for party in sorted(expired, key=lambda party: (party.at, party.order)):
                registered -= party.count
                arrived -= party.arrived if party.phase == phase else 0
                if arrived == registered:
                    phase, arrived = phase + 1, 0
            report.number, report.parties, report.arrived = phase, registered, arrived
            report.holders = len(kernel.parties) - len(expired)
            for party_id, party in live[: self._most_entries]:
                is_in = party.phase == phase and party.arrived == party.count
                role = r.HAS_ARRIVED if is_in else r.REGISTERED
                report.holding += (self._entry(party_id, party, role, party.count),)
        if tally is None or phase == tally.phase:
            self._line(kernel.line, report)
        return tally is not None

    def queue(self, kernel: Queue, report: Report) -> bool:
        self._line(kernel.line, report)
        self._line(kernel.putters, report, r.PUTS)
        if self._has_expired(kernel, report):
            return False
        live, expired = self._leases(kernel.claims)
        dying = sum(c.item.is_dead or 0 < c.max_attempts <= c.item.attempts + 1 for c in expired)
        report.items = len(kernel.items) + len(expired) - dying
        report.dead = len(kernel.dead) + dying
        report.holders = len(kernel.claims) - len(expired)
        report.holding = tuple(
            self._entry(i, claim, r.CLAIMS if claim.max_attempts else r.OFFERED)
            for i, claim in live[: self._most_entries]
        )
        if (item_id := kernel.items.first()) is not None:
            item = kernel.items[item_id]
            report.due_us = item.at
            self._preview(kernel.bodies[item_id].data, report)
        return bool(kernel.bodies)

    def topic(self, kernel: Topic, report: Report) -> bool:
        self._line(kernel.line, report)
        log = None if self._has_expired(kernel, report) else kernel.log.get(ONLY)
        if log is None or log.is_deleted:
            return False
        report.items, report.number = log.end - log.first, log.end
        if report.items:
            self._preview(kernel.messages[str(log.end - 1)].data, report)
        return True

    def signal(self, kernel: Signal, report: Report) -> bool:
        self._line(kernel.line, report)
        return False

    def _leases(self, table: Table[L]) -> tuple[list[tuple[str, L]], list[L]]:
        """Those that are alive, oldest first, and those that have expired."""
        live, expired = [], []
        for row_id, row in islice(table.items(), r.MOST_LOOKED):
            if row.at > self._now:
                live.append((row_id, row))
            else:
                expired.append(row)
        self.effort += len(live) + len(expired)
        live.sort(key=lambda item: item[1].order)
        return live, expired

    def _line(self, line: Line, report: Report, role: str = r.WAITS) -> None:
        if line:
            live, lapsed = self._leases(line)
            report.waiters += len(line) - len(lapsed)
            report.waiting += tuple(
                self._entry(seat_id, seat, role, seat.weight, permits=seat.permits)
                for seat_id, seat in live[: self._most_entries]
            )

    def _entries(self, rows: Iterable[tuple[str, Any]], role: str) -> tuple[Entry, ...]:
        return tuple(self._entry(*item, role) for item in islice(rows, self._most_entries))

    def _entry(
        self, row_id: str, row: Any, role: str, weight: int = 0, token: int = 0, permits: int = 0
    ) -> Entry:
        most = r.LABEL_BYTES + self._most_bytes  # A candidate's value follows its label.
        owner = row.owner[:most].encode()[:most].decode(errors="ignore")
        self.effort += len(owner) // r.BYTES_PER_EFFORT
        return Entry(row_id, owner, role, row.at - self._now, weight, permits, token)

    def _has_expired(self, kernel: LastingKernel, report: Report) -> bool:
        life = kernel.life.get(ONLY)
        report.ttl_us = max(0, life.ends_at - self._now) if life else 0
        return life is not None and not report.ttl_us

    def _preview(self, data: bytes, report: Report) -> None:
        report.value_hex, report.value_bytes = data[: self._most_bytes].hex(), len(data)
        self.effort += len(report.value_hex) // r.BYTES_PER_EFFORT


_METHODS: Final[dict[str, Callable[[Describer, Any, Report], bool]]] = {
    kind: getattr(Describer, kind) for kind in KERNELS
}
