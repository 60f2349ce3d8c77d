"""Primitives with which two parties wake each other, as threads or as tasks."""

import asyncio
import inspect
import itertools
import multiprocessing
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks import peers
from benchmarks.catalog import dotted, row
from benchmarks.results import Result
from benchmarks.rows.primitives import SIZES, beside
from benchmarks.work import block

BACKENDS = ("redis", "local")


def rounds_per_second(bench, parties):
    """Each party is a function that takes its part in one meeting.

    All must stop together, so a sample has as many meetings as the last one would have fitted in.
    """
    count = bench.size(20, 2)

    async def as_task(party):
        for _ in range(count):
            await party()

    async def as_tasks():
        await asyncio.gather(*map(as_task, parties))

    def sample():
        nonlocal count
        started_at = time.perf_counter()
        if inspect.iscoroutinefunction(parties[0]):
            bench.run(as_tasks())
        else:
            with ThreadPoolExecutor(len(parties)) as threads:
                list(threads.map(lambda party: [party() for _ in range(count)], parties))
        rate = count / (time.perf_counter() - started_at)
        count = max(2, round(rate * bench.seconds))
        return rate

    return sample


def versus(bench, ours, peer, theirs):
    samplers = [rounds_per_second(bench, side) for side in (ours, theirs)]
    mine, others = bench.interleave(*samplers)
    return Result("rounds/s", mine, peer, others, round_seconds=bench.seconds)


def awaiting(method):
    async def party():
        await method.aio()

    return party


def manager(directory):
    return multiprocessing.get_context("spawn").Manager()


def standard_library(bench, backend):
    """A title, and what makes the barriers and conditions that are nearest to ours."""
    if backend == "memory":
        return "threading", threading
    return "multiprocessing manager", bench.shared(manager)


def barrier(bench, backend, is_async):
    wait = bench.client(backend).barrier("b", 2).wait
    ours = [awaiting(wait) if is_async else wait] * 2
    peer, maker = standard_library(bench, backend)
    return versus(bench, ours, peer, [maker.Barrier(2).wait] * 2)


def phaser(bench, backend, is_async):
    register = bench.client(backend).phaser("p").register
    parties = [bench.enter(register()).arrive_and_wait for _ in range(2)]
    ours = list(map(awaiting, parties)) if is_async else parties
    peer, maker = standard_library(bench, backend)
    return versus(bench, ours, f"{peer}, barrier", [maker.Barrier(2).wait] * 2)


def condition(bench, backend, is_async):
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

    peer, maker = standard_library(bench, backend)
    lock, turn, theirs = bench.client(backend).lock("l"), [0], maker.Condition()
    changed = lock.condition("c")
    ours = [async_party(0), async_party(1)] if is_async else taking_turns(lock, changed)
    return versus(bench, ours, peer, taking_turns(theirs, theirs))


def delivery(value):
    def measure(bench, backend, is_async):
        """A message is published, and then read by a subscriber."""
        topic = bench.client(backend).topic("t", bytes, retain=64)
        peer = peers.redis_for_values(bench, backend, is_async)
        reader = bench.enter(topic.subscribe())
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
        return bench.compare(ours, beside(backend, {"redis-py pub/sub": theirs}), unit="messages/s")

    return measure


def election(value):
    def measure(bench, backend, is_async):
        """The peer is a bare lock, which stores no value."""
        client = bench.client(backend)
        ours = block(lambda name: client.election(name).campaign(value), "e")[is_async]
        peer, make = peers.redis_py_lock(peers.redis_client(bench, backend, is_async), is_async)
        return bench.compare(ours, beside(backend, {peer: block(make, "election")[is_async]}))

    return measure


WORK = {
    "barrier": (barrier, "barrier of 2"),
    "phaser": (phaser, "phaser of 2"),
    "condition": (condition, "condition, 2 taking turns"),
    "delivery": (delivery(SIZES[""][1]), "topic: publish, read"),
    "delivery.large": (delivery(SIZES["large"][1]), "topic: publish, read, 100 KB"),
    "election": (election("10.0.0.1:8000"), "election: campaign, resign"),
}


def measure(bench, backend, work, is_async):
    return work(bench, backend, is_async)


def case(backend, kind, is_async):
    """The arguments for a `row` of `measure`."""
    work, text = WORK[kind]
    text += ", asyncio" if is_async else ", blocking"
    return dotted(kind, "async" * is_async, backend), backend, text, backend, work, is_async


for choice in itertools.product(BACKENDS, WORK, (False, True)):
    row(*case(*choice))(measure)
