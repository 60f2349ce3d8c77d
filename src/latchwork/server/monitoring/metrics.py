"""A service's counts as Prometheus metrics. No label holds a key, an address or a token."""

from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Final

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.utils import floatToGoString

from latchwork.common.version import __version__
from latchwork.protocol.commands import TAGS
from latchwork.server.access.credentials import Credentials
from latchwork.server.monitoring.census import HOLD_TABLES, WAIT_TABLES, Histogram
from latchwork.server.service import Service

_OUTCOMES: Final = "done wait no full wrong_kind invalid stale denied fault".split()  # noqa: SIM905


class ServerMetrics:
    def __init__(self, service: Service, credentials: Credentials) -> None:
        self._service = service
        self._credentials = credentials
        self._meter = service.start_metering()
        self._registry = CollectorRegistry()
        self._registry.register(self)  # type: ignore[arg-type,unused-ignore]
        ProcessCollector(registry=self._registry)

    def render(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        yield from self._of_leases()
        yield from self._of_calls()
        yield from self._of_the_node()

    def _of_leases(self) -> Iterator[Metric]:
        meter = self._meter
        for what, histogram, tables in (
            ("holds", "hold_seconds", HOLD_TABLES),
            ("waiters", "wait_seconds", WAIT_TABLES),
        ):
            count = GaugeMetricFamily(f"latchwork_{what}", f"Current {what}.", labels=["kind"])
            times = HistogramMetricFamily(
                f"latchwork_{histogram}", f"How long {what} lasted.", labels=["kind"]
            )
            expired = CounterMetricFamily(
                f"latchwork_{what}_expired", f"The {what} whose lease ran out.", labels=["kind"]
            )
            for kind, its_tables in _by_kind(tables).items():
                count.add_metric([kind], sum(len(meter.census.tables[t]) for t in its_tables))
                _add_histograms(times, [kind], [meter.lifetimes[t] for t in its_tables])
                expired.add_metric([kind], sum(meter.expiries[t] for t in its_tables))
            yield from (count, times, expired)

    def _of_calls(self) -> Iterator[Metric]:
        service, meter = self._service, self._meter
        operations = CounterMetricFamily(
            "latchwork_operations", "Commands decided.", labels=["kind", "operation", "outcome"]
        )
        for kind, counts in meter.operations.items():
            if any(counts):  # All of a command's at once, or a first fault would be no increase.
                for outcome, count in zip(_OUTCOMES, counts, strict=True):
                    operations.add_metric([*TAGS[kind].split("_", 1), outcome], count)
        commits = HistogramMetricFamily(
            "latchwork_commit_seconds", "How long batches took to store."
        )
        _add_histograms(commits, [], [meter.commits])
        yield from (operations, commits)
        yield CounterMetricFamily(
            "latchwork_commit_failures", "Batches that could not be stored.", service.failed_commits
        )
        limits = service.limits
        yield _labelled(
            GaugeMetricFamily("latchwork_connections", "Open connections.", labels=["state"]),
            {"admitted": len(service.peers), "greeting": len(limits.unauthenticated)},
        )
        yield _labelled(
            CounterMetricFamily(
                "latchwork_connections_dropped", "Connections turned away.", labels=["reason"]
            ),
            limits.dropped,
        )

    def _of_the_node(self) -> Iterator[Metric]:
        service, credentials = self._service, self._credentials
        state, cluster = service.engine.state, service.describe_cluster() or {}
        gauges = {
            "names": (len(service.engine.names), "Names in use."),
            "state_bytes": (state.stored_bytes, "The size of the state."),
            "state_limit_bytes": (service.budget_bytes, "The budget for state, max_bytes."),
            "connections_limit": (service.limits.most_connections, "How many may be admitted."),
            "healthy": (not service.why_unhealthy(), "Whether /healthz passes."),
            "ready": (not service.why_unready(), "Whether this node takes calls."),
            "term": (
                int(str(cluster.get("term", 0))),
                "The cluster's term, as this node knows it.",
            ),
            "credentials_stale": (credentials.is_stale, "Whether a new file has been refused."),
        }
        if tls := credentials.tls:
            gauges["certificate_expiry_timestamp_seconds"] = int(tls.expires_at), "Its last moment."
        for name, (value, meaning) in gauges.items():
            yield GaugeMetricFamily(f"latchwork_{name}", meaning, value)
        yield CounterMetricFamily(
            "latchwork_leader_changes", "Takeovers that this node has seen.", service.leader_changes
        )
        yield _labelled(
            GaugeMetricFamily("latchwork_build_info", "The release.", labels=["release"]),
            {__version__: 1},
        )


def _by_kind(tables: tuple[str, ...]) -> dict[str, list[str]]:
    kinds: dict[str, list[str]] = {}
    for table in tables:
        kinds.setdefault(table.partition(".")[0], []).append(table)
    return kinds


def _labelled(family: GaugeMetricFamily | CounterMetricFamily, values: Mapping[str, int]) -> Metric:
    for label, value in values.items():
        family.add_metric([label], value)
    return family


def _add_histograms(
    family: HistogramMetricFamily, labels: list[str], parts: list[Histogram]
) -> None:
    bounds = [*map(floatToGoString, parts[0].bounds), "+Inf"]
    counts = accumulate(map(sum, zip(*(part.counts for part in parts), strict=True)))
    family.add_metric(labels, list(zip(bounds, counts, strict=True)), sum(p.total for p in parts))
