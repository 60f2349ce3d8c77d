"""Atomics, latches and timers."""

import contextlib
import itertools
import math

import latchwork as lw
from tests.simulation.guarantees import Guarantee
from tests.simulation.workloads.base import Workload, Write

_DIGITS = 20
_BASE = 8


class _Counter:
    """Each write adds a digit of its own, so a value shows how often each has been applied."""

    def __init__(self, world, name):
        self._world = world
        self.name = name
        self.writes = []
        self._seen = []
        self._stamps = {}

    def next_write(self):
        self.writes.append(Write(self._world))
        return self.writes[-1], _BASE ** (len(self.writes) - 1)

    def see(self, value, started_at, stamp=None):
        check, about = self._world.check, f"{self.name} was {value:#o}"
        check(value < _BASE ** len(self.writes), Guarantee.ONCE, f"{about}, which nobody wrote")
        for place, write in enumerate(self.writes):
            times = value // _BASE**place % _BASE
            least, most = write.acknowledged_at < started_at, not write.is_refused
            check(least <= times <= most, Guarantee.ONCE, f"{about}: write {place} {times} times")
        for other, seen_at in self._seen:
            is_consistent = other & value == (other if seen_at < started_at else min(other, value))
            check(is_consistent, Guarantee.READS, f"{about}, and {other:#o} at {seen_at:.6f}s")
        self._seen.append((value, self._world.now))
        if stamp is not None:
            for other, its_stamp in self._stamps.items():
                is_rising = (other < value, other == value) == (
                    its_stamp < stamp,
                    its_stamp == stamp,
                )
                check(is_rising, Guarantee.TOKENS, f"{about} at {stamp}, {other:#o} at {its_stamp}")
            self._stamps[value] = stamp


class Counters(Workload):
    TURNS = ("add", "add", "update", "compare_and_set", "read", "read", "watch")

    def __init__(self, run):
        super().__init__(run)
        self._counters = []

    def _open(self, client):
        if not self._counters or len(self._counters[-1].writes) == _DIGITS:
            self._counters.append(_Counter(self.world, f"n{len(self._counters)}"))
        return self._counters[-1], client.atomic_int(self._counters[-1].name)

    async def add(self, client):
        counter, atomic = self._open(client)
        write, digit = counter.next_write()
        with write.attempt():
            value = await atomic.add.aio(digit)
        self.check(value & digit, Guarantee.ONCE, f"adding {digit:#o} gave {value:#o}")
        counter.see(value, write.started_at)

    async def update(self, client):
        counter, atomic = self._open(client)
        write, digit = counter.next_write()
        with write.attempt():
            value = await atomic.update.aio(lambda old: old + digit, self.any_wait())
        counter.see(value, write.started_at)

    async def compare_and_set(self, client):
        counter, atomic = self._open(client)
        write, digit = counter.next_write()
        old = await atomic.get.aio()
        with write.attempt():
            write.is_refused = not await atomic.compare_and_set.aio(old, old + digit)
        counter.see(old if write.is_refused else old + digit, write.started_at)

    async def read(self, client):
        await self._read(client, self._open(client)[0])

    async def watch(self, client):
        counter, atomic = self._open(client)
        stamp, started_at = await self._read(client, counter), self.world.now
        new = await atomic.wait_for_change.aio(stamp, 1)
        self.check(new.stamp > stamp, Guarantee.NOT_EARLY, f"{counter.name} has not changed")
        counter.see(new.value, started_at, new.stamp)

    async def audit(self, client):
        for counter in self._counters:
            await self._read(client, counter)

    async def _read(self, client, counter):
        started_at = self.world.now
        value, stamp = await client.atomic_int(counter.name).get_stamped.aio()
        counter.see(value, started_at, stamp)
        return stamp


