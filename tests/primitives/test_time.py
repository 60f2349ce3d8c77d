"""Idle times, delays and leases, on the manual clock."""

import asyncio

import pytest

import latchwork as lw
from tests.support.drivers import Asyncio
from tests.support.wait_queues import waiter_count
from tests.support.waiters import waiting


def test_what_is_idle_for_its_ttl_goes_and_any_use_puts_that_off(box):
    number, queue = lw.atomic_int("n", ttl="1m"), lw.queue("q", ttl="1m")
    number.set(5)
    queue.put("job")
    for _ in range(3):
        box.advance("59s")
        assert (lw.atomic_int("n").get(), lw.queue("q").size()) == (5, 1)
    box.advance("1m")
    assert (number.get(), queue.size()) == (0, 0)


def test_idle_time_starts_only_once_a_delay_or_a_claim_is_over(box):
    timer, queue = lw.timer("t", ttl="1m"), lw.queue("q", ttl="1s")
    timer.schedule("1h")
    queue.put("job", delay="1h")
    box.advance("59m59s")
    assert (timer.state().status, queue.try_get()) == ("pending", None)
    box.advance("1s")
    assert timer.state().status == "fired"
    delivery = queue.claim()
    box.advance("10m")
    delivery.nack()
    assert (queue.get(0), timer.state().status) == ("job", "unset")


def test_a_reader_of_a_topic_that_has_expired_is_told(box):
    topic = lw.topic("t", ttl="1m")
    reader = topic.subscribe()
    topic.publish("unread")
    box.advance("2m")
    topic.publish("new")
    with pytest.raises(lw.Lagged, match="may have been missed") as caught:
        reader.get()
    assert not caught.value.is_exact
    assert reader.get() == "new"


def test_a_failed_item_is_held_back_for_its_retry_delay(box):
    queue = lw.queue("q", retry_delay="1m")
    queue.put("job")
    for delay, seconds in ((None, 60), ("1h", 3600)):
        queue.claim(0).nack(delay)
        box.advance(seconds - 1)
        assert queue.peek() is None
        box.advance(1)
    assert queue.claim(0).attempts == 3


async def test_a_lost_claim_cancels_its_body_and_is_not_acknowledged(box):
    queue = lw.queue("q")
    queue.put("job")
    with pytest.raises(lw.LockLost):  # noqa: PT012
        async with queue.claim(lease=10):
            box.clock.jump(9.95)  # Past the client's deadline, and not yet past the backend's.
            box.advance(0)
            await asyncio.Event().wait()
    assert queue.drain() == ["job"]


def test_a_party_that_was_cut_off_is_removed_and_knows(box):
    with lw.Client("memory://") as client:
        party = client.phaser("p").register()
        box.advance("1h")
        assert not party.lost
        with box.outage():
            box.advance("31s")
        with pytest.raises(lw.LockLost):
            party.arrive()
        assert client.phaser("p").state().registered == 0


async def test_a_barrier_party_keeps_its_place_for_longer_than_its_lease(box):
    barrier, do = lw.barrier("b", 2, lease=5), Asyncio()
    first = await waiting(do, lw.default_client(), barrier.wait.aio("1h"))
    box.advance("10m")
    assert (await do(barrier.wait), await first) == (1, 0)


@pytest.mark.parametrize(("pause", "outcome"), [(6, 0), (600, lw.OutcomeUnknown)])
async def test_a_paused_party_is_never_told_that_a_round_which_passed_broke(box, pause, outcome):
    barrier = lw.barrier("b", 2, lease=5)
    first = await waiting(Asyncio(), lw.default_client(), barrier.wait.aio("1h"))
    assert barrier.wait() == 1
    for _ in range(2):  # The backend notices the end of the lease, and then time goes on.
        box.clock.jump(pause)
        assert not barrier.broken()
    [result] = await asyncio.gather(first, return_exceptions=True)
    assert outcome in (result, type(result))


async def test_a_signal_that_a_cancelled_waiter_had_passes_to_the_next(box):
    lock, do = lw.lock("a"), Asyncio()

    async def wait():
        async with lock:
            return await lock.condition("c").wait.aio()

    first, second = [await waiting(do, lw.default_client(), wait()) for _ in "ab"]
    async with lock:
        await lock.condition("c").notify.aio()
        await do.until(lambda: waiter_count(lock))  # It has its signal, and now needs the lock.
        first.cancel()
    assert await second
    with pytest.raises(asyncio.CancelledError):
        await first


def test_nothing_stays_behind_once_the_users_have_gone(box):
    with lw.phaser("p").register() as party, lw.election("e").campaign("me"):
        party.arrive_and_wait()
    lw.barrier("passed", 1).wait()
    lw.barrier("broken", 2).abort()
    lw.queue("q").put(1)
    lw.queue("q").get()
    lw.atomic_int("never written").get()
    number, latch, timer, topic = lw.atomic_int("n"), lw.latch("l", 1), lw.timer("t"), lw.topic("t")
    for use in (number.add, latch.count, timer.cancel, topic.subscribe):
        use()
    assert all(primitive.delete() for primitive in (number, latch, timer, topic))
    box.advance("61m")
    engine = box._store.engine
    engine.sweep(box.clock.now_us(), 100)
    assert (engine.names, engine.state.stored_bytes) == ({}, 0)
