import datetime
import time

import pytest

import latchwork as lw
from tests.support.waiters import outcome, waiting


async def test_a_latch_opens_for_all_at_zero_and_stays_open(do, client, other):
    latch = client.latch("ready", 3)
    waiters = [await waiting(do, client, do(latch.wait)) for _ in range(3)]
    assert await do(other.latch("ready", 3).count_down, 2) == 1
    with pytest.raises(lw.Timeout, match="has not opened"):
        await do(latch.wait, 0)
    assert not any(waiter.done() for waiter in waiters)
    assert await do(other.latch("ready", 3).count_down, 5) == 0
    assert [await waiter for waiter in waiters] == [True] * 3
    assert await do(latch.count_down) == await do(latch.count) == 0
    assert await do(latch.wait, 0)


async def test_another_count_for_the_same_latch_is_an_error(do, client):
    await do(client.latch("ready", 3).count_down)
    wrong = client.latch("ready", 4)
    for call in (wrong.count_down, wrong.count, wrong.wait):
        with pytest.raises(ValueError, match="it is a latch of 3, not a latch of 4"):
            await do(call)
    assert await do(client.latch("ready", 3).count) == 2


async def test_waiters_get_an_error_when_a_latch_is_deleted_or_expires(do, client, other):
    waiter = await waiting(do, client, do(client.latch("ready", 1).wait))
    assert await do(other.latch("ready", 1).delete)
    with pytest.raises(lw.Deleted, match="was deleted before it opened"):
        await waiter
    with pytest.raises(lw.Deleted, match="before it opened"):
        await do(client.latch("brief", 1, ttl="50ms").wait)


async def test_a_slow_waiter_learns_that_the_latch_opened_though_it_is_gone(do, client, other):
    client.__session__().listen = lambda: None  # It hears nothing until it asks again.
    waiter = await waiting(do, client, do(client.latch("ready", 1).wait))
    await do(other.latch("ready", 1).count_down)
    await do(other.latch("ready", 1).delete)
    client.__session__().inbox.deliver(None)
    assert await waiter


async def test_a_timer_fires_for_all_and_never_early(do, connect, url, client):
    timer = client.timer("t")
    assert await do(timer.state) == ("unset", None, 0)
    waiters = [await waiting(do, client, do(timer.wait)) for _ in range(2)]
    started_at = time.monotonic()
    with connect(url) as maker:
        due = await do(maker.timer("t").schedule, "80ms")
    await waiters[0]
    assert time.monotonic() - started_at >= 0.08
    assert await waiters[1]
    assert await do(timer.state) == ("fired", due, 0)
    assert await do(timer.cancel) is False
    assert await do(timer.wait, 0)


async def test_rescheduling_moves_the_waiters(do, client, other):
    timer, later = other.timer("t"), datetime.datetime.now(datetime.UTC) + datetime.timedelta(1)
    assert await do(timer.schedule, at=later) == later
    state = await do(timer.state)
    assert (state.status, state.due) == ("pending", later)
    assert 86_000 < state.remaining <= 86_401
    waiter = await waiting(do, client, do(client.timer("t").wait))
    await do(timer.schedule, "10ms")
    assert await waiter
    await do(timer.schedule, "1h")
    with pytest.raises(lw.Timeout, match="has not fired"):
        await do(timer.wait, "10ms")


async def test_waiters_hear_of_a_cancellation_even_if_the_timer_is_set_again(do, client, other):
    timer = other.timer("t")
    await do(timer.schedule, "1h")
    client.__session__().listen = lambda: None
    waiter = await waiting(do, client, do(client.timer("t").wait))
    assert await do(timer.cancel) is True
    assert (await do(timer.state)).status == "cancelled"
    with pytest.raises(lw.TimerCancelled, match="was cancelled"):
        await do(timer.wait)
    await do(timer.schedule, "1h")
    client.__session__().inbox.deliver(None)
    assert isinstance(await outcome(waiter), lw.TimerCancelled)


async def test_deleting_a_timer_ends_its_waits(do, client):
    await do(client.timer("t").schedule, "1h")
    waiter = await waiting(do, client, do(client.timer("t").wait))
    assert await do(client.timer("t").delete)
    with pytest.raises(lw.TimerCancelled, match="was deleted"):
        await waiter
    assert (await do(client.timer("t").state)).status == "unset"
