"""Atomics, latches, timers, queues and topics, beside the plain Redis commands for the same job.

The peers do less: none of them is applied only once when a reply is lost.
"""

import functools
import itertools
import os

import redis
import redis.asyncio

from benchmarks.catalog import row
from benchmarks.work import TASKS

SIZES = {"small": b"a typical job: 32 bytes of text.", "100 KB": os.urandom(100_000)}
RETAINED = 64  # Or 64 topics of large messages would need gigabytes.


class Plan:
    """The calls that make one operation, run by either driver."""

    def __init__(self, is_async):
        self._is_async = is_async

    def ours(self, *calls):
        """Each call is a method and its arguments."""
        return self.peer(*((call.aio if self._is_async else call, *args) for call, *args in calls))

    def peer(self, *calls):
        bound = [functools.partial(*call) for call in calls]

        def step():
            for call in bound:
                call()

        async def async_step():
            for call in bound:
                await call()

        return async_step if self._is_async else step


def add(plan, client, peer, name, value):
    return plan.ours((client.atomic_int(name).add, 1)), plan.peer((peer.incrby, name, 1))


def set_and_get(plan, client, peer, name, value):
    atomic = client.atomic(name, bytes)
    ours = plan.ours((atomic.set, value), (atomic.get,))
    return ours, plan.peer((peer.set, name, value), (peer.get, name))


def count_down(plan, client, peer, name, value):
    return plan.ours((client.latch(name, 10**9).count_down,)), plan.peer((peer.decr, name))


def schedule(plan, client, peer, name, value):
    ours = plan.ours((client.timer(name).schedule, 60))
    return ours, plan.peer((peer.psetex, name, 60_000, 1))


def put_and_get(plan, client, peer, name, value):
    queue = client.queue(name, bytes)
    ours = plan.ours((queue.put, value), (queue.get,))
    return ours, plan.peer((peer.rpush, name, value), (peer.lpop, name))


def put_claim_and_ack(plan, client, peer, name, value):
    queue, claimed = client.queue(name, bytes), f"{name}:claimed"

    def ours():
        queue.put(value)
        queue.claim().ack()

    async def async_ours():
        await queue.put.aio(value)
        await (await queue.claim.aio()).ack.aio()

    theirs = plan.peer((peer.rpush, name, value), (peer.lmove, name, claimed), (peer.lpop, claimed))
    return async_ours if isinstance(peer, redis.asyncio.Redis) else ours, theirs


def publish(plan, client, peer, name, value):
    ours = plan.ours((client.topic(name, bytes, RETAINED).publish, value))
    return ours, plan.peer((peer.publish, name, value))


def measure(bench, work, backend, is_async, value):
    plan, client = Plan(is_async), bench.client(bench.url(backend))
    peer = bench.enter((redis.asyncio if is_async else redis).Redis.from_url(bench.url("redis")))
    names = [f"{work.__name__}{is_async}{len(value)}.{n}" for n in range(TASKS if is_async else 1)]
    ours, theirs = zip(*(work(plan, client, peer, name, value) for name in names), strict=True)
    target = (3 if is_async else 1) if backend == "redis" else None
    result = bench.compare(list(ours), {"redis-py": list(theirs)}, target=target, unit="ops/s")
    for name in names:
        client.topic(name).delete()
    return result


WORK = [
    ("add", add, "atomic int: add (INCRBY)", ["small"]),
    ("value", set_and_get, "atomic: set, get (SET, GET)", SIZES),
    ("latch", count_down, "latch: count down (DECR)", ["small"]),
    ("timer", schedule, "timer: schedule (PSETEX)", ["small"]),
    ("queue", put_and_get, "queue: put, get (RPUSH, LPOP)", SIZES),
    ("claim", put_claim_and_ack, "queue: put, claim, ack (RPUSH, LMOVE, LPOP)", SIZES),
    ("topic", publish, "topic: publish (PUBLISH)", SIZES),
]

for (backend, title), (label, work, text, sizes) in itertools.product(
    [("redis", "Redis"), ("server", "server, in memory")], WORK
):
    for size, is_async in itertools.product(sizes, (False, True)):
        is_large = size != "small"
        labels = [label, "large" * is_large, "tasks" * is_async, "server" * (backend == "server")]
        words = [text, size * is_large, f"{TASKS} tasks" if is_async else "one thread"]

        @row(".".join(filter(None, labels)), title, ", ".join(filter(None, words)))
        def _(bench, choice=(work, backend, is_async, SIZES[size])):
            return measure(bench, *choice)
