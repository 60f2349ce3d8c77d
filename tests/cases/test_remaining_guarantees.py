"""The cells of docs/guarantees.md that no other test backs in the default run."""

import pytest

from tests.support.redis_fleets import ReplicatedRedis
from tests.support.servers import LatchworkServer


@pytest.fixture
def namespace(namespace):
    return f"{{{namespace}}}"


@pytest.fixture
def replicas_url(tmp_path):
    with ReplicatedRedis(tmp_path) as fleet:
        yield fleet.url


@pytest.fixture(params=["memory_server", "cluster", "replicas", "redis_cluster"])
def network(request, detour, connect):
    """A client behind a proxy, that proxy, and a client beside it."""
    direct, proxy = detour(request.param)
    with connect(proxy.url) as client, connect(direct) as other:
        yield client, proxy, other


def test_a_holder_that_is_cut_off_knows_first(network):
    client, proxy, other = network
    hold = client.lock("a", lease=0.5).acquire()
    with proxy.black_hole(), other.lock("a") as successor:
        assert hold.lost
        assert successor.token > hold.token


def test_a_write_whose_reply_is_lost_is_applied_once(network):
    client, proxy, other = network
    client.atomic_int("n").add(1)
    proxy.drop_reply()
    assert client.atomic_int("n").add(1) == other.atomic_int("n").get() == 2
    assert proxy.dropped_replies == 1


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