class Latches(Workload):
    TURNS = ("count_down", "count_down", "wait")
    _COUNT = 5

    def __init__(self, run):
        super().__init__(run)
        self._writes = [[]]
        self._results = set()
        self._is_winding_down = False

    def _open(self, client, number=None):
        number = len(self._writes) - 1 if number is None else number
        return client.latch(f"l{number}", self._COUNT), number

    async def count_down(self, client):
        latch, number = self._open(client)
        self._writes[number].append(write := Write(self.world))
        with write.attempt():
            left = await latch.count_down.aio()
        self._check_count(number, left, write.started_at, mine=1)
        is_new = not left or (number, left) not in self._results
        self.check(is_new, Guarantee.ONCE, f"two calls left {left} of latch {number}")
        self._results.add((number, left))
        if not left and number == len(self._writes) - 1 and not self._is_winding_down:
            self._writes.append([])

    async def wait(self, client):
        latch, number = self._open(client)
        await latch.wait.aio(self.any_wait())
        possible = sum(not write.is_refused for write in self._writes[number])
        detail = f"latch {number} opened after {possible} of {self._COUNT} calls"
        self.check(possible >= self._COUNT, Guarantee.NOT_EARLY, detail)

    async def wind_down(self, client):
        self._is_winding_down = True
        while await self._open(client)[0].count.aio():
            await self.count_down(client)

    async def audit(self, client):
        for number in range(len(self._writes)):
            started_at = self.world.now
            self._check_count(number, await self._open(client, number)[0].count.aio(), started_at)

    def _check_count(self, number, left, started_at, mine=0):
        writes = self._writes[number]
        least = min(self._COUNT, mine + sum(write.acknowledged_at < started_at for write in writes))
        most = sum(not write.is_refused for write in writes)
        detail = f"latch {number} has {left} of {self._COUNT} left, after {least} to {most} calls"
        self.check(least <= self._COUNT - left <= most, Guarantee.ONCE, detail)


class _Timer:
    def __init__(self, name):
        self.name = name
        self.earliest = math.inf
        self.is_set = self.may_be_cancelled = False
        self.outcomes = set()


class Timers(Workload):
    """Each timer is set once, so all who hear of its fate must hear the same."""

    TURNS = ("schedule", "wait", "wait", "wait", "cancel")

    def __init__(self, run):
        super().__init__(run)
        self._names = (f"t{number}" for number in itertools.count())
        self._timers = [_Timer(next(self._names))]

    async def schedule(self, client):
        timer, delay = self._timers[-1], self.world.between(0.01, 2)
        self._timers.append(_Timer(next(self._names)))
        timer.earliest = self.world.now + delay
        await client.timer(timer.name).schedule.aio(delay)
        timer.is_set = True

    async def wait(self, client, timer=None):
        timer = timer or self.dice.choice(self._timers[-3:])
        # A server whose clock is behind makes a timer that much later.
        is_sure = timer.is_set and self.run.servers.clock_error() < 1
        try:
            await client.timer(timer.name).wait.aio(lw.FOREVER if is_sure else 1)
        except lw.TimerCancelled:
            self.check(timer.may_be_cancelled, Guarantee.ONCE, f"nobody cancelled {timer.name}")
            self._conclude(timer, "cancelled")
        else:
            early = timer.earliest - self.world.now - self.run.servers.clock_error()
            self.check(early <= 0, Guarantee.NOT_EARLY, f"{timer.name} fired {early}s early")
            self._conclude(timer, "fired")

    async def cancel(self, client):
        timer = self.dice.choice(self._timers[-3:])
        if timer.is_set:
            timer.may_be_cancelled = True
            if await client.timer(timer.name).cancel.aio():
                self._conclude(timer, "cancelled")

    async def audit(self, client):
        for timer in self._timers:
            if timer.is_set:
                with contextlib.suppress(lw.Timeout):
                    await self.wait(client, timer)

    def _conclude(self, timer, outcome):
        timer.outcomes.add(outcome)
        detail = f"{timer.name} has both fired and been cancelled"
        self.check(len(timer.outcomes) == 1, Guarantee.AS_ONE, detail)
