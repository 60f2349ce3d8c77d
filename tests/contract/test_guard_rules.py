"""Names, keys, limits and closing, which are the same for every guard."""

import pytest

import latchwork as lw
from tests.support.wait_queues import queue_up, waiter_count

NAMES = [
    "a",
    "{a}",
    "{a}b",
    "a{",
    "}",
    "a\0",
    "a\0b",
    "A",
    "a ",
    "é",
    "e\u0301",
    "锁🔒",
    "a\r\nb",
    "*",
]


async def test_any_text_is_a_name_of_its_own(do, client, other):
    for name in [*NAMES, "é" * 512]:
        assert await do(client.lock(name).try_acquire), name
        assert await do(client.rate_limit(name, {name[:9]: "1/day"}).try_acquire), name
        assert await do(other.lock(name).locked), name


async def test_a_name_past_the_limit_is_refused(do, client, connect, url):
    name = "é" * 513
    for guard in (client.lock(name), client.semaphore(name, 1), client.rate_limit(name)):
        with pytest.raises(lw.LimitExceeded, match="longer than 1,024 bytes"):
            await do(guard.try_acquire)
    assert await do(connect(url, max_name_bytes=2000).lock(name).try_acquire)


async def test_a_full_wait_queue_is_refused_at_once(do, connect, url):
    lock = connect(url, max_waiters=1).lock("a")
    async with do.block(lock):
        waiter = await queue_up(do, lock, do(lock.acquire))
        with pytest.raises(lw.LimitExceeded, match="max_waiters"):
            await do(lock.acquire)
    assert await waiter


async def test_kinds_and_namespaces_do_not_meet(do, client, connect, url, namespace):
    assert (await do(client.lock("a").acquire)).key == f"{namespace}:lock:a"
    assert await do(client.semaphore("a", 1).try_acquire)
    assert await do(connect(url, namespace=f"{namespace}-2").lock("a").try_acquire)
    with pytest.raises(lw.ConfigError, match="another kind"):
        await do(client.rate_limit("a", key_prefix=f"{namespace}:lock:").try_acquire)


async def test_closing_releases_what_is_idle_and_ends_waits(do, client, other):
    by_hand = await do(client.lock("by hand").acquire)
    await do(other.lock("theirs").acquire)
    waiter = await queue_up(do, other.lock("theirs"), do(client.lock("theirs").acquire))
    async with do.block(client.lock("in use")):
        client.close()
        assert by_hand.lost
        assert not await do(other.lock("by hand").locked)
        assert await do(other.lock("in use").locked)
    assert not await do(other.lock("in use").locked)
    with pytest.raises(lw.ConfigError, match="closed during the wait"):
        await waiter
    assert waiter_count(other.lock("theirs")) == 0
    with pytest.raises(lw.ConfigError, match="has been closed"):
        await do(client.lock("a").acquire)


@pytest.mark.parametrize("query", ["decode_responses=True", "protocol=2", "protocol=3"])
async def test_options_in_a_redis_url_change_nothing(do, connect, redis_url, query):
    client = connect(f"{redis_url}/0?{query}")
    async with do.block(client.lock("é")):
        waiter = await queue_up(do, client.lock("é"), do(client.lock("é").acquire))
        with pytest.raises(lw.Busy, match="with 1 more waiting"):
            await do(client.lock("é").acquire, 0)
    assert await waiter
    assert (await do(client.rate_limit("é", "2/day").acquire)).remaining == 1
