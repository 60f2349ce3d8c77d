"""What a row works with: servers, clients, an event loop, and the interleaved measurement."""

import asyncio
import contextlib
import functools
import gc
import inspect
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from time import perf_counter

import latchwork as lw
from benchmarks.backends import BACKENDS
from benchmarks.results import Measured, Result

# Rounds, and the seconds of each.
_NUMBERED, _NAMED, _QUICK = (9, 0.25), (5, 0.06), (1, 0.005)


class Bench(contextlib.ExitStack):
    """Servers last until the group changes. All else that a row opens ends with the row."""

    def __init__(self, scratch, *, quick, rounds=None, seconds=None):
        super().__init__()
        self.quick = quick
        self._asked = (rounds, seconds)
        self._scratch = self.enter_context(
            tempfile.TemporaryDirectory(prefix="latchwork-bench-", dir=scratch)
        )
        self._group, self._servers = None, {}
        self._group_stack = self.enter_context(contextlib.ExitStack())

    def measure(self, row):
        if row.obstacle:
            return Measured(row.label, row.group, row.backend, row.work, [], 0, row.obstacle)
        started_at = perf_counter()
        if row.group != self._group:  # Even an idle cluster takes its share of the processors.
            self._group_stack.close()
            self._group, self._servers = row.group, {}
        self._is_numbered, self._namespace = row.label.isdigit(), f"bench-{row.label}"
        usual = _QUICK if self.quick else _NUMBERED if self._is_numbered else _NAMED
        self.rounds, self.seconds = (a or b for a, b in zip(self._asked, usual, strict=True))
        with asyncio.Runner() as self._runner, contextlib.ExitStack() as self._row_stack:
            found = row.measure(self)
        results = [found] if isinstance(found, Result) else found
        took = perf_counter() - started_at
        return Measured(row.label, row.group, row.backend, row.work, results, took)

    # Things to measure with

    def size(self, full, quick):
        return quick if self.quick else full

    def directory(self):
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def shared(self, start):
        """`start(directory)`, entered at first need and shared by the rows of the group."""
        if start not in self._servers:
            self._servers[start] = self._group_stack.enter_context(start(self.directory()))
        return self._servers[start]

    def server(self, backend):
        return self.shared(BACKENDS[backend].start)

    def own_server(self, backend):
        """For a row that leaves much behind, or measures the server itself."""
        return self.enter(BACKENDS[backend].start(self.directory()))

    def client(self, server):
        """Of a server, or a backend's name. It has default settings, and the row's namespace."""
        server = self.server(server) if isinstance(server, str) else server
        settings = getattr(server, "settings", {})
        return self.enter(lw.Client(server.url, namespace=self._namespace, **settings))

    def enter(self, manager):
        """Enter a context manager, blocking or async, until the row ends."""
        if hasattr(manager, "__enter__"):
            return self._row_stack.enter_context(manager)
        entered = self.run(manager.__aenter__())
        self._row_stack.callback(lambda: self.run(manager.__aexit__(None, None, None)))
        return entered

    def run(self, coroutine):
        """Run it on the row's event loop."""
        return self._runner.run(coroutine)

    # Measuring

    def compare(self, ours, peers, *, target=None, unit="cycles/s"):
        """The rates of our work and of `peers`, a mapping of names to work. The fastest counts.

        Work is a function that does one operation, or a list of them to be repeated side by
        side: async ones as tasks, and blocking ones as threads.
        """
        our_sampler = functools.partial(self.rate, ours)
        if not peers:
            return Result(unit, *self.interleave(our_sampler), round_seconds=self.seconds)
        samplers = {name: functools.partial(self.rate, work) for name, work in peers.items()}
        figures = {}
        if len(samplers) > 1 and not self._is_numbered:  # To save time, one round picks the peer.
            figures = dict(zip(peers, self.interleave(*samplers.values(), rounds=1), strict=True))
            fastest = max(figures, key=figures.get)
            samplers = {fastest: samplers[fastest]}
        mine, *theirs = self.interleave(our_sampler, *samplers.values())
        figures.update(zip(samplers, theirs, strict=True))
        peer = max(samplers, key=lambda name: median(figures[name]))
        best = figures.pop(peer)
        return Result(
            unit, mine, peer, best, target, other_peers=figures, round_seconds=self.seconds
        )

    def interleave(self, *samplers, rounds=None):
        """Call each once in every round, after one round to warm up. Gives a list for each.

        They take turns at going first, so that a drift in the machine's speed favours none.
        """
        samples = [[] for _ in samplers]
        turns = list(zip(samplers, samples, strict=True))
        for _ in range(1 + (rounds or self.rounds)):
            for sampler, taken in turns:
                gc.collect()  # Nobody pays for another's garbage.
                taken.append(sampler())
            turns.append(turns.pop(0))
        return [taken[1:] for taken in samples]

    def rate(self, work, seconds=None):
        """Operations a second, over one round."""
        steps, seconds = [work] if callable(work) else work, seconds or self.seconds
        if inspect.iscoroutinefunction(steps[0]):
            return self.run(_rate_of_tasks(steps, seconds))
        if len(steps) > 1:
            return _rate_of_threads(steps, seconds)
        started_at = perf_counter()
        return _repeat(steps[0], started_at + seconds) / (perf_counter() - started_at)


def milliseconds(work):
    """A sampler of how long it takes."""

    def sample():
        started_at = perf_counter()
        work()
        return (perf_counter() - started_at) * 1000

    return sample


def _repeat(step, ends_at):
    count = 0
    while not count or perf_counter() < ends_at:
        step()
        count += 1
    return count


def _rate_of_threads(steps, seconds):
    """The round begins once all are there, or its first part would have fewer than it says."""
    starts = []
    all_are_there = threading.Barrier(len(steps), action=lambda: starts.append(perf_counter()))

    def repeat(step):
        all_are_there.wait()
        return _repeat(step, starts[0] + seconds), perf_counter()

    with ThreadPoolExecutor(len(steps)) as threads:
        counts, ends = zip(*threads.map(repeat, steps), strict=True)
    return sum(counts) / (max(ends) - starts[0])


async def _rate_of_tasks(steps, seconds):
    started_at = perf_counter()
    ends_at = started_at + seconds

    async def repeat(step):
        count = 0
        while not count or perf_counter() < ends_at:
            await step()
            count += 1
        return count

    return sum(await asyncio.gather(*map(repeat, steps))) / (perf_counter() - started_at)
