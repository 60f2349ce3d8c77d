"""No write goes unconfirmed while a replica that would lack it could be promoted."""

import time

import pytest

import latchwork as lw
from latchwork.backends.redis import replicas
from latchwork.backends.redis.canvassing import canvass
from latchwork.backends.redis.sentinel import _Candidate, _SentinelView
from tests.redis.test_cluster import name_on
from tests.support.redis_fleets import RedisCluster, RedisSentinel, ask, wait_for_replicas
from tests.support.servers import STOCK, eventually

STRAGGLER = "gets no writes, and could be promoted"


@pytest.fixture(autouse=True)
def short_pause(monkeypatch):
    monkeypatch.setattr(replicas, "PAUSE_SECONDS", 0.2)


@pytest.fixture
def pair(tmp_path):
    with RedisSentinel(tmp_path, *STOCK, replicas=1) as fleet:
        wait_until_heard(fleet)
        yield fleet


def wait_until_heard(fleet):
    def is_heard(sentinel):
        listed = ask(sentinel, "SENTINEL", "REPLICAS", fleet.SERVICE)
        return listed and all(one[one.index("flags") + 1] == "slave" for one in listed)

    eventually(lambda: all(map(is_heard, fleet.sentinels)), "the sentinels' contact")


def unlink(primary):
    ask(primary, "ACL", "SETUSER", "default", "-psync", "-sync")
    ask(primary, "CLIENT", "KILL", "TYPE", "replica")


def relink(primary):
    # Not SYNC, its fallback: a replica that joins by that never confirms a write.
    ask(primary, "ACL", "SETUSER", "default", "+psync")
    wait_for_replicas(primary, 1)


def failure_of(call):
    try:
        call()
    except lw.Unavailable as error:
        return str(error)
    return ""


def assert_stopped(call):
    """The first failures may have other causes, but nothing succeeds."""

    def names_the_straggler():
        failure = failure_of(call)
        assert failure
        return STRAGGLER in failure

    eventually(names_the_straggler)


@pytest.mark.parametrize("rights", ["+info", "-info"])
def test_a_pair_stops_while_its_replica_is_up_without_a_link(pair, connect, rights):
    ask(pair.primary, "ACL", "SETUSER", "app", "on", ">secret", "~*", "&*", "+@all", rights)
    url = pair.url.replace("//", "//app:secret@")
    client = connect(url, io_timeout=1)
    hold = client.lock("held").acquire()
    unlink(pair.primary)
    for one in (client, connect(url, io_timeout=1)):
        assert_stopped(lambda one=one: one.queue("other").put("lost"))
        assert_stopped(one.lock("a").acquire)
    eventually(lambda: not failure_of(lambda: hold.extend(60)), "a renewal")
    relink(pair.primary)
    eventually(lambda: not failure_of(lambda: client.queue("q").put("kept")))
    assert ask(pair.replicas[0], "EXISTS", client.queue("q").key)


def test_a_clean_up_that_is_put_off_stops_no_renewal(pair, connect):
    client = connect(pair.url, io_timeout=1)
    hold = client.lock("held", lease=4).acquire()
    unlink(pair.primary)
    with pytest.raises(lw.OutcomeUnknown):
        client.queue("q").put("lost")
    assert not hold.wait_lost(6)


def test_a_pair_serves_without_its_replica_until_that_is_back_without_a_link(pair, connect):
    counter = connect(pair.url).atomic_int("n")
    assert counter.add(1) == 1
    pair.replicas[0].kill()
    assert counter.add(1) == 2
    newcomer = connect(pair.url, io_timeout=1).atomic_int("n")
    eventually(lambda: not failure_of(newcomer.get))
    unlink(pair.primary)
    pair.replicas[0].start()
    eventually(lambda: STRAGGLER in failure_of(newcomer.get))


def test_a_pair_serves_when_the_machine_of_its_replica_and_a_sentinel_is_silent(pair, connect):
    counter = connect(pair.url, io_timeout=20).atomic_int("n")
    assert counter.add(1) == 1
    with pair.replicas[0].frozen(), pair.sentinels[0].frozen():
        assert [counter.add(1) for _ in range(50)] == list(range(2, 52))
        assert connect(pair.url, io_timeout=20).lock("a").try_acquire()


