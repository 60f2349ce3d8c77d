"""Rows 1 and 3 under Sentinel and on a cluster, beside redis-py on the same servers.

We wait for replicas and redis-py does not, so Sentinel is also measured without that.
"""

import redis
import redis.asyncio

from benchmarks.catalog import row
from benchmarks.rows.guards import LEASE_SECONDS
from benchmarks.work import TASKS, async_cycles, cycle
from tests.support.redis_fleets import RedisCluster, RedisSentinel


class _Sentinel(RedisSentinel):
    def __init__(self, directory):
        super().__init__(directory, replicas=1)

    def peer(self, bench, module):
        manager = module.Sentinel(self.addresses)
        for sentinel in manager.sentinels:
            bench.enter(sentinel)
        return bench.enter(manager.master_for(self.SERVICE))


class _Cluster(RedisCluster):
    def peer(self, bench, module):
        return bench.enter(module.RedisCluster("127.0.0.1", self.primaries[0].port))


def _add_rows(label, backend, kind, options=""):
    @row(f"1-{label}", backend, "lock, one thread")
    def on_one_thread(bench):
        fleet = bench.server(kind)
        peer = fleet.peer(bench, redis)
        return bench.compare(
            cycle(bench.client(fleet.url + options).lock("thread")),
            {"redis-py Lock": cycle(peer.lock("thread", timeout=LEASE_SECONDS))},
        )

    @row(f"3-{label}", backend, f"lock, {TASKS} tasks")
    def in_tasks(bench):
        fleet = bench.server(kind)
        peer = fleet.peer(bench, redis.asyncio)
        return bench.compare(
            async_cycles(bench.client(fleet.url + options).lock),
            {"redis.asyncio Lock": async_cycles(lambda key: peer.lock(key, timeout=LEASE_SECONDS))},
        )


_add_rows("sentinel", "Sentinel, one replica", _Sentinel)
_add_rows("sentinel-0", "Sentinel, replicas=0", _Sentinel, "?replicas=0")
_add_rows("redis-cluster", "Redis Cluster, no replicas", _Cluster)
