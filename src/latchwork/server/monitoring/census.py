"""Counts for /metrics. They follow the rows of each batch, so no scrape walks the names."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import Any, Final

from latchwork.engine.engine import ROW_TYPES, Engine
from latchwork.engine.state import Row, RowId
from latchwork.engine.wait_queue import WaiterRow
from latchwork.protocol.commands import TAGS, Command
from latchwork.protocol.replies import FAULT, Reply

HOLD_TABLES: Final = ("grant.holds", "queue.claims", "phase.parties")
WAIT_TABLES: Final = (
    *(name for name in ROW_TYPES if ROW_TYPES[name] is WaiterRow),
    "barrier.parties",
)

_LEASE_BOUNDS: Final = (0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30, 60, 300, 1800)
_COMMIT_BOUNDS: Final = (0.0001, 0.00025, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5)


class Histogram:
    """prometheus-client's own takes locks, and is several times as slow."""

    def __init__(self, bounds: Sequence[float]) -> None:
        self.bounds = bounds
        self.counts = [0] * (len(bounds) + 1)
        self.total = 0.0

    def observe(self, seconds: float) -> None:
        self.counts[bisect_left(self.bounds, seconds)] += 1
        self.total += seconds


class LeaseCensus:
    """One engine's leases by table, each with when it was first seen."""

    def __init__(self, engine: Engine) -> None:
        self.tables: dict[str, dict[RowId, tuple[Any, int]]] = {
            table: {} for table in (*HOLD_TABLES, *WAIT_TABLES)
        }
        now_us = engine.state.now
        for row_id, row in engine.leases():
            if row_id[0] in self.tables:
                self.tables[row_id[0]][row_id] = row, now_us


class ServiceMeter:
    def __init__(self, engine: Engine) -> None:
        self.census = LeaseCensus(engine)
        self.operations = {kind: [0] * (FAULT + 1) for kind in TAGS}
        """By the status of the reply."""
        self.lifetimes = {table: Histogram(_LEASE_BOUNDS) for table in self.census.tables}
        self.expiries = dict.fromkeys(self.census.tables, 0)
        self.commits = Histogram(_COMMIT_BOUNDS)

    def count_calls(self, commands: Sequence[Command], replies: Sequence[Reply]) -> None:
        operations = self.operations
        for command, reply in zip(commands, replies, strict=False):
            operations[type(command)][reply.status] += 1

    def follow(self, changes: Mapping[RowId, Row | None], now_us: int) -> None:
        tables = self.census.tables
        for row_id, row in changes.items():
            if (leases := tables.get(row_id[0])) is None:
                continue
            known = leases.pop(row_id, None)
            if row is not None:
                leases[row_id] = row, known[1] if known else now_us
            elif known:
                ended_at = known[0].at  # The row is the engine's own, so renewals show in it.
                if ended_at <= now_us:
                    self.expiries[row_id[0]] += 1
                else:
                    ended_at = now_us
                self.lifetimes[row_id[0]].observe(max(0, ended_at - known[1]) / 1e6)
