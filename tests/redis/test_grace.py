"""After a start or a promotion, former holders are told before anybody else is granted."""

import functools
import time

import pytest

import latchwork as lw
from latchwork.backends.redis import grace
from tests.support.redis_fleets import RedisCluster, RedisSentinel, ReplicatedRedis, ask, info
from tests.support.servers import STOCK, RedisServer, eventually
from tests.support.wait_queues import queue_up

JUST_STARTED = "just started or been promoted"


def restart(server):
    server.kill()
    server.start()


def forget(replica, key):
    """As if the grant had not reached it."""
    ask(replica, "CONFIG", "SET", "replica-read-only", "no")
    assert ask(replica, "DEL", key)


@pytest.mark.parametrize("has_info", [True, False])
async def test_a_new_holder_is_told_of_a_restart_first(do, tmp_path, connect, has_info):
    blind = [] if has_info else ["--rename-command", "INFO", ""]
    with RedisServer(tmp_path, *STOCK, *blind) as server:
        hold = await do(connect(server.url).lock("a", lease="1h").acquire)
        restart(server)
        assert await do(connect(server.url, io_timeout=20).lock("a").try_acquire)
        assert hold.lost


async def test_only_grants_wait_and_none_is_called_busy(do, server, connect, monkeypatch):
    monkeypatch.setattr(grace, "GRACE_SECONDS", 60)
    restart(server)
    client = connect(server.url)
    assert await do(client.rate_limit("a", "5/day").try_acquire)
    assert await do(client.atomic_int("n").add, 1) == 1
    hasty = connect(server.url, io_timeout=0.5)
    await do(hasty.lock("a").locked)
    with pytest.raises(lw.Unavailable, match=JUST_STARTED):
        await do(hasty.lock("a").wait_released)
    connections = info(server, "stats")["total_connections_received"]
    for guard in (hasty.lock("a"), hasty.semaphore("a", 2)):
        with pytest.raises(lw.Unavailable, match=JUST_STARTED) as caught:
            await do(guard.try_acquire)
        assert not isinstance(caught.value, lw.OutcomeUnknown)
    assert int(info(server, "stats")["total_connections_received"]) <= int(connections) + 2


def test_the_grace_is_counted_from_the_first_client_and_only_once(tmp_path, connect):
    with ReplicatedRedis(tmp_path) as fleet:
        [replica] = fleet.replicas
        ask(replica, "REPLICAOF", "NO", "ONE")
        promoted_at = time.monotonic()

        def is_granted_to_a_new_client():
            try:
                return connect(replica.url, io_timeout=0.3).lock("a").try_acquire()
            except lw.Unavailable:
                return False

        eventually(is_granted_to_a_new_client)
        assert time.monotonic() - promoted_at >= grace.GRACE_SECONDS


def test_a_server_that_has_long_been_up_has_no_grace(server, connect, monkeypatch):
    monkeypatch.setattr(grace, "GRACE_SECONDS", 0.5)
    ask(server, "SCRIPT", "FLUSH")
    eventually(lambda: int(info(server, "server")["uptime_in_seconds"]) >= 2)
    assert connect(server.url).lock("a").try_acquire()
    assert "errorstat_BARRED" not in info(server, "errorstats")


async def test_waiters_keep_their_order_through_a_grace(do, tmp_path, connect, monkeypatch):
    monkeypatch.setattr(grace, "GRACE_SECONDS", 3.5)  # Longer than a waiter's lease.
    with RedisServer(tmp_path, "--appendonly", "yes") as server:
        fields_of = functools.partial(ask, server, "HKEYS")
        lock = connect(server.url, io_timeout=20).lock("a")
        hold = await do(lock.acquire)
        await queue_up(do, lock, do(connect(server.url).lock("a").acquire))
        waiters = [field for field in fields_of(hold.key) if field.startswith("seat:")]
        restart(server)
        await do.sleep(3.2)
        await do(lock.locked)  # This drops a waiter that has lapsed.
        assert waiters[0] in fields_of(hold.key)
        await do(hold.release)
        await do.until(lambda: waiters[0] not in fields_of(hold.key))


def test_a_holder_is_told_first_of_a_failover_under_sentinel(tmp_path, connect):
    """The former primary lives on, and the holder's sentinel never gets to end the failover."""
    with RedisSentinel(tmp_path) as fleet:
        leader = fleet.sentinels[-1]
        ask(leader, "SENTINEL", "SET", fleet.SERVICE, "failover-timeout", 600_000)
        url = f"redis+sentinel://127.0.0.1:{leader.port}/{fleet.SERVICE}"
        hold = connect(url).lock("a", lease="1h").acquire()
        eventually(lambda: ask(fleet.primary, "PUBSUB", "CHANNELS", "latchwork*"), "a listener")
        for replica in fleet.replicas:
            forget(replica, hold.key)
            ask(replica, "ACL", "SETUSER", "default", "-psync", "-sync")
        fleet.order_failover()
        eventually(lambda: "reconf-slaves" in leader.log.read_text(), "the promotion")
        assert connect(url, replicas=0, io_timeout=20).lock("a").try_acquire()
        assert hold.lost


def test_a_holder_is_told_first_of_a_failover_in_a_cluster(tmp_path, connect):
    with RedisCluster(tmp_path, "--cluster-node-timeout", 3000, replicas=1) as fleet:
        hold = connect(fleet.url).lock("a", lease="1h").acquire()
        slot = fleet.slot(hold.key)
        primary = fleet.owner(slot)
        replica = fleet.replicas[fleet.primaries.index(primary)]
        with primary.frozen():  # So no connection breaks.
            eventually(lambda: info(replica)["role"] == "master", "a failover", 60)
            eventually(lambda: "state:ok" in ask(replica, "CLUSTER", "INFO"))
            ask(replica, "FLUSHALL")
            url = f"redis+cluster://127.0.0.1:{replica.port}"
            assert connect(url, io_timeout=20).lock("a").try_acquire()
            assert hold.lost
