"""Faults of a Redis that stands alone."""

import threading

import pytest

import latchwork as lw
from latchwork.backends.base import LinkError
from latchwork.backends.redis.scripts import all_scripts
from latchwork.protocol.commands import InspectGrant, ReadCell, Release
from tests.support.redis_fleets import ReplicatedRedis, ask
from tests.support.servers import RedisServer, eventually
from tests.support.wait_queues import queue_up

FOREIGN = {
    "string": ["SET", "theirs"],
    "list": ["RPUSH", "theirs"],
    "set": ["SADD", "theirs"],
    "sorted set": ["ZADD", 1, "theirs"],
    "stream": ["XADD", "*", "a", "theirs"],
    "hash": ["HSET", "state", "12345678", "solo", "x", "cell", "y", "line", "z"],
    "hash with our field": ["HSET", "latchwork", "theirs", "state", "12345678"],
}
FINGERPRINT = "return {redis.sha1hex(redis.call('DUMP', KEYS[1])), redis.call('PTTL', KEYS[1])}"


@pytest.fixture(scope="module", params=[0, 1], ids=["alone", "with a replica"])
def fleet(request, tmp_path_factory):
    with ReplicatedRedis(tmp_path_factory.mktemp("foreign"), replicas=request.param) as fleet:
        yield fleet


@pytest.mark.parametrize("kind", FOREIGN)
def test_a_key_that_holds_something_else_is_left_alone(fleet, kind, connect, namespace):
    client, bare = connect(fleet.url), {"key_prefix": ""}
    calls = [
        client.lock(namespace, **bare).acquire,
        client.lock(namespace, **bare).locked,
        client.rate_limit(namespace, **bare).acquire,
        client.rate_limit(namespace, **bare).reset,
        client.atomic_int(namespace, **bare).get,
        client.atomic_int(namespace, **bare).delete,
        client.queue(namespace, **bare).drain,
        client.queue(namespace, **bare).delete,
        client.topic(namespace, **bare).delete,
        client.barrier(namespace, 1, **bare).wait,
        client.phaser(namespace, **bare).register,
    ]
    primary = fleet.primary
    ask(primary, FOREIGN[kind][0], namespace, *FOREIGN[kind][1:])
    before = ask(primary, "EVAL", FINGERPRINT, 1, namespace)
    for call in calls:
        with pytest.raises(lw.ConfigError, match=f"'{namespace}.*not ours"):
            call()
    assert ask(primary, "EVAL", FINGERPRINT, 1, namespace) == before


def test_out_of_memory_nothing_grows_and_all_can_shrink(server, connect):
    client, other = connect(server.url), connect(server.url)
    alone, wanted = client.lock("alone").acquire(), client.lock("wanted").acquire()
    assert not other.lock("wanted").try_acquire(wait=0.01)
    client.queue("q").put_many(range(5))
    client.atomic_int("n").set(1)
    delivery = client.queue("q").claim()
    ask(server, "CONFIG", "SET", "maxmemory", 1)
    ask(server, "SCRIPT", "FLUSH")

    for grow in (other.lock("new").acquire, lambda: other.queue("q").put(9)):
        with pytest.raises(lw.LimitExceeded, match="out of memory"):
            grow()
    wanted.extend(60)
    alone.extend(60)
    alone.release()
    wanted.release()
    with delivery:
        pass
    late = connect(server.url)
    assert not late.lock("wanted").locked()
    assert (late.atomic_int("n").get(), late.queue("q").drain()) == (1, [1, 2, 3, 4])
    late.atomic_int("n").delete()


@pytest.mark.parametrize("order", [1, -1], ids=["after", "before"])
def test_a_batch_counts_as_sent_though_one_of_its_scripts_is_gone(fleet, connect, namespace, order):
    client, other = connect(fleet.url), connect(fleet.url)
    hold, backend = other.lock(namespace).acquire(), client.__session__().backend
    release, read = Release(hold.key, hold._holder.leases[0].id), ReadCell(namespace, "", 0, 0, ())

    def is_sent(*commands):
        backend.call_all([InspectGrant(namespace)] * 2, 5)  # Connecting loads all scripts.
        ask(fleet.primary, "SCRIPT", "FLUSH")
        ask(fleet.primary, "SCRIPT", "LOAD", all_scripts()["grant"].source)
        with pytest.raises(LinkError, match="NOSCRIPT") as caught:
            backend.call_all(commands, 5)
        return caught.value.sent

    assert not is_sent(read)
    assert is_sent(*[release, read][::order])
    assert not client.lock(namespace).locked()


async def test_script_flushes_under_load_cost_no_call(do, server, connect):
    client, done = connect(server.url), threading.Event()

    async def work():
        count = 0
        while not done.is_set():
            async with do.block(client.lock("a")):
                count += 1
            await do(client.atomic_int("n").add, 1)
        return count

    workers, total = [do.spawn(work()) for _ in range(4)], connect(server.url).atomic_int("n")
    for _ in range(10):
        seen = await do(total.get)
        await do.until(lambda seen=seen: total.get() > seen + 5)
        ask(server, "SCRIPT", "FLUSH")
    done.set()
    assert sum([await worker for worker in workers]) == total.get()


@pytest.mark.parametrize("has_waited", [False, True])
def test_an_idle_holder_hears_at_once_of_a_restart_that_forgot_it(server, connect, has_waited):
    client, told = connect(server.url), []
    client.add_lost_callback(told.append)
    holds = [
        client.lock("a", lease="1h").acquire(),
        client.lock("b", lease="1h", renew=False).acquire(),
    ]
    if has_waited:
        assert not client.lock("a").try_acquire(wait=0.01)
        eventually(lambda: ask(server, "PUBSUB", "CHANNELS"), "a listener")
    server.kill()
    server.start()
    eventually(lambda: set(told) == set(holds), "word of the loss")
    assert connect(server.url).lock("a").acquire(0).token > holds[0].token


async def test_with_an_append_only_file_a_restart_loses_nothing(do, tmp_path, connect):
    with RedisServer(tmp_path, "--appendonly", "yes", "--appendfsync", "always") as server:
        client, other = connect(server.url), connect(server.url)
        hold = await do(client.lock("a").acquire)
        waiter = await queue_up(do, client.lock("a"), do(other.lock("a").acquire))
        await do(client.queue("q").put, "kept")
        server.kill()
        server.start()
        await do(hold.extend, 60)
        assert not waiter.done()
        await do(hold.release)
        assert (await waiter).token > hold.token
        assert await do(other.queue("q").drain) == ["kept"]


def test_a_primary_that_becomes_a_replica_answers_no_more(server, tmp_path, connect):
    client = connect(server.url, io_timeout=0.3)
    client.atomic_int("n").set(1)

    def read_fails():
        try:
            assert client.atomic_int("n").get() == 1
        except lw.Unavailable:
            return True
        return False

    with RedisServer(tmp_path / "next") as successor, successor.frozen():
        ask(server, "REPLICAOF", "127.0.0.1", successor.port)
        eventually(read_fails, "the end of stale reads")
        with pytest.raises(lw.Unavailable, match="is a replica"):
            client.lock("a").acquire()
        ask(server, "REPLICAOF", "NO", "ONE")
    assert client.atomic_int("n").get() == 1
