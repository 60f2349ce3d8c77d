import pytest

import latchwork as lw
from tests.support.waiters import waiting


async def wait_on(do, lock, woken, name):
    async with do.block(lock):
        await do(lock.condition("c").wait)
        assert lock.owned()
        woken.append(name)


async def test_notify_wakes_the_longest_waiting_and_notify_all_the_rest(do, client, other):
    woken, notifier = [], other.lock("a")
    waiters = [await waiting(do, client, wait_on(do, client.lock("a"), woken, n)) for n in range(3)]
    async with do.block(notifier):
        assert await do(notifier.condition("another").notify_all) == 0
        assert await do(notifier.condition("c").notify) == 1
        assert woken == []
    await waiters[0]
    assert woken == [0]
    async with do.block(notifier):
        assert await do(notifier.condition("c").notify_all) == 2
    for waiter in waiters:
        await waiter
    assert sorted(woken) == [0, 1, 2]


async def test_a_wait_gives_up_and_restores_every_level_of_reentry(do, client, other):
    lock, notifier = client.lock("a", reentrant=True), other.lock("a")

    async def waiter():
        async with do.block(lock) as outer:
            async with do.block(lock) as inner:
                await do(lock.condition("c").wait)
            assert await do(notifier.try_acquire) is None
            async with do.block(lock):
                outer.check()
                return outer.token, inner.token

    running = await waiting(do, client, waiter())
    async with do.block(notifier) as between:
        await do(notifier.condition("c").notify)
    outer_token, inner_token = await running
    assert outer_token == inner_token > between.token
    assert not await do(notifier.locked)


async def test_a_waiter_whose_time_ran_out_has_the_lock_and_swallows_no_signal(do, client):
    lock, woken = client.lock("a"), []
    async with do.block(lock) as hold:
        with pytest.raises(lw.Timeout, match="was not notified after 10ms"):
            await do(lock.condition("c").wait, "10ms")
        hold.check()
        assert await do(lock.locked)
    waiter = await waiting(do, client, wait_on(do, lock, woken, "next"))
    async with do.block(lock):
        assert await do(lock.condition("c").notify) == 1
    await waiter


async def test_wait_for_waits_until_its_predicate_holds(do, client, other):
    lock, stock = client.lock("a"), []

    async def consume():
        async with do.block(lock):
            with pytest.raises(lw.Timeout, match="is still not met"):
                await do(lock.condition("c").wait_for, lambda: False, 0)
            return await do(lock.condition("c").wait_for, lambda: stock[2:])

    consumer = await waiting(do, client, consume())
    for item in range(3):
        async with do.block(other.lock("a")):
            stock.append(item)
            await do(other.lock("a").condition("c").notify)
    assert await consumer == [2]


async def test_a_condition_needs_its_lock(do, client, other):
    condition = client.lock("a").condition("c")
    await do(other.lock("a").acquire)
    for call in (condition.wait, condition.notify, condition.notify_all):
        with pytest.raises(lw.NotHeld, match="needs its lock"):
            await do(call)


async def test_candidates_lead_in_turn_and_anyone_can_see_who(do, client, other):
    election = client.election("e", dict[str, str])
    assert await do(election.leader) is None
    async with do.block(other.election("e").campaign({"host": "a\nö"})) as first:
        successor = await waiting(do, client, do(election.campaign({"host": "b"}).acquire))
        assert await do(election.leader) == {"host": "a\nö"}
        with pytest.raises(lw.Busy) as caught:
            await do(election.campaign({}).acquire, 0)
        assert "host" not in caught.value.holder.partition(" pid ")[2]
    second = await successor
    assert second.token > first.token
    assert await do(election.leader) == {"host": "b"}
    await do(second.release)
    assert await do(election.leader) is None


async def test_an_observer_follows_the_leadership(do, client, other):
    changes, election = client.election("e", bytes).observe(), other.election("e", bytes)
    first = await waiting(do, client, do(changes._await_change))
    for value in (b"\xff\n", b"\xff\n", b"b"):
        hold = await do(election.campaign(value).acquire)
        assert await (first or do(changes._await_change)) == value
        await do(hold.release)
        first = None
    assert await do(changes._await_change) is None
