"""The cells of docs/guarantees.md that no other test backs."""

import contextlib

import pytest
import redis

from latchwork.backends.redis.urls import read_url
from tests.support.clusters import Cluster
from tests.support.proxy import Proxy
from tests.support.redis_fleets import ReplicatedRedis
from tests.support.servers import LatchworkServer, free_port

# Each of these gives the proxies, what a client behind them connects to, and the direct URL.


def one_server(stack, url):
    proxy = stack.enter_context(Proxy(url))
    return [proxy], proxy.url, url


def redis_cluster(stack, url):
    places = read_url(url).addresses
    proxies = [stack.enter_context(Proxy(f"redis://{host}:{port}")) for host, port in places]
    detours = dict(zip(places, (read_url(p.url).addresses[0] for p in proxies), strict=True))
    theirs = redis.RedisCluster(*detours[places[0]], address_remap=lambda a: detours.get(a, a))
    return proxies, stack.enter_context(theirs), url


def etcd_cluster(stack, cluster):
    node = cluster.new_node()
    node.port = free_port()
    [proxy], behind, _ = one_server(stack, node.url)
    node.options += ["--advertise", behind.removeprefix("latchwork://")]
    node.start()
    return [proxy], behind, node.url


@pytest.fixture(params=["memory_server", "cluster", "replicas", "redis_cluster"])
def network(request, tmp_path, connect):
    """A client whose every connection goes through a proxy, the proxies, and a client beside."""
    with contextlib.ExitStack() as stack:
        if request.param == "replicas":
            found = one_server(stack, stack.enter_context(ReplicatedRedis(tmp_path)).url)
        elif request.param == "cluster":
            etcd = request.getfixturevalue("shared_etcd")
            found = etcd_cluster(stack, stack.enter_context(Cluster(tmp_path, etcd=etcd, size=0)))
        else:
            build = redis_cluster if request.param == "redis_cluster" else one_server
            found = build(stack, request.getfixturevalue(f"{request.param}_url"))
        proxies, source, url = found
        yield stack.enter_context(connect(source)), proxies, connect(url)


def test_a_holder_that_is_cut_off_knows_first(network):
    client, proxies, other = network
    hold = client.lock("a", lease=0.5).acquire()
    with contextlib.ExitStack() as stack:
        for proxy in proxies:
            stack.enter_context(proxy.black_hole())
        with other.lock("a") as successor:
            assert hold.lost
            assert successor.token > hold.token


def test_a_write_whose_reply_is_lost_is_applied_once(network):
    client, proxies, other = network
    client.atomic_int("n").add(1)
    for proxy in proxies:
        proxy.drop_reply()
    assert client.atomic_int("n").add(1) == other.atomic_int("n").get() == 2
    assert any(proxy.dropped_replies for proxy in proxies)


def test_a_server_in_memory_forgets_all_and_holders_hear_at_once(tmp_path, connect):
    with LatchworkServer(tmp_path, "--in-memory") as server:
        client = connect(server.url)
        hold = client.lock("a", lease="1h").acquire()
        client.atomic_int("n").set(1)
        server.kill()
        server.start()
        assert hold.wait_lost(20)
        assert client.atomic_int("n").get() == 0
        assert client.lock("a").acquire(0).token > hold.token
