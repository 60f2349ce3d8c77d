import pytest

import latchwork as lw
from tests.support.wait_queues import queue_up, waiter_count


async def test_weights_add_up_to_the_permits(do, client, other):
    pool = other.semaphore("a", 5)
    async with do.block(client.semaphore("a", 5, weight=3)) as first:
        assert await do(pool.available) == 2
        assert await do(pool.try_acquire, weight=3) is None
        assert (await do(pool.acquire, weight=2)).token > first.token
        with pytest.raises(lw.Busy):
            await do(pool.acquire, wait=0)
    assert await do(pool.available) == 3
    await do(pool.release)
    assert await do(pool.available) == 5


async def test_a_heavy_waiter_is_not_overtaken_until_it_gives_up(do, client, other):
    pool = other.semaphore("a", 3)
    first = await do(client.semaphore("a", 3).acquire)
    heavy = await queue_up(do, pool, do(pool.acquire, weight=3))
    light = await queue_up(do, pool, do(client.semaphore("a", 3).acquire))
    assert await do(pool.try_acquire) is None
    await do(first.release)
    hold = await heavy
    assert waiter_count(pool) == 1
    await do(hold.release)
    await light
    assert await do(pool.try_acquire, wait=0.001, weight=3) is None
    assert await do(pool.try_acquire, weight=2)


async def test_no_request_is_admitted_past_the_size_that_it_states(do, client, other):
    large, small = client.semaphore("a", 4), other.semaphore("a", 2)
    holds = [await do(large.acquire) for _ in range(3)]
    assert await do(small.available) == 0
    waiter = await queue_up(do, small, do(small.acquire))
    await do(holds.pop().release)
    assert waiter_count(small) == 1
    await do(holds.pop().release)
    await waiter
    assert await do(large.available) == 2


async def test_a_resumed_hold_keeps_its_weight(do, client, other):
    pool = other.semaphore("a", 5)
    ticket = await do((await do(client.semaphore("a", 5, weight=3).acquire)).detach)
    hold = await do(pool.resume, ticket)
    assert await do(pool.available) == 2
    await do(hold.release)
    assert await do(pool.available) == 5
