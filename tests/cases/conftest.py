"""A proxy in front of each kind of backend, which its client cannot get round."""

import contextlib

import pytest
import redis

from tests.support.clusters import Cluster
from tests.support.proxy import Proxy
from tests.support.redis_fleets import ReplicatedRedis, SentinelServer, ask
from tests.support.servers import eventually


@pytest.fixture(scope="session")
def watched_redis(tmp_path_factory):
    """A primary with a replica, and a sentinel that has yet to be told where to find it."""
    directory = tmp_path_factory.mktemp("watched")
    with (
        ReplicatedRedis(directory) as fleet,
        SentinelServer(directory / "sentinel", []) as sentinel,
    ):
        yield fleet, sentinel


@pytest.fixture(scope="session")
def node_behind_a_proxy(tmp_path_factory, shared_etcd):
    with Cluster(tmp_path_factory.mktemp("proxied"), etcd=shared_etcd, size=0) as cluster:
        yield cluster.start_node_behind_a_proxy()


@contextlib.contextmanager
def _before_one_server(request, backend, namespace):
    with Proxy(url := request.getfixturevalue(f"{backend}_url")) as proxy:
        yield url, proxy


@contextlib.contextmanager
def _before_a_node(request, backend, namespace):
    node, proxy = request.getfixturevalue("node_behind_a_proxy")
    proxy.accepted = proxy.dropped_replies = 0
    yield node.url, proxy


@contextlib.contextmanager
def _before_a_sentinels_primary(request, backend, namespace):
    fleet, sentinel = request.getfixturevalue("watched_redis")
    with Proxy(fleet.url) as proxy:
        ask(sentinel, "SENTINEL", "MONITOR", "main", "127.0.0.1", proxy.port, 2)
        try:
            eventually(lambda: proxy.connections == 2, "the sentinel's own connections")
            proxy.url, proxy.accepted = f"redis+sentinel://127.0.0.1:{sentinel.port}/main", 0
            yield fleet.url, proxy
        finally:
            ask(sentinel, "SENTINEL", "REMOVE", "main")


@contextlib.contextmanager
def _before_a_redis_cluster(request, backend, namespace):
    """The namespace must be in braces, which put all its keys on one node."""
    url = request.getfixturevalue("redis_cluster_url")
    host, port = url.rpartition(",")[2].split(":")
    with redis.RedisCluster(host, int(port)) as direct:
        owner = host, direct.get_node_from_key(namespace).port
    with Proxy(f"redis://{host}:{owner[1]}") as proxy:
        detour = host, proxy.port
        with redis.RedisCluster(
            *detour, address_remap=lambda a: detour if a == owner else a
        ) as one:
            proxy.url, proxy.accepted = one, 0
            yield url, proxy


_DETOURS = {
    "cluster": _before_a_node,
    "sentinel": _before_a_sentinels_primary,
    "redis_cluster": _before_a_redis_cluster,
}


@pytest.fixture
def detour(request, namespace):
    """Gives a backend's direct URL, and a proxy whose `url` a client can take instead."""
    with contextlib.ExitStack() as stack:
        yield lambda backend: stack.enter_context(
            _DETOURS.get(backend, _before_one_server)(request, backend, namespace)
        )
