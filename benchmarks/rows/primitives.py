"""Atomics, latches, timers, queues and topics, beside the plain Redis commands for the same job.

The peers do less: none of them is applied only once when a reply is lost.
"""

import functools
import itertools
import os

from benchmarks.catalog import dotted, row
from benchmarks.matches import TASKS, THREAD
from benchmarks.peers import redis_for_values

BACKENDS = ("redis", "server")
SIZES = {
    "": ("32 bytes", b"a typical job: 32 bytes of text."),
    "1kb": ("1 KB", os.urandom(1000)),
    "large": ("100 KB", os.urandom(100_000)),
    "1mb": ("1 MB", os.urandom(1_000_000)),
}
RETAINED = 64  # Or 64 topics of large messages would need gigabytes.


class Plan:
    """The calls that make one operation, run by either driver."""

    def __init__(self, is_async):
        self.is_async = is_async

    def ours(self, *calls):
        """Each call is a method and its arguments."""
        return self.peer(*((call.aio if self.is_async else call, *args) for call, *args in calls))

    def peer(self, *calls):
        bound = [functools.partial(*call) for call in calls]

        def step():
            for call in bound:
                call()

        async def async_step():
            for call in bound:
                await call()

        return async_step if self.is_async else step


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
    return async_ours if plan.is_async else ours, theirs


def publish(plan, client, peer, name, value):
    ours = plan.ours((client.topic(name, bytes, RETAINED).publish, value))
    return ours, plan.peer((peer.publish, name, value))


def beside(backend, peers_on_redis):
    """A round trip to Redis is no measure for a call that stays in its process."""
    return {} if backend == "memory" else peers_on_redis


def measure(bench, backend, work, callers, value, target=None):
    plan, client = Plan(callers.is_async), bench.client(backend)
    peer = redis_for_values(bench, backend, callers.is_async)
    names = callers.names(f"{client.settings.namespace}.")
    ours, theirs = zip(*(work(plan, client, peer, name, value) for name in names), strict=True)
    others = beside(backend, {"redis-py": theirs})
    result = bench.compare(ours, others, target=target, unit="ops/s")
    for name in names:
        client.topic(name).delete()
    return result


WORK = {
    "add": (add, "atomic int: add (INCRBY)"),
    "value": (set_and_get, "atomic: set, get (SET, GET)"),
    "latch": (count_down, "latch: count down (DECR)"),
    "timer": (schedule, "timer: schedule (PSETEX)"),
    "queue": (put_and_get, "queue: put, get (RPUSH, LPOP)"),
    "claim": (put_claim_and_ack, "queue: put, claim, ack (RPUSH, LMOVE, LPOP)"),
    "topic": (publish, "topic: publish (PUBLISH)"),
}


def case(backend, kind, callers, size=""):
    """The arguments for a `row` of `measure`."""
    (work, text), (amount, value) = WORK[kind], SIZES[size]
    text = ", ".join([text, *([amount] if size else []), callers.title])
    return dotted(kind, size, callers.label, backend), backend, text, backend, work, callers, value


for backend, kind in itertools.product(BACKENDS, WORK):
    sizes = ("", "large") if kind in ("value", "queue", "claim", "topic") else ("",)
    for size, (callers, target) in itertools.product(sizes, [(THREAD, 1), (TASKS, 3)]):
        row(*case(backend, kind, callers, size), target if backend == "redis" else None)(measure)
