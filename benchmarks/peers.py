"""Other libraries' locks and rate limiters, each set up as its own docs advise.

A peer is a function of a name. It gives a lock, or a call that is true if it was allowed.
"""

import asyncio
import datetime
import functools
import threading

import fasteners
import filelock
import limits
import limits.aio.storage
import limits.aio.strategies
import portalocker
import pyrate_limiter as pyrate
import redis
import redis.asyncio
import redis_lock
import sherlock
import throttled
import throttled.asyncio

from benchmarks.backends import BACKENDS

LEASE_SECONDS = 30  # Our default. Without one, a peer's lock would outlive a crash for ever.
POLL_SECONDS = 0.01  # Their defaults, of up to 0.25 s, would leave a lock idle for a whole round.


def redis_url(bench, backend):
    """Of the Redis that is the nearest match for our backend."""
    return bench.server(BACKENDS[backend].redis).url


def redis_client(bench, backend, is_async, **options):
    module = redis.asyncio if is_async else redis
    return bench.enter(module.Redis.from_url(redis_url(bench, backend), **options))


def redis_for_values(bench, backend, is_async):
    """`local://` syncs users' values to its disk, though not its holds."""
    return redis_client(bench, "durable" if backend == "local" else backend, is_async)


def redis_py_lock(client, is_async):
    """Its title, and the peer."""
    make = functools.partial(client.lock, timeout=LEASE_SECONDS, sleep=POLL_SECONDS)
    return "redis.asyncio Lock" if is_async else "redis-py Lock", make


def waking_lock(url):
    """python-redis-lock. Its renewal is off, as by default, since that starts a thread a hold."""
    client = redis.Redis.from_url(url, socket_timeout=None)  # It waits in BLPOP.
    return functools.partial(redis_lock.Lock, client, expire=LEASE_SECONDS)


def locks(bench, backend, is_async, *, is_contended=False):
    if backend == "memory":
        kind = asyncio.Lock if is_async else threading.Lock
        return {"asyncio.Lock" if is_async else "threading.Lock": functools.cache(lambda _: kind())}
    if backend == "local":
        return _file_locks(bench.directory(), is_async, is_contended)
    client = redis_client(bench, backend, is_async)
    found = dict([redis_py_lock(client, is_async)])
    if is_contended:
        found["python-redis-lock"] = waking_lock(redis_url(bench, backend))
    elif not is_async:
        found["sherlock"] = functools.partial(
            sherlock.RedisLock, client=client, expire=LEASE_SECONDS
        )
    return found


def _file_locks(directory, is_async, is_contended):
    def in_a_file(kind, **options):
        return lambda name: kind(f"{directory}/{name}.lock", **options)

    if is_async:
        return {
            "filelock": in_a_file(filelock.AsyncFileLock),
            "filelock, no executor": in_a_file(filelock.AsyncFileLock, run_in_executor=False),
        }
    found = {
        "filelock": in_a_file(filelock.FileLock, poll_interval=POLL_SECONDS),
        "portalocker": in_a_file(portalocker.Lock, check_interval=POLL_SECONDS),
    }
    if not is_contended:  # It keeps processes apart, but not threads.
        found["fasteners"] = in_a_file(fasteners.InterProcessLock)
    return found


class Several:
    """A peer's multi-lock: one lock after another."""

    def __init__(self, make, names):
        self._locks = [make(name) for name in names]

    def __enter__(self):
        for lock in self._locks:
            lock.acquire()

    def __exit__(self, *_):
        for lock in self._locks:
            lock.release()

    async def __aenter__(self):
        for lock in self._locks:
            await lock.acquire()

    async def __aexit__(self, *_):
        for lock in self._locks:
            await lock.release()


