"""A guard beside its peers: any kind, in any style, for any callers, on any backend."""

import functools
from typing import NamedTuple

from benchmarks import peers, work
from benchmarks.catalog import dotted


class Callers(NamedTuple):
    label: str
    title: str
    count: int = 1
    is_async: bool = False
    share_a_name: bool = False

    def names(self, stem="order"):
        return [f"{stem}{0 if self.share_a_name else number}" for number in range(self.count)]

    def steps(self, way, make, stem="order"):
        """One for each caller, in a way from `work`."""
        return [way(make, name)[self.is_async] for name in self.names(stem)]


THREAD = Callers("", "one thread")
TASK = Callers("aio", "one task", is_async=True)
TASKS = Callers("tasks", "64 tasks", 64, is_async=True)
THREADS = Callers("threads", "16 threads", 16)
RIVALS = Callers("one-name", "16 threads on one name", 16, share_a_name=True)

# An amount and its seconds, so high that every check is allowed and charged.
ONE_RATE = [(1_000_000, 1)]
TWO_RATES = [*ONE_RATE, (10_000_000, 60)]
# A bucket that filled as fast as those would be full at every check, with no level to keep.
ONE_SLOW_RATE = [(5_000_000, 12 * 3600)]
TWO_SLOW_RATES = [*ONE_SLOW_RATE, (8_000_000, 24 * 3600)]


def as_text(rates):
    return "; ".join(f"{amount}/{seconds}s" for amount, seconds in rates)


def _three(name):
    return f"a:{name}", f"b:{name}", f"c:{name}"


LOCKS = {
    "lock": ("lock", lambda client: client.lock),
    "read": ("read lock", lambda client: lambda name: client.rwlock(name).read),
    "multi": ("multi-lock of 3", lambda client: lambda name: client.lock(*_three(name))),
    "reentrant": ("re-entrant lock", lambda client: functools.partial(client.lock, reentrant=True)),
    "semaphore": ("semaphore", lambda client: functools.partial(client.semaphore, permits=5)),
}
LIMITS = {
    "rate": ("rate limit", "window", ONE_RATE),
    "bucket": ("token bucket", "bucket", ONE_SLOW_RATE),
    "stacked": ("2 stacked windows", "window", TWO_RATES),
    "stacked-buckets": ("2 stacked buckets", "bucket", TWO_SLOW_RATES),
}
TITLES = {kind: about[0] for kind, about in (LOCKS | LIMITS).items()}

STYLES = {
    "with": "with",
    "new": "with, a new name each time",
    "decorator": "decorator, a new name each time",
    "acquire": "by hand",
}
_OUR_WAYS = {"with": work.block, "new": work.new_block, "decorator": work.decorator}


def sides(bench, backend, kind, callers, style=None, stem="order"):
    """Our work, and that of each peer. The usual style is `with` for a lock, and else by hand."""
    client, is_new = bench.client(backend), style in ("new", "decorator")
    if kind in LIMITS:
        _, algorithm, rates = LIMITS[kind]
        ours = functools.partial(client.rate_limit, limit=as_text(rates), algorithm=algorithm)
        others = peers.limiters(bench, backend, callers.is_async, algorithm, rates)
        our_way = _OUR_WAYS.get(style, work.try_acquire)
        their_way = work.new_check if is_new else work.check
    else:
        ours = LOCKS[kind][1](client)
        others = peers.locks(bench, backend, callers.is_async, is_contended=callers.share_a_name)
        if kind == "multi":
            others = {
                title: lambda name, make=make: peers.Several(make, _three(name))
                for title, make in others.items()
            }
        our_way = _OUR_WAYS.get(style or "with", work.by_hand)
        their_way = work.new_block if is_new else work.block
    # Peers share a Redis with each other and with other rows, so each has names of its own.
    theirs = {
        title: callers.steps(their_way, make, f"{client.settings.namespace}-{number}-{stem}")
        for number, (title, make) in enumerate(others.items())
    }
    return callers.steps(our_way, ours, stem), theirs


def match(bench, backend, kind, callers, *, target=None, **options):
    unit = "checks/s" if kind in LIMITS else "cycles/s"
    if kind in LOCKS and callers.share_a_name:
        bench.seconds *= 8  # A round ends with a peer's waiters asleep, which counts against it.
    return bench.compare(*sides(bench, backend, kind, callers, **options), target=target, unit=unit)


def case(backend, kind, callers):
    """The arguments for a `row` of `match`."""
    label = dotted(kind, callers.label, backend)
    return label, backend, f"{TITLES[kind]}, {callers.title}", backend, kind, callers
