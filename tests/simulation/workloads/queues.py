"""Queues. Every item is a number of its own, so each can be followed from its put to its end."""

import asyncio
import contextlib
import itertools

import latchwork as lw
from tests.simulation.guarantees import Guarantee
from tests.simulation.wait_queues import DELAY_QUEUE
from tests.simulation.workloads.base import Workload, Write
from tests.simulation.workloads.tenures import Tenures


class _Item:
    def __init__(self, put, delay):
        self.put = put
        self.delay = delay
        self.is_seen = self.may_be_removed = False
        self.removed_at = None


class Queues(Workload):
    def __init__(self, run):
        super().__init__(run)
        takers = self.dice.choice([("claim", "claim"), ("get", "drain"), ("claim", "get", "drain")])
        self.TURNS = ("put", "put", *takers)
        self._options = {
            "capacity": self.dice.choice([None, None, 4]),
            "lease": min(4, self.any_lease()),
            "max_attempts": self.dice.choice([2, 100]),
        }
        self._name = self.dice.choice(["q", DELAY_QUEUE])
        self._items = []
        self._tenures = Tenures(self.world, 1)
        self._fruitless = []
        """The removals that gave their callers nothing: the process, the size and the error."""

    def _queue(self, client):
        return client.queue(self._name, int, **self._options)

    def _wait(self):
        return min(self.any_wait(), 2)

    async def put(self, client):
        is_delayed = self._name == DELAY_QUEUE and self.world.chance(0.5)
        write, delay = Write(self.world), self.world.between(0.01, 2) if is_delayed else 0
        first, count = len(self._items), self.dice.choice([1, 1, 2])
        self._items += [_Item(write, delay) for _ in range(count)]
        with write.attempt():
            numbers = range(first, first + count)
            await self._queue(client).put_many.aio(numbers, delay or None, wait=self._wait())

    async def get(self, client):
        with self._removing(1) as removed:
            removed.append(await self._queue(client).get.aio(self._wait()))

    async def drain(self, client):
        with self._removing(3) as removed:
            removed += await self._queue(client).drain.aio(3)
        self._check_order(removed)

    async def claim(self, client):
        started_at = self.world.now
        delivery = await self._queue(client).claim.aio(self._wait())
        item = self._see(delivery.value, started_at if delivery.lost else self.world.now)
        async with delivery:
            with self._tenures.inside([delivery.value], delivery):
                await self.work()
            ending = self.dice.choice(["block", "ack", "nack"])
            item.may_be_removed |= ending != "nack"
            if ending == "ack":
                await delivery.ack.aio()
                self._remove(delivery.value)
            elif ending == "nack":
                await delivery.nack.aio()

    async def audit(self, client):
        queue = self._queue(client)
        await asyncio.sleep(1)  # For the clean-ups that were left to the background.
        while True:
            with self._removing(0) as removed:
                removed += await queue.drain.aio()
            self._check_order(removed)
            if await queue.remaining_capacity.aio() == (self._options["capacity"] or 100_000):
                break
            await asyncio.sleep(0.25)
        with self._removing(0) as removed:
            removed += await queue.dead_letters.drain.aio()
        self._check_nothing_is_lost()

    @contextlib.contextmanager
    def _removing(self, most):
        removed, call = [], [self.world.current, most, None]
        self._fruitless.append(call)
        try:
            yield removed
        except (lw.Unavailable, asyncio.CancelledError) as error:
            call[2] = type(error)
            raise
        if removed:
            self._fruitless.remove(call)
        for number in removed:
            self._see(number, 0)
            self._remove(number)

    def _see(self, number, had_it_at):
        item = self._items[number]
        early = item.put.started_at + item.delay - self.world.now - self.run.servers.clock_error()
        self.check(early <= 0, Guarantee.NOT_EARLY, f"item {number} came {early}s early")
        is_back = item.removed_at is not None and item.removed_at < had_it_at
        self.check(not is_back, Guarantee.ONCE, f"item {number} came back after its removal")
        item.is_seen = True
        return item

    def _remove(self, number):
        item = self._items[number]
        self.check(item.removed_at is None, Guarantee.ONCE, f"item {number} was removed twice")
        item.removed_at, item.may_be_removed = self.world.now, True

    def _check_order(self, numbers):
        plain = [number for number in numbers if not self._items[number].delay]
        for first, second in itertools.combinations(plain, 2):
            one, other = self._items[first].put, self._items[second].put
            is_wrong = other.acknowledged_at < one.started_at or (one is other and second < first)
            self.check(not is_wrong, Guarantee.ORDER, f"item {first} came before {second}")

    def _check_nothing_is_lost(self):
        """An item goes with a `get` only if its caller died, or gave up and stayed away."""
        stayed_away = self.run.faults.has_paused_past_dedup_records
        excused = sum(
            most
            for process, most, error in self._fruitless
            if process.is_dead or (stayed_away and error)
        )
        applied = {item.put for item in self._items if item.is_seen or item.put.is_acknowledged}
        self.check(
            not any(put.is_refused for put in applied), Guarantee.ONCE, "a refused put was applied"
        )
        lost = [
            n for n, it in enumerate(self._items) if it.put in applied and not it.may_be_removed
        ]
        detail = f"the items {lost} are gone, and crashes account for {excused} at most"
        self.check(len(lost) <= excused, Guarantee.NO_LOSS, detail)
