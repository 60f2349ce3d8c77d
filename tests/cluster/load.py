"""Keeps a cluster busy through the public API, and checks every guarantee as it goes."""

import asyncio
import collections
import itertools
import secrets
import threading
import time

import latchwork as lw
from tests.support.servers import eventually


class Load:
    """Leaving the block checks that no call failed and that nothing was lost or done twice."""

    def __init__(self, url, tasks=8, **settings):
        namespace = secrets.token_hex(4)
        self._clients = [lw.Client(url, namespace=namespace, **settings) for _ in range(2)]
        self._tasks = tasks
        self._is_over = False
        self._inside = 0
        self._tokens = collections.Counter()
        self._unreceived = collections.deque()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run()), daemon=True)
        self.done = collections.Counter()
        self.faults = []
        self.longest_call = 0

    def __enter__(self):
        self._holds = [self._clients[0].lock(f"kept{n}", lease=20).acquire() for n in range(10)]
        self._thread.start()
        self.progress()
        return self

    def __exit__(self, error, *_):
        self._is_over = True
        self._thread.join()
        with self._clients[0], self._clients[1] as other:
            if error is None:
                assert not self.faults, self.faults
                assert other.atomic_int("counter").get() == self.done["add"]
                assert other.queue("jobs", int).drain(1000) == list(self._unreceived)
                for number, hold in enumerate(self._holds):
                    assert not other.lock(f"kept{number}").try_acquire()
                    hold.extend(20)
                    hold.release()

    def progress(self):
        """Return once each kind of work has gone on a little."""
        before, kinds = self.done.copy(), ("cycle", "contend", "add", "relay")
        eventually(
            lambda: self.faults or all(self.done[k] > before[k] + 2 for k in kinds), seconds=60
        )
        assert not self.faults, self.faults

    async def _run(self):
        clients = itertools.cycle(self._clients)
        work = [("cycle", next(clients).lock(f"own{n}")) for n in range(self._tasks)]
        work += [("contend", next(clients).lock("shared")) for _ in range(4)]
        work += [("add", next(clients).atomic_int("counter")) for _ in range(2)]
        work += [("relay", next(clients).queue("jobs", int))]
        await asyncio.gather(*itertools.starmap(self._repeat, work))

    async def _repeat(self, kind, primitive):
        step = getattr(self, f"_{kind}")
        while not self._is_over and not self.faults:
            started_at = time.monotonic()
            try:
                await step(primitive)
            except Exception as error:
                self.faults.append(f"{kind}: {error!r}")
            self.longest_call = max(self.longest_call, time.monotonic() - started_at)
            self.done[kind] += 1

    def _note_token(self, lock, hold):
        assert hold.token > self._tokens[lock.key], "a token fell"
        self._tokens[lock.key] = hold.token

    async def _cycle(self, lock):
        async with lock as hold:
            self._note_token(lock, hold)

    async def _contend(self, lock):
        async with lock as hold:
            self._inside += 1
            self._note_token(lock, hold)
            await asyncio.sleep(0.002)
            assert self._inside == 1, "a lock was granted twice"
            self._inside -= 1

    async def _add(self, counter):
        least = self.done["add"] + 1
        assert least <= await counter.add.aio(1) <= self.done["add"] + 2, (
            "a write was lost or doubled"
        )

    async def _relay(self, jobs):
        await jobs.put.aio(self.done["relay"])
        self._unreceived.append(self.done["relay"])
        if len(self._unreceived) > 20:
            assert await jobs.get.aio() == self._unreceived.popleft(), "an item was lost or doubled"
