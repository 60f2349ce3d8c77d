"""Takes the connection settings of a redis-py client. The client itself is never used."""

from typing import Any

import redis
import redis.asyncio

from latchwork.addresses import Address
from latchwork.backends.redis.target import LOGIN_OPTIONS, HostAndPort, Login, Target
from latchwork.errors import ConfigError


def read_client(client: Any) -> Target:
    if isinstance(client, redis.RedisCluster | redis.asyncio.RedisCluster):
        return _read_cluster(client)
    pool = getattr(client, "connection_pool", client)
    if not hasattr(pool, "connection_kwargs") or not hasattr(pool, "connection_class"):
        raise ConfigError(
            f"a {type(client).__name__} is not a connection to Redis: give a Redis, a "
            "RedisCluster, a connection pool, or what Sentinel.master_for() gives"
        )
    if not hasattr(pool, "sentinel_manager"):
        return Target("single", [_address(pool)], _login(pool))
    manager = pool.sentinel_manager
    pools = [sentinel.connection_pool for sentinel in manager.sentinels]
    if not pools:
        raise ConfigError("the Sentinel client has no sentinels")
    forced_host = getattr(manager, "_force_master_ip", None)

    def remap(address: HostAndPort) -> HostAndPort:
        return forced_host or address[0], address[1]

    addresses = [_address(other) for other in pools]
    return Target(
        "sentinel", addresses, _login(pool), pool.service_name, (_login(pools[0]),), remap
    )


def _read_cluster(client: Any) -> Target:
    manager = client.nodes_manager
    nodes = [*manager.startup_nodes.values(), *manager.nodes_cache.values()]
    addresses: list[Address] = list(dict.fromkeys((node.host, int(node.port)) for node in nodes))
    remap = manager.address_remap or Target.remap
    return Target("cluster", addresses, _login(manager), remap=remap)


def _address(pool: Any) -> Address:
    given = pool.connection_kwargs
    if given.get("path"):
        return str(given["path"])
    return given.get("host", "localhost"), int(given.get("port", 6379))


def _login(source: Any) -> Login:
    given = source.connection_kwargs
    kind = given.get("connection_class") or getattr(source, "connection_class", redis.Connection)
    is_tls = issubclass(kind, redis.SSLConnection | redis.asyncio.SSLConnection)
    options = {name: given[name] for name in LOGIN_OPTIONS if given.get(name) is not None}
    return Login(options, is_tls or bool(given.get("ssl")))
