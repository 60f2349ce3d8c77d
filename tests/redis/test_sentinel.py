import re
import threading

import pytest

import latchwork as lw
from latchwork.backends.redis.sentinel import RIGHTS
from tests.redis.soak import HARMS, Load, fail_over
from tests.support import ROOT
from tests.support.redis_fleets import RedisSentinel, ask, wait_for_replicas
from tests.support.servers import eventually


@pytest.fixture
def fleet(tmp_path):
    with RedisSentinel(tmp_path) as fleet:
        yield fleet


@pytest.mark.parametrize("how", ["kill", "command"])
def test_a_failover_under_load_loses_nothing(tmp_path, how):
    down_ms = 1000 if how == "kill" else 30_000
    with RedisSentinel(tmp_path, down_after_ms=down_ms) as fleet, Load(fleet.url, 60) as load:
        fail_over(fleet, load, how)
    assert not any(load.tally[harm] for harm in HARMS), load.tally
    assert load.tally["grants"]


def test_an_idle_holder_hears_of_a_failover_that_lost_its_hold(tmp_path, connect):
    with RedisSentinel(tmp_path, replicas=1) as fleet:
        kept = connect(fleet.url).lock("kept", lease="1h").acquire()
        lost = connect(fleet.url).lock("lost", lease="1h").acquire()
        [replica] = fleet.replicas
        ask(replica, "CONFIG", "SET", "replica-read-only", "no")
        ask(replica, "DEL", lost.key)
        eventually(lambda: fleet.view(fleet.sentinels[-1])["num-slaves"] == "1")
        eventually(lambda: len(ask(fleet.primary, "PUBSUB", "CHANNELS", "latchwork*")) == 2)
        with fleet.primary.frozen():  # So no connection breaks.
            fleet.order_failover()
            eventually(lambda: lost.lost, "word of the loss")
            kept.release()


def test_a_replica_that_comes_back_and_is_promoted_unseen_costs_no_write(tmp_path, connect):
    with RedisSentinel(tmp_path, replicas=1) as fleet:
        former, [replica] = fleet.primary, fleet.replicas
        eventually(lambda: fleet.view(fleet.sentinels[0])["num-slaves"] == "1")
        replica.kill()
        counter = connect(fleet.url, io_timeout=30).atomic_int("n")
        assert counter.add(1) == 1
        replica.start()
        wait_for_replicas(former, 1)
        fleet.order_failover()
        eventually(lambda: "MASTER MODE enabled" in replica.log.read_text(), "the promotion")
        # Until the former primary follows it, that could be promoted in turn.
        threading.Timer(1, ask, (former, "REPLICAOF", "127.0.0.1", replica.port)).start()
        assert counter.add(1) == 2
        assert connect(replica.url).atomic_int("n").get() == 2


def test_a_failover_is_followed_before_the_other_replica_has_caught_up(fleet, connect):
    leader = fleet.sentinels[-1]
    ask(leader, "SENTINEL", "SET", fleet.SERVICE, "failover-timeout", 600_000)
    for replica in fleet.replicas:
        ask(replica, "ACL", "SETUSER", "default", "-psync", "-sync")
    url = f"redis+sentinel://127.0.0.1:{leader.port}/{fleet.SERVICE}"
    hold = connect(url, io_timeout=20).lock("a").acquire()
    fleet.order_failover()
    eventually(lambda: "reconf-slaves" in leader.log.read_text(), "the promotion")
    hold.extend(600)
    assert "failover_in_progress" in fleet.view(leader)["flags"]
    [promoted] = [one for one in fleet.replicas if "MASTER MODE" in one.log.read_text()]
    assert ask(promoted, "TTL", hold.key) > 500


def test_a_primary_that_has_lost_its_replicas_needs_the_word_of_the_sentinels(fleet, connect):
    eventually(lambda: all(fleet.view(one)["num-slaves"] == "2" for one in fleet.sentinels))
    for replica in fleet.replicas:
        replica.kill()
    with fleet.sentinels[0].frozen():
        with fleet.sentinels[1].frozen(), pytest.raises(lw.Unavailable, match="being replaced"):
            connect(fleet.url, io_timeout=1).lock("a").acquire()
        assert connect(fleet.url).lock("a").acquire(0)


async def test_a_client_outlives_its_sentinels(do, fleet, connect):
    client = connect(fleet.url)
    hold = await do(client.lock("a").acquire)
    for sentinel in fleet.sentinels:
        sentinel.kill()
    ask(fleet.primary, "CLIENT", "KILL", "TYPE", "normal")
    await do(hold.release)
    with pytest.raises(lw.Unavailable, match="no sentinel answers"):
        await do(connect(fleet.url, io_timeout=1).lock("a").locked)


def has_subscriber(sentinel):
    return "user=app" in ask(sentinel, "CLIENT", "LIST", "TYPE", "pubsub", password="own")


def test_sentinels_may_have_no_password_or_the_servers_or_their_own(tmp_path, connect):
    with RedisSentinel(tmp_path, replicas=0) as fleet:
        ask(fleet.primary, "ACL", "SETUSER", "app", "on", ">data", "~*", "&*", "+@all")
        url = fleet.url.replace("//", "//app:data@") + "/5"
        hold = connect(url).lock("a").acquire()
        assert ask(fleet.primary, "EXISTS", hold.key, db=5)
        for sentinel in fleet.sentinels:
            ask(sentinel, "ACL", "SETUSER", "app", "on", ">data", *RIGHTS.split())
            ask(sentinel, "ACL", "SETUSER", "default", ">own")
        assert not connect(url).lock("a").try_acquire(wait=0.01)
        eventually(lambda: any(map(has_subscriber, fleet.sentinels)), "a subscription")
        assert connect(url + "?sentinel_password=own").lock("a").locked()
        with pytest.raises(lw.Unauthorized, match="sentinel_password"):
            connect(fleet.url).lock("a").locked()


def test_each_right_on_the_sentinels_is_documented_and_missed_at_once(tmp_path, connect):
    assert RIGHTS in " ".join((ROOT / "docs/redis.md").read_text().split())
    with RedisSentinel(tmp_path, replicas=0) as fleet:
        sentinel = fleet.sentinels[0]
        login = "sentinel_username=app&sentinel_password=own"
        url = f"redis+sentinel://127.0.0.1:{sentinel.port}/{fleet.SERVICE}?{login}"
        for missing in RIGHTS.split():
            rights = [right for right in RIGHTS.split() if right != missing]
            ask(sentinel, "ACL", "SETUSER", "app", "reset", "on", ">own", *rights)
            with pytest.raises(lw.Unauthorized, match=re.escape(missing)):
                connect(url).lock("a").locked()
