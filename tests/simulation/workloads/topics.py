"""Topics. Every message is a number of its own, and all readers must agree on where each stands."""

import itertools

import latchwork as lw
from tests.simulation.guarantees import Guarantee
from tests.simulation.workloads.base import Workload, Write


class _Reader:
    def __init__(self, subscription, since):
        self.subscription = subscription
        self.since = since
        self.stream = []
        """What it has read, with None for each message that it was told it had missed."""

    async def read(self, wait):
        try:
            self.stream.append(await self.subscription.get.aio(wait))
        except lw.Lagged as lag:
            if not lag.is_exact:  # No topic is deleted, and no server forgets one.
                raise
            self.stream += [None] * lag.count


class Topics(Workload):
    TURNS = ("publish", "read")

    def __init__(self, run):
        super().__init__(run)
        self._retain = self.dice.choice([3, 1024, 1024])
        self._writes = []
        self._readers = []
        self._idle = {}

    def _topic(self, client):
        return client.topic("t", int, retain=self._retain)

    async def _subscribe(self, client):
        self._readers.append(_Reader(await self._topic(client).subscribe.aio(), self.world.now))
        return self._readers[-1]

    async def prepare(self, client):
        await self._subscribe(client)

    async def publish(self, client):
        self._writes.append(write := Write(self.world))
        with write.attempt():
            await self._topic(client).publish.aio(len(self._writes) - 1)

    async def read(self, client):
        idle = self._idle.setdefault(client, [])
        reader = idle.pop() if idle else await self._subscribe(client)
        try:
            for _ in range(self.dice.randint(1, 6)):
                await reader.read(min(self.any_wait(), 1))
        finally:
            idle.append(reader)

    async def audit(self, client):
        log = self._readers[0].stream
        try:
            while True:
                await self._readers[0].read(0)
        except lw.Timeout:
            pass
        # Each reader that has a message in common with the log can fill some of its gaps.
        unplaced = self._readers[1:]
        while placed := [reader for reader in unplaced if self._fit(reader, log)]:
            unplaced = [reader for reader in unplaced if reader not in placed]
        for reader in self._readers:
            self._check_stream([number for number in reader.stream if number is not None])
        self._check_stream([number for number in log if number is not None])
        missing = [
            n for n, write in enumerate(self._writes) if write.is_acknowledged and n not in log
        ]
        detail = f"the messages {missing} are gone, and readers were told of {log.count(None)}"
        self.check(len(missing) <= log.count(None), Guarantee.NO_LOSS, detail)
        possible = sum(not write.is_refused for write in self._writes)
        self.check(len(log) <= possible, Guarantee.ONCE, f"{possible} calls published {len(log)}")

    def _fit(self, reader, log):
        stream = reader.stream
        common = next((number for number in stream if number is not None and number in log), None)
        if common is None:
            return False
        start = log.index(common) - stream.index(common)
        detail = f"one reader got {stream}, and the others {log}"
        if not 0 <= start <= len(log) - len(stream):
            self.world.fail(Guarantee.ORDER, detail)
            return True
        for place, number in enumerate(stream, start):
            self.check(
                None in (number, log[place]) or number == log[place], Guarantee.ORDER, detail
            )
            log[place] = log[place] if number is None else number
        earlier = [number for number in log[:start] if number is not None]
        skipped = [number for number in earlier if self._writes[number].started_at > reader.since]
        self.check(not skipped, Guarantee.NO_LOSS, f"a subscriber never heard of {skipped}")
        return True

    def _check_stream(self, numbers):
        writes = self._writes
        self.check(len(set(numbers)) == len(numbers), Guarantee.ONCE, f"a reader got {numbers}")
        for number in numbers:
            self.check(not writes[number].is_refused, Guarantee.ONCE, f"{number} had been refused")
        for first, second in itertools.combinations(numbers, 2):
            if writes[second].acknowledged_at < writes[first].started_at:
                self.world.fail(Guarantee.ORDER, f"message {first} came before {second}")
