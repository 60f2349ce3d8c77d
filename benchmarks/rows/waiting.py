"""Primitives with which two parties wake each other, as threads or as tasks."""

import asyncio
import inspect
import itertools
import multiprocessing
import time
from concurrent.futures import ThreadPoolExecutor

import redis
import redis.asyncio

from benchmarks.catalog import row
from benchmarks.results import Result
from benchmarks.rows.primitives import SIZES
from benchmarks.work import async_cycle, cycle

MANAGER = "multiprocessing manager"


def rounds_per_second(bench, parties):
    """Each party is a function that takes its part in one round."""
    count = 3 if bench.quick else 300

    async def as_task(party):
        for _ in range(count):
            await party()

    async def as_tasks():
        await asyncio.gather(*map(as_task, parties))

    def sample():
        started_at = time.perf_counter()
        if inspect.iscoroutinefunction(parties[0]):
            bench.run(as_tasks())
        else:
            with ThreadPoolExecutor(len(parties)) as threads:
                list(threads.map(lambda party: [party() for _ in range(count)], parties))
        return count / (time.perf_counter() - started_at)

    return sample


def versus(bench, ours, peer, theirs, unit="rounds/s"):
    samplers = [rounds_per_second(bench, side) for side in (ours, theirs)]
    mine, others = bench.interleave(*samplers)
    return Result(unit, mine, peer, others)


def awaiting(method):
    async def party():
        await method.aio()

    return party


def manager(bench):
    return bench.enter(multiprocessing.get_context("spawn").Manager())


def barrier(bench, client, is_async):
    wait = client.barrier("b", 2).wait
    ours = [awaiting(wait) if is_async else wait] * 2
    return versus(bench, ours, MANAGER, [manager(bench).Barrier(2).wait] * 2)


def phaser(bench, client, is_async):
    parties = [bench.enter(client.phaser("p").register()).arrive_and_wait for _ in range(2)]
    ours = list(map(awaiting, parties)) if is_async else parties
    return versus(bench, ours, f"{MANAGER}, barrier", [manager(bench).Barrier(2).wait] * 2)


def condition(bench, client, is_async):
    """Two parties take turns. Whose turn it is lies in memory, so only the condition is timed."""

    def taking_turns(lock, changed):
        turn = [0]

        def party(me):
            with lock:
                while turn[0] != me:
                    changed.wait()
                turn[0] = 1 - me
                changed.notify()

        return [lambda: party(0), lambda: party(1)]

    def async_party(me):
        async def party():
            async with lock:
                await changed.wait_for.aio(lambda: turn[0] == me)
                turn[0] = 1 - me
                await changed.notify.aio()

        return party

    lock, turn, theirs = client.lock("l"), [0], manager(bench).Condition()
    changed = lock.condition("c")
    ours = [async_party(0), async_party(1)] if is_async else taking_turns(lock, changed)
    return versus(bench, ours, MANAGER, taking_turns(theirs, theirs))


def delivery(value):
    def measure(bench, client, is_async):
        """A message is published, and then read by a subscriber."""
        topic = client.topic("t", bytes, retain=64)
        reader = bench.enter(topic.subscribe())
        peer = bench.enter(
            (redis.asyncio if is_async else redis).Redis.from_url(bench.url("redis"))
        )
        listener = bench.enter(peer.pubsub())

        def ours():
            topic.publish(value)
            reader.get()

        def theirs():
            peer.publish("t", value)
            listener.get_message(timeout=None)

        async def async_ours():
            await topic.publish.aio(value)
            await reader.get.aio()

        async def async_theirs():
            await peer.publish("t", value)
            await listener.get_message(timeout=None)

        for step in (lambda: listener.subscribe("t"), lambda: listener.get_message(timeout=None)):
            bench.run(step()) if is_async else step()
        ours, theirs = (async_ours, async_theirs) if is_async else (ours, theirs)
        return bench.compare(ours, {"redis-py pub/sub": theirs}, unit="messages/s")

    return measure


def election(bench, client, is_async):
    peer = bench.enter((redis.asyncio if is_async else redis).Redis.from_url(bench.url("redis")))
    once = async_cycle if is_async else cycle
    ours = once(client.election("e").campaign("10.0.0.1:8000"))
    return bench.compare(ours, {"redis-py Lock": once(peer.lock("election", timeout=30))})


WORK = [
    ("barrier", barrier, "barrier of 2"),
    ("phaser", phaser, "phaser of 2"),
    ("condition", condition, "condition, 2 taking turns"),
    ("delivery", delivery(SIZES["small"]), "topic: publish, read"),
    ("delivery.large", delivery(SIZES["100 KB"]), "topic: publish, read, 100 KB"),
    ("election", election, "election: campaign, resign"),
]

for (backend, title), (label, work, text), is_async in itertools.product(
    [("redis", "Redis"), ("local", "local://")], WORK, (False, True)
):
    labels = [label, "async" * is_async, "local" * (backend == "local")]

    @row(".".join(filter(None, labels)), title, f"{text}, {'asyncio' if is_async else 'blocking'}")
    def _(bench, backend=backend, work=work, is_async=is_async):
        return work(bench, bench.client(bench.url(backend)), is_async)
