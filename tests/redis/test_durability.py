"""Users' data is kept off a Redis that a restart would empty."""

import subprocess

import pytest

import latchwork as lw
from tests.support.redis_fleets import RedisCluster, RedisSentinel, ReplicatedRedis, ask
from tests.support.servers import STOCK, RedisServer, eventually, find_program

CURES = r"appendonly yes.*a replica.*data_loss=allow"


@pytest.fixture
def stock(tmp_path):
    with RedisServer(tmp_path, *STOCK) as server:
        yield server


async def test_all_that_stores_data_is_refused_and_guards_work(do, stock, connect):
    client = connect(stock.url)
    for call, *arguments in [
        (client.atomic_int("n").add, 1),
        (client.atomic_int("n").set, 1),
        (client.atomic_int("n").get,),
        (client.queue("q").put, "item"),
        (client.queue("q").claim,),
        (client.topic("t").publish, "news"),
        (client.latch("l", 2).count_down,),
        (client.timer("t").schedule, 60),
    ]:
        with pytest.raises(lw.ConfigError, match=CURES):
            await do(call, *arguments)
    assert ask(stock, "DBSIZE") == 0
    async with do.block(client.lock("a")), do.block(client.semaphore("a", 2)):
        await do(client.lock("a").condition("c").notify)
    assert await do(client.rate_limit("a", "5/day").try_acquire)
    assert await do(client.barrier("a", 1).wait) == 0
    await do((await do(client.phaser("a").register)).deregister)
    assert await do(client.election("a").leader) is None


def test_the_risk_can_be_accepted(stock, connect, monkeypatch):
    assert connect(stock.url + "?data_loss=allow").atomic_int("n").add(1) == 1
    assert connect(stock.url, data_loss="allow").atomic_int("n").add(1) == 2
    monkeypatch.setenv("LATCHWORK_DATA_LOSS", "allow")
    assert connect(stock.url).atomic_int("n").add(1) == 3


async def test_a_running_client_follows_a_change_of_the_configuration(do, stock, connect):
    client = connect(stock.url)
    with pytest.raises(lw.ConfigError):
        await do(client.queue("q").put, 1)
    ask(stock, "CONFIG", "SET", "appendonly", "yes")
    await do(client.queue("q").put, 2)
    delivery = await do(client.queue("q").claim)
    ask(stock, "CONFIG", "SET", "appendonly", "no")
    with pytest.raises(lw.ConfigError, match=CURES):
        eventually(lambda: client.atomic_int("n").add(1) < 0, "a refusal")
    assert delivery.value == 2
    await do(delivery.ack)


def test_a_backup_is_not_taken_for_a_replica(stock, connect, tmp_path):
    ask(stock, "CONFIG", "SET", "repl-diskless-sync-delay", 0)
    backup = [find_program("redis-cli"), "-p", str(stock.port), "--rdb", tmp_path / "backup"]
    subprocess.run(backup, check=True, capture_output=True, timeout=30)
    eventually(lambda: "connected_slaves:0" in ask(stock, "INFO"))
    with pytest.raises(lw.ConfigError, match=CURES):
        connect(stock.url).queue("q").put(1)
    eventually(lambda: "rdb_bgsave_in_progress:0" in ask(stock, "INFO"))
    ask(stock, "SAVE")
    stock.kill()
    stock.start()
    assert "second_repl_offset:-1" not in ask(stock, "INFO")  # It looks like a promotion.
    with pytest.raises(lw.ConfigError, match=CURES):
        connect(stock.url).queue("q").put(1)


def test_a_server_that_will_not_say_is_refused(server, connect):
    ask(server, "ACL", "SETUSER", "default", "-info")
    assert connect(server.url).atomic_int("n").add(1) == 1
    ask(server, "ACL", "SETUSER", "default", "-config")
    client = connect(server.url, eviction="allow")
    with pytest.raises(lw.ConfigError, match=rf"\+info.*{CURES}"):
        client.atomic_int("n").add(1)
    assert client.lock("a").acquire()


@pytest.mark.parametrize("survivor", ["primary", "replica"])
def test_a_pair_that_has_lost_a_machine_serves_new_clients(tmp_path, connect, survivor):
    with ReplicatedRedis(tmp_path, *STOCK) as fleet:
        assert connect(fleet.url).atomic_int("n").add(1) == 1
        left, dead = fleet.servers[:: 1 if survivor == "primary" else -1]
        dead.kill()
        ask(left, "REPLICAOF", "NO", "ONE")
        eventually(lambda: "connected_slaves:0" in ask(left, "INFO"))
        assert connect(left.url).atomic_int("n").add(1) == 2


def test_sentinels_or_a_cluster_are_no_substitute_for_a_replica(tmp_path, connect):
    for fleet in (
        RedisSentinel(tmp_path / "sentinel", *STOCK, replicas=0),
        RedisCluster(tmp_path / "cluster", *STOCK),
    ):
        with fleet:
            client = connect(fleet.url)
            with pytest.raises(lw.ConfigError, match=CURES):
                client.queue("q").put(1)
            assert client.lock("a").acquire()