def limiters(bench, backend, is_async, algorithm, rates):
    """`rates` are pairs of an amount and its seconds. On `memory://` these are in memory too."""
    url = None if backend == "memory" else redis_url(bench, backend)
    client = url and redis_client(bench, backend, is_async)
    single = _throttled(bench, url, is_async, algorithm)
    if algorithm == "window":
        single |= _limits(url, client, is_async)
    found = {name: _stacked(make, rates, is_async) for name, make in single.items()}
    return found | _pyrate(bench, client, is_async, algorithm, rates)


def _stacked(make, rates, is_async):
    """These peers take one rate at a time, so their users check one after another."""
    if len(rates) == 1:
        return make(*rates[0])
    each = [make(*rate) for rate in rates]

    def limiter(name):
        calls = [one(f"{name}:{number}") for number, one in enumerate(each)]

        async def async_call():
            return all([await call() for call in calls])

        return async_call if is_async else lambda: all(call() for call in calls)

    return limiter


def _limits(url, client, is_async):
    if not url:
        stores = {"": limits.storage.storage_from_string("async+" * is_async + "memory://")}
    elif is_async:
        on_redis = functools.partial(limits.aio.storage.RedisStorage, f"async+{url}")
        stores = {
            ", coredis": on_redis(implementation="coredis"),
            ", redis-py": on_redis(
                implementation="redispy", connection_pool=client.connection_pool
            ),
        }
    else:
        stores = {"": limits.storage.RedisStorage(url, connection_pool=client.connection_pool)}

    def make(hit, amount, seconds):
        rate = limits.RateLimitItemPerSecond(amount, seconds)
        return lambda name: functools.partial(hit, rate, name)

    module = limits.aio.strategies if is_async else limits.strategies
    strategies = {
        "moving window": module.MovingWindowRateLimiter,
        "sliding window counter": module.SlidingWindowCounterRateLimiter,
    }
    return {
        f"limits {title}{driver}": functools.partial(make, strategy(store).hit)
        for title, strategy in strategies.items()
        for driver, store in stores.items()
    }


def _throttled(bench, url, is_async, algorithm):
    module = throttled.asyncio if is_async else throttled
    if url:  # A pool that it reused would belong to an earlier row's event loop.
        store = module.RedisStore(server=url, options={"REUSE_CONNECTION": False})
        client = store._backend.get_client()  # It has no public way to disconnect.
        bench.enter(type(client).from_pool(client.connection_pool))
    else:
        store = module.MemoryStore()

    def make(using, amount, seconds):
        quota = module.per_duration(datetime.timedelta(seconds=seconds), amount)
        limit = module.Throttled(using=using, quota=quota, store=store).limit

        async def async_call(name):
            return not (await limit(name)).limited

        if is_async:
            return lambda name: functools.partial(async_call, name)
        return lambda name: lambda: not limit(name).limited

    kinds = {"window": ["sliding_window"], "bucket": ["token_bucket", "gcra"]}[algorithm]
    return {f"throttled-py {k.replace('_', ' ')}": functools.partial(make, k) for k in kinds}


def _pyrate(bench, client, is_async, algorithm, rates):
    rates = [pyrate.Rate(amount, 1000 * seconds) for amount, seconds in rates]
    if client and algorithm == "window":
        first = pyrate.RedisBucket.init(rates, client, "")  # It loads the script.
        script = (bench.run(first) if is_async else first).script_hash

    def bucket(key):
        if algorithm == "bucket":
            return pyrate.StateBucket(rates, store=client and pyrate.RedisStateStore(client, key))
        if client:
            return pyrate.RedisBucket(rates, client, key, script)
        return pyrate.InMemoryBucket(rates)

    def make(name):
        # It needs a limiter for each name. Their cleaning threads would run in others' rounds.
        buckets = pyrate.SingleBucketFactory(bucket(f"{title}:{name}"), schedule_leak=False)
        limiter = pyrate.Limiter(buckets)
        call = limiter.try_acquire_async if is_async else limiter.try_acquire
        return functools.partial(call, blocking=False)

    title = f"pyrate-limiter {'GCRA' if algorithm == 'bucket' else 'sliding window log'}"
    return {title: make}
