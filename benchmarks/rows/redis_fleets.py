"""Rows 1 and 3 under Sentinel and on a cluster, beside redis-py on the same servers.

We wait for replicas and redis-py does not, so Sentinel is also measured without that.
"""

from types import SimpleNamespace

import redis
import redis.asyncio

from benchmarks.catalog import row
from benchmarks.matches import TASKS, THREAD
from benchmarks.peers import redis_py_lock
from benchmarks.work import block
from tests.support.redis_fleets import RedisCluster, RedisSentinel
from tests.support.servers import STOCK


class _Sentinel(RedisSentinel):
    def __init__(self, directory):
        super().__init__(directory, *STOCK, replicas=1)

    def peer(self, bench, module):
        manager = module.Sentinel(self.addresses)
        for sentinel in manager.sentinels:
            bench.enter(sentinel)
        return bench.enter(manager.master_for(self.SERVICE))


class _Cluster(RedisCluster):
    def __init__(self, directory):
        super().__init__(directory, *STOCK)

    def peer(self, bench, module):
        return bench.enter(module.RedisCluster("127.0.0.1", self.primaries[0].port))


def measure(bench, kind, options, callers):
    fleet = bench.shared(kind)
    client = bench.client(SimpleNamespace(url=fleet.url + options))
    module = redis.asyncio if callers.is_async else redis
    peer, make = redis_py_lock(fleet.peer(bench, module), callers.is_async)
    return bench.compare(callers.steps(block, client.lock), {peer: callers.steps(block, make)})


for label, backend, kind, options in [
    ("sentinel", "Sentinel, one replica", _Sentinel, ""),
    ("sentinel-0", "Sentinel, replicas=0", _Sentinel, "?replicas=0"),
    ("redis-cluster", "Redis Cluster, no replicas", _Cluster, ""),
]:
    for number, callers in [(1, THREAD), (3, TASKS)]:
        row(f"{number}-{label}", backend, f"lock, {callers.title}", kind, options, callers)(measure)
