"""Locks and rate limits that nobody contends for."""

import dataclasses

from benchmarks.catalog import dotted, row
from benchmarks.matches import TASK, TASKS, THREAD, case, match
from benchmarks.peers import redis_client, redis_py_lock
from benchmarks.work import block

for number, backend, kind, callers, target in [
    (1, "redis", "lock", THREAD, 2),
    (2, "redis", "lock", TASK, 2),
    (3, "redis", "lock", TASKS, 5),
    (4, "redis", "rate", THREAD, 2),
    (5, "redis", "rate", TASKS, 5),
    (7, "server", "lock", THREAD, 1.3),
    (8, "server", "lock", TASKS, 5),
    (9, "durable", "lock", TASKS, 4),
]:
    row(number, *case(backend, kind, callers)[1:], target=target)(match)


@row(10, "local", "lock, one thread")
def local_lock(bench):
    """The target is for filelock. Bare calls of the kernel are faster, and get a line too."""
    fastest = match(bench, "local", "lock", THREAD)
    theirs = {fastest.peer: fastest.theirs, **fastest.other_peers}["filelock"]
    changes = {"peer": "filelock", "theirs": theirs, "target": 1, "other_peers": {}}
    return [dataclasses.replace(fastest, **changes), fastest]


def unpooled_lock(bench, callers):
    """redis-py is faster without its pool, though its docs then allow only one thread."""
    client = redis_client(bench, "redis", callers.is_async, single_connection_client=True)
    peer, make = redis_py_lock(client, callers.is_async)
    theirs = {f"{peer}, single_connection_client": callers.steps(block, make)}
    return bench.compare(callers.steps(block, bench.client("redis").lock), theirs)


for callers in (THREAD, TASK):
    label = dotted("lock.unpooled", callers.label)
    row(label, "redis", f"lock, {callers.title}", callers)(unpooled_lock)
