"""Failovers and reshards under load: `python -m tests.redis.soak sentinel|cluster`."""

import argparse
import asyncio
import collections
import contextlib
import itertools
import random
import sys
import tempfile
import threading
import time

import latchwork as lw
from tests.support.drivers import Asyncio, Blocking
from tests.support.redis_fleets import RedisCluster, RedisSentinel, ask
from tests.support.servers import eventually

NAMES = [f"name{number}" for number in range(6)]
HARMS = ("double grants", "tokens out of order", "lost writes", "writes applied twice")


class Load(contextlib.ExitStack):
    """Four clients, half of them asyncio, contend for locks, count and fill queues.

    They share a process, so that who is inside a lock is known without asking Redis.
    """

    def __init__(self, url, lease):
        super().__init__()
        self.tally = collections.Counter(dict.fromkeys(HARMS, 0))
        self.longest_pause = 0.0
        self._url, self._lease = url, lease
        self._mutex, self._is_over = threading.Lock(), False
        self._inside, self._tokens = collections.Counter(), collections.Counter()
        self._sums = {name: [] for name in NAMES}
        self._items, self._numbers = set(), itertools.count()
        self._doubts = collections.Counter()
        self._progress_at = {}

    def __enter__(self):
        holder = self._client()
        self._standing = [holder.lock(f"standing-{name}").acquire() for name in NAMES]
        for seed, driver in enumerate([Blocking(), Asyncio()] * 2):
            crew = self._crew(driver, self._client(), seed)
            self.callback(Blocking().run, _finish(Blocking().spawn(_run(driver, crew))))
        self.callback(setattr, self, "_is_over", True)
        self.wait_for_progress()
        return self

    def __exit__(self, *outcome):
        super().__exit__(*outcome)
        if outcome[0] is None:
            with lw.Client(self._url) as client:
                self._audit(client)

    def wait_for_progress(self):
        since = time.monotonic()
        eventually(lambda: all(self._progress_at.get(n, 0) > since for n in NAMES), "progress", 60)

    def _client(self):
        client = self.enter_context(lw.Client(self._url))
        client.add_lost_callback(lambda hold: self._count("reported losses"))
        return client

    def _count(self, what, amount=1):
        with self._mutex:
            self.tally[what] += amount

    async def _crew(self, do, client, seed):
        chooser = random.Random(seed)

        async def work():
            while not self._is_over:
                name = chooser.choice(NAMES)
                for step in (self._lock, self._challenge, self._add, self._put):
                    try:
                        await step(do, client, name)
                    except lw.Unavailable:
                        self._count("calls that failed")

        await (asyncio.gather(work(), work(), work()) if isinstance(do, Asyncio) else work())

    async def _lock(self, do, client, name):
        if hold := await do(
            client.lock(name, lease=self._lease, on_lost="ignore").try_acquire, 0.2
        ):
            with self._mutex:
                self.tally["grants"] += 1
                self.tally["double grants"] += self._inside[name] > 0
                self.tally["tokens out of order"] += hold.token <= self._tokens[name]
                self._inside[name] += 1
                self._tokens[name] = hold.token
            await do.sleep(0.002)
            with self._mutex:
                self._inside[name] -= 1
            await do(hold.release)

    async def _challenge(self, do, client, name):
        if hold := await do(client.lock(f"standing-{name}", on_lost="ignore").try_acquire):
            self._count("double grants", not self._is_over)
            await do(hold.release)

    async def _add(self, do, client, name):
        try:
            self._sums[name].append(await do(client.atomic_int(name).add, 1))
        except lw.OutcomeUnknown:
            with self._mutex:
                self._doubts[name] += 1
            raise
        now = time.monotonic()
        self.longest_pause = max(self.longest_pause, now - self._progress_at.get(name, now))
        self._progress_at[name] = now

    async def _put(self, do, client, name):
        await do(client.queue(name).put, item := next(self._numbers))
        self._items.add(item)

    def _audit(self, client):
        found = []
        for name, sums in self._sums.items():
            final = client.atomic_int(name).get()
            # A sum that was taken back is given out again, or lies beyond the final one.
            self._count("lost writes", len(sums) - len({one for one in sums if one <= final}))
            self._count("writes applied twice", max(0, final - len(sums) - self._doubts[name]))
            while items := client.queue(name).drain(1000):
                found += items
        self._count("lost writes", len(self._items.difference(found)))
        self._count("writes applied twice", len(found) - len(set(found)))
        self._count("acknowledged writes", len(self._items) + sum(map(len, self._sums.values())))
        self._count("reported losses", 0)
        self._count("calls that failed", 0)


async def _run(driver, coroutine):
    driver.run(coroutine)


async def _finish(thread):
    await thread


def fail_over(fleet, load, how):
    """Gives the former primary, which has not yet rejoined."""
    fleet.wait_until_ready_to_fail_over()
    with contextlib.ExitStack() as stack:
        if how == "kill":
            fleet.primary.kill()
        elif how == "freeze":
            stack.enter_context(fleet.primary.frozen())
        else:  # The primary lives on, and for many seconds takes itself for one.
            fleet.order_failover()
        former = fleet.wait_for_a_new_primary()
        load.wait_for_progress()
    return former


def reshard(fleet, load, others=()):
    """Move each slot that is in use, and `others`, to the next primary."""
    keys = [key for node in fleet.primaries for key in ask(node, "KEYS", "*")]
    for slot in sorted({*map(fleet.slot, keys), *others}):
        with fleet.moving(slot) as move_keys:
            time.sleep(0.002)
            move_keys()
            time.sleep(0.01)  # Now the old owner answers ASK.
        load.tally["slots moved"] += 1
    load.wait_for_progress()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fleet", choices=["sentinel", "cluster"])
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--options", default="", help="for the URL, such as replicas=0")
    chosen = parser.parse_args()
    with contextlib.ExitStack() as stack:
        directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="latchwork-soak-"))
        is_cluster = chosen.fleet == "cluster"
        fleet = stack.enter_context(
            RedisCluster(directory, replicas=1)
            if is_cluster
            else RedisSentinel(directory, down_after_ms=1000)
        )
        with Load(f"{fleet.url}?{chosen.options}", lease=10) as load:
            faults = itertools.cycle(["kill", "command", "freeze"])
            for number in range(chosen.rounds):
                if is_cluster:
                    reshard(fleet, load, range(number, 16384, 160))
                else:
                    former = fail_over(fleet, load, next(faults))
                    time.sleep(1)  # A primary that has been replaced gets its chance to do harm.
                    fleet.rejoin(former)
                    load.tally["failovers"] += 1
    for what, count in load.tally.items():
        print(f"{count:>10,} {what}")
    print(f"{load.longest_pause:>10.1f} s, the longest pause in a name's writes")
    return any(load.tally[harm] for harm in HARMS)


if __name__ == "__main__":
    sys.exit(main())
