"""Old code on redis-py's Lock, in other processes, beside new code on the bridge."""

import contextlib
import time
from pathlib import Path

import pytest

import latchwork as lw
from latchwork.bridge import redis_py_lock
from tests.support.children import Child, hear, say
from tests.support.redis_fleets import ask
from tests.support.servers import eventually
from tests.support.wait_queues import queue_up


def old_code(url, name, path=None):
    import redis

    kind = redis.RedisCluster if "+cluster" in url else redis.Redis
    lock = kind.from_url(url.replace("+cluster", "").split(",")[0]).lock(name, 60, sleep=0.001)
    if path is None:
        while wish := hear():
            say(lock.acquire(blocking=False) if wish == "try" else getattr(lock, wish)())
        return
    say(hear())
    for _ in range(40):
        with lock:
            count = int(Path(path).read_text())
            time.sleep(0.001)
            Path(path).write_text(str(count + 1))


def tell(child, wish):
    child.say(wish)
    return child.hear()


@pytest.mark.parametrize("backend", ["redis_url", "redis_cluster_url"])
async def test_each_side_excludes_the_other(do, request, backend, connect, namespace):
    url = request.getfixturevalue(backend)
    client = connect(url)
    bridged = redis_py_lock(namespace, client=client)
    with Child(old_code, url, namespace) as old:
        assert tell(old, "try")
        assert await do(bridged.locked)
        with pytest.raises(lw.Busy, match=r"held by a redis-py Lock$"):
            await do(bridged.acquire, 0.05)
        assert not await do(bridged.try_acquire)
        assert not await do(client.lock(namespace).locked)

        waiter = do.spawn(do(bridged.acquire))
        await do.until(client.lock(namespace).locked)
        assert tell(old, "owned")
        tell(old, "release")
        hold = await do(bridged.resume, await do((await waiter).detach))
        assert not tell(old, "try")
        # The next deploy drops the bridge.
        plain = await queue_up(do, bridged, do(client.lock(namespace).acquire))
        await do(hold.release)
        assert (await plain).token > hold.token
        assert tell(old, "try")


def test_old_and_new_code_lose_no_increment(redis_url, connect, namespace, tmp_path):
    path = tmp_path / "count"
    path.write_text("0")

    @redis_py_lock("{name}", client=connect(redis_url))
    def increment(name):
        count = int(path.read_text())
        time.sleep(0.001)
        path.write_text(str(count + 1))

    with contextlib.ExitStack() as stack:
        olds = [stack.enter_context(Child(old_code, redis_url, namespace, str(path))) for _ in "ab"]
        for old in olds:
            tell(old, "go")
        for _ in range(40):
            increment(namespace)
        for old in olds:
            old.finish()
    assert path.read_text() == "120"


def test_the_old_key_is_renewed_and_its_loss_reported(server, connect):
    with Child(old_code, server.url, "a") as old:
        assert not tell(old, "locked")
        hold = redis_py_lock("a", client=connect(server.url), lease=1.5).acquire()
        first_end = ask(server, "PEXPIRETIME", "a")
        eventually(lambda: ask(server, "PEXPIRETIME", "a") > first_end + 400, "a renewal")
        assert not tell(old, "try")
        ask(server, "DEL", "a")
        assert tell(old, "try")
        assert hold.wait_lost(20)
        with pytest.raises(lw.LockLost, match="no longer has it"):
            hold.release()
        assert tell(old, "owned")
        assert ask(server, "PTTL", "a") > 30_000


def test_an_old_key_of_another_type_is_left_alone(server, connect):
    ask(server, "RPUSH", "a", "theirs")
    client = connect(server.url)
    with pytest.raises(lw.ConfigError, match="not ours"):
        redis_py_lock("a", client=client).acquire()
    assert ask(server, "LRANGE", "a", 0, -1) == ["theirs"]
    assert not client.lock("a").locked()


def test_in_a_sandbox_it_is_a_lock(box):
    with redis_py_lock("a"):
        assert not lw.lock("a").try_acquire()
