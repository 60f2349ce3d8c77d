import pytest

import latchwork as lw
from tests.support.lines import line_length, queue_up


async def test_a_held_lock_excludes_others_until_it_is_released(do, client, other):
    async with do.block(client.lock("a")) as hold:
        assert await do(other.lock("a").locked)
        assert await do(other.lock("a").try_acquire) is None
        assert await do(other.lock("b").try_acquire)
    assert not await do(other.lock("a").locked)
    assert (await do(other.lock("a").try_acquire)).token > hold.token


async def test_a_wait_that_runs_out_says_who_holds_and_leaves_the_line(do, client, other):
    await do(client.lock("a").acquire)
    with pytest.raises(lw.Busy, match=r"not granted within 20ms: it is held by .* pid ") as caught:
        async with do.block(other.lock("a", wait="20ms")):
            pytest.fail("the body ran")
    assert caught.value.key == client.lock("a").key
    assert line_length(client.lock("a")) == 0


async def test_waiters_enter_in_order_of_arrival(do, client, other):
    lock, entered = other.lock("a"), []

    async def enter(number):
        async with do.block(lock) as hold:
            entered.append((hold.token, number))

    first = await do(client.lock("a").acquire)
    waiters = [await queue_up(do, lock, enter(number)) for number in range(5)]
    await do(first.release)
    for waiter in waiters:
        await waiter
    assert entered == sorted(entered)
    assert [number for _, number in entered] == list(range(5))
