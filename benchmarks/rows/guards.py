"""Locks and rate limits that nobody contends for."""

import filelock
import limits
import limits.aio.storage
import limits.aio.strategies
import redis
import redis.asyncio

from benchmarks.catalog import row
from benchmarks.work import TASKS, async_cycles, cycle

LEASE_SECONDS = 30  # Our default. Without one, a peer's lock would outlive a crash for ever.
NEVER_REACHED = "1000000/second"


def lock_on_one_thread(bench, backend, target):
    peer = bench.enter(redis.Redis.from_url(bench.url("redis")))
    return bench.compare(
        cycle(bench.client(bench.url(backend)).lock("thread")),
        {"redis-py Lock": cycle(peer.lock("thread", timeout=LEASE_SECONDS))},
        target=target,
    )


def lock_in_tasks(bench, backend, tasks, target, peer_backend="redis"):
    peer = bench.enter(redis.asyncio.Redis.from_url(bench.url(peer_backend)))
    name = "redis.asyncio Lock" + ("" if peer_backend == "redis" else ", appendfsync always")
    return bench.compare(
        async_cycles(bench.client(bench.url(backend)).lock, tasks),
        {name: async_cycles(lambda key: peer.lock(key, timeout=LEASE_SECONDS), tasks)},
        target=target,
    )


def check(call, *args):
    def step():
        if not call(*args):
            raise AssertionError("a check was refused, so the row measures something else")

    return step


def async_check(call, *args):
    async def step():
        if not await call(*args):
            raise AssertionError("a check was refused, so the row measures something else")

    return step


@row(1, "Redis", "lock, one thread")
def redis_lock_thread(bench):
    return lock_on_one_thread(bench, "redis", target=2)


@row(2, "Redis", "lock, one task")
def redis_lock_task(bench):
    return lock_in_tasks(bench, "redis", 1, target=2)


@row(3, "Redis", f"lock, {TASKS} tasks")
def redis_lock_tasks(bench):
    return lock_in_tasks(bench, "redis", TASKS, target=5)


@row(4, "Redis", "rate limit, one thread")
def redis_rate_thread(bench):
    url = bench.url("redis")
    peer = limits.strategies.MovingWindowRateLimiter(limits.storage.RedisStorage(url))
    return bench.compare(
        check(bench.client(url).rate_limit("thread", NEVER_REACHED).try_acquire),
        {"limits moving window": check(peer.hit, limits.parse(NEVER_REACHED), "thread")},
        target=2,
        unit="checks/s",
    )


@row(5, "Redis", f"rate limit, {TASKS} tasks")
def redis_rate_tasks(bench):
    url, rate = bench.url("redis"), limits.parse(NEVER_REACHED)
    client, names = bench.client(url), [f"task{number}" for number in range(TASKS)]
    pool = redis.asyncio.ConnectionPool.from_url(url)
    bench.enter(redis.asyncio.Redis.from_pool(pool))
    peers = {}
    for driver, options in {"coredis": {}, "redispy": {"connection_pool": pool}}.items():
        storage = limits.aio.storage.RedisStorage(f"async+{url}", implementation=driver, **options)
        hit = limits.aio.strategies.MovingWindowRateLimiter(storage).hit
        peers[f"limits.aio moving window, {driver}"] = [
            async_check(hit, rate, driver, name) for name in names
        ]
    ours = [async_check(client.rate_limit(name, NEVER_REACHED).try_acquire.aio) for name in names]
    return bench.compare(ours, peers, target=5, unit="checks/s")


@row(7, "server, in memory", "lock, one thread")
def server_lock_thread(bench):
    return lock_on_one_thread(bench, "server", target=1.3)


@row(8, "server, in memory", f"lock, {TASKS} tasks")
def server_lock_tasks(bench):
    return lock_in_tasks(bench, "server", TASKS, target=5)


@row(9, "server, durable", f"lock, {TASKS} tasks")
def durable_lock_tasks(bench):
    return lock_in_tasks(bench, "durable server", TASKS, target=4, peer_backend="durable redis")


@row(10, "local://", "lock, one thread")
def local_lock_thread(bench):
    return bench.compare(
        cycle(bench.client(bench.url("local")).lock("thread")),
        {"filelock": cycle(filelock.FileLock(bench.directory() / "thread.lock"))},
        target=1,
    )
