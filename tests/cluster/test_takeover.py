"""Leaders die and leave, and clients notice nothing."""

import socket

import pytest

import latchwork as lw
from latchwork.protocol.commands import Release
from latchwork.protocol.frames import TRY_AGAIN
from latchwork.protocol.replies import DONE, WAIT
from tests.cluster import trials
from tests.cluster.load import Load
from tests.support.servers import LatchworkServer, eventually
from tests.support.wire import Wire


def test_load_causes_no_takeover_and_killing_leaders_breaks_no_guarantee(cluster):
    trials.soak(cluster, seconds=1, io_timeout=30)
    trials.kills(cluster, count=3, tasks=8, io_timeout=30)


def test_all_state_survives_and_a_standbys_address_is_enough(cluster, connect):
    leader, standby = cluster.leader(), cluster.standby()
    with Wire(standby.port) as wire:
        assert wire.greeting.failure.cause == TRY_AGAIN
        assert wire.greeting.cluster.leader == f"127.0.0.1:{leader.port}"
    eventually(lambda: leader.nodes_named().count(":") == 3)
    client = connect(standby.url, io_timeout=30)
    hold, limit = client.lock("a").acquire(), client.rate_limit("api", "2/hour")
    limit.acquire()
    jobs, news = client.queue("jobs", int), client.topic("news", int)
    jobs.put_many([1, 2, 3])
    with news.subscribe() as subscription:
        news.publish(1)
        news.publish(2)
        assert (subscription.get(), jobs.get()) == (1, 1)
        with Wire(leader.port) as wire:
            holder, *waiters = [wire.acquire("k", max_waiters=9) for _ in range(4)]
            waiters.reverse()
            tokens = [wire.call_all([holder, *waiters])[0].number]
        standby.kill()
        leader.kill()

        successor = cluster.leader()
        eventually(successor.nodes_named)
        with Wire(successor.port) as wire:
            for waiter in waiters:
                assert wire.call(waiter).status == WAIT
                assert wire.call(Release("k", holder.id)).status == DONE
                tokens.append(wire.call(holder := waiter).number)
        assert tokens == sorted(set(tokens))
        news.publish(3)
        assert [subscription.get(), subscription.get()] == jobs.drain(9) == [2, 3]
    assert [bool(limit.try_acquire()) for _ in range(2)] == [True, False]
    hold.extend(60)
    hold.release()


def test_every_node_can_be_restarted_and_replaced_under_load(cluster):
    originals = list(cluster.nodes)
    with Load(cluster.leader().url, io_timeout=30) as load:
        for node in originals:
            node.stop()
            assert node.process.returncode == 0
            node.start()
            load.progress()
        newcomer = cluster.new_node().start()
        eventually(lambda: f":{newcomer.port}" in cluster.leader().nodes_named())
        load.progress()
        for node in originals:
            node.stop()
            load.progress()
    assert cluster.leader() is newcomer
    newcomer.stop()
    assert cluster.record("head")["address"] == "", "it did not resign"
    assert cluster.etcd.keys(cluster.prefix + b"nodes/") == []


def test_clients_are_sent_to_the_advertised_address(no_nodes, connect):
    _, proxy = no_nodes.start_node_behind_a_proxy()
    standby = no_nodes.new_node().start()
    with Wire(standby.port) as wire:
        assert wire.greeting.cluster.leader == f"127.0.0.1:{proxy.port}"
    with connect(standby.url).lock("a"):
        assert proxy.connections > 0


def test_an_address_that_has_passed_to_another_server_is_not_used(no_nodes, connect, tmp_path):
    first, second = no_nodes.new_node().start(), no_nodes.new_node().start()
    lock = connect(second.url, io_timeout=2).lock("a")
    lock.acquire()
    second.kill()
    first.kill()
    stranger = LatchworkServer(tmp_path / "stranger", "--in-memory")
    stranger.port = first.port
    with stranger, pytest.raises(lw.Unavailable, match="another service"):
        lock.try_acquire()


def test_a_silent_address_does_not_hold_up_the_others(server_url, connect):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = server_url.replace("//", f"//127.0.0.1:{silent.getsockname()[1]},")
        assert not connect(url, io_timeout=30).lock("a").locked()