def test_a_pair_serves_when_its_primary_has_died(pair, connect):
    counter = connect(pair.url, io_timeout=20).atomic_int("n")
    assert counter.add(1) == 1
    pair.primary.kill()
    pair.order_failover()
    assert counter.add(1) == 2
    pair.wait_for_a_new_primary()
    assert connect(pair.url, io_timeout=20).atomic_int("n").add(1) == 3


def test_a_cluster_node_stops_while_its_replica_is_up_without_a_link(tmp_path, connect):
    with RedisCluster(tmp_path, *STOCK, replicas=1) as fleet:
        primary, replica = fleet.primaries[0], fleet.replicas[0]
        client = connect(fleet.url, io_timeout=1)
        name, elsewhere = (name_on(fleet, node, client) for node in fleet.primaries[:2])
        client.lock(name).acquire().release()

        def is_listed(node):
            return f"{replica.port}," in str(ask(node, "CLUSTER", "SLOTS"))

        eventually(lambda: any(map(is_listed, fleet.primaries)), "the replica's listing")
        unlink(primary)
        assert_stopped(client.lock(name).acquire)
        assert client.lock(elsewhere).acquire()
        replica.kill()
        assert connect(fleet.url, io_timeout=20).lock(name).acquire()


@pytest.mark.parametrize(
    ("priorities", "confirming", "straggler"),
    [
        ({}, [], ""),
        ({"a": 100}, [], "a"),
        ({"a": 0}, [], ""),
        ({"a": 100, "b": 100}, ["b"], ""),
        ({"a": 10, "b": 100}, ["b"], "a"),
        ({"a": 100, "b": 0}, ["b"], "a"),
        ({"a": 100, "b": 100}, [""], ""),
        ({"a": 10, "b": 100}, [""], "a"),
        ({"a": 10, "b": 100}, ["", ""], ""),
    ],
)
def test_which_replica_a_sentinel_might_promote(priorities, confirming, straggler):
    view = _SentinelView(0, ("", 0), 0, True, False, [*map(_Candidate._make, priorities.items())])
    assert view.straggler(confirming) == straggler


def test_a_client_that_seldom_calls_recovers_from_an_outage(pair, connect):
    """Until a call succeeds each makes one attempt, which must not find the verdict out of date."""
    counter = connect(pair.url, io_timeout=1).atomic_int("n")
    unlink(pair.primary)
    assert_stopped(counter.get)
    pair.replicas[0].kill()

    def succeeds_after_a_while():
        time.sleep(1.5)
        return not failure_of(counter.get)

    eventually(succeeds_after_a_while, seconds=10)


def test_the_first_call_after_a_lone_primarys_outage_succeeds(pair, connect):
    pair.replicas[0].kill()
    counter = connect(pair.url, io_timeout=2).atomic_int("n")
    eventually(lambda: not failure_of(counter.get))
    with pair.primary.frozen():
        assert failure_of(counter.get)
    time.sleep(2)  # Until the next attempt is a long one, which a busy machine may need.
    assert counter.add(1) == 1


def test_a_silent_sentinel_is_waited_for_only_once(pair, connect, monkeypatch):
    endings = []

    def watched(*arguments, **options):
        for count, outcome in enumerate(canvass(*arguments, **options), 1):
            endings.append(f"after {count} answers")
            yield outcome
        endings.append("waited out")

    def latest_ending():
        failure_of(counter.get)
        return endings and endings[-1]

    monkeypatch.setattr("latchwork.backends.redis.sentinel.canvass", watched)
    counter = connect(pair.url, io_timeout=20).atomic_int("n")
    pair.replicas[0].kill()
    with pair.sentinels[0].frozen():
        counter.get()
        time.sleep(1.5)  # The verdict is out of date now.
        counter.get()
        assert endings[-1] == "after 2 answers"
    eventually(lambda: latest_ending() == "after 3 answers")
