"""What a row works with: servers, clients, an event loop, and the interleaved measurement."""

import asyncio
import contextlib
import functools
import gc
import inspect
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from time import perf_counter

import latchwork as lw
from benchmarks.results import Result
from tests.support.servers import LatchworkServer, LocalServer, RedisServer


class Bench(contextlib.ExitStack):
    """Servers last for the whole run. All else that a row opens is closed when the row ends."""

    def __init__(self, scratch, *, quick):
        super().__init__()
        self.quick = quick
        self.rounds = 1 if quick else 9
        self.seconds = 0.02 if quick else 0.25
        self._scratch = self.enter_context(
            tempfile.TemporaryDirectory(prefix="latchwork-bench-", dir=scratch)
        )
        self._servers = {}

    def measure(self, row):
        with asyncio.Runner() as self._runner, contextlib.ExitStack() as self._row_stack:
            self._namespace = f"bench-{row.label}"
            found = row.measure(self)
        return [found] if isinstance(found, Result) else found

    # Things to measure with

    def directory(self):
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def server(self, kind, *options):
        """`kind(directory, *options)`, entered at first need and shared by all rows."""
        if (kind, options) not in self._servers:
            self._servers[kind, options] = self.enter_context(kind(self.directory(), *options))
        return self._servers[kind, options]

    def url(self, backend):
        """Of a server that one of the rows' usual backends runs on."""
        return self.server(
            *{
                "redis": [RedisServer],
                "durable redis": [RedisServer, "--appendonly", "yes", "--appendfsync", "always"],
                "server": [LatchworkServer, "--in-memory"],
                "durable server": [LatchworkServer],
                "local": [LocalServer],
            }[backend]
        ).url

    def client(self, url):
        """It has default settings, and the row's own namespace."""
        return self.enter(lw.Client(url, namespace=self._namespace))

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

    def compare(self, ours, peers=None, *, target=None, unit="cycles/s"):
        """The rates of our work and of `peers`, a mapping of names to work. The fastest counts.

        Work is a function that does one operation, or a list of them to be repeated side by
        side: async ones as tasks, and blocking ones as threads.
        """
        peers = peers or {}
        mine, *others = self.interleave(
            *(functools.partial(self.rate, work) for work in (ours, *peers.values()))
        )
        named = zip(peers, others, strict=True)
        peer, theirs = max(named, key=lambda pair: median(pair[1]), default=("", None))
        return Result(unit, mine, peer, theirs, target)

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

    def rate(self, work):
        """Operations a second, over one round."""
        steps = [work] if callable(work) else work
        started_at = perf_counter()
        ends_at = started_at + self.seconds
        if inspect.iscoroutinefunction(steps[0]):
            counts = self.run(_repeat_as_tasks(steps, ends_at))
        elif len(steps) == 1:
            counts = [_repeat(steps[0], ends_at)]
        else:
            with ThreadPoolExecutor(len(steps)) as threads:
                counts = list(threads.map(_repeat, steps, [ends_at] * len(steps)))
        return sum(counts) / (perf_counter() - started_at)


def _repeat(step, ends_at):
    count = 0
    while not count or perf_counter() < ends_at:
        step()
        count += 1
    return count


async def _repeat_as_tasks(steps, ends_at):
    async def repeat(step):
        count = 0
        while not count or perf_counter() < ends_at:
            await step()
            count += 1
        return count

    return await asyncio.gather(*map(repeat, steps))
