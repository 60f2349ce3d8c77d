import asyncio
import gc
import threading

import pytest

import latchwork as lw
from latchwork.common.clock import Clock
from latchwork.protocol.commands import Release
from tests.support.waiters import waiting


def forget_in_backend(box, hold):
    box._store.apply(Release(hold.key, hold.id))


def test_a_hold_is_renewed_through_a_short_outage(box):
    with lw.lock("a", "b") as hold:
        box.advance("1h")
        with box.outage():
            box.advance(15)
        box.advance("1h")
        assert 19 < hold.remaining < 30
        assert lw.lock("b").locked()
    assert (hold.lost, hold.remaining) == (False, 0)


@pytest.mark.parametrize(
    "touch",
    [lambda hold: hold.extend(1), lambda hold: lw.lock("a", "b", reentrant=True).run(int)],
    ids=["short extension", "re-entry with another name"],
)
def test_frequent_short_promises_do_not_put_renewal_off(box, touch):
    with lw.lock("a", reentrant=True) as hold:
        for _ in range(20):
            touch(hold)
            box.advance(4)
        assert hold.remaining > 19


def test_a_holder_knows_of_an_expiry_before_the_backend(box):
    hold = lw.lock("a").acquire()
    with box.outage():
        box.advance(29.6)
        assert not hold.lost
        box.advance(0.2)
        assert hold.lost
    assert lw.lock("a").locked()
    box.advance(0.3)
    assert not lw.lock("a").locked()


def test_a_paused_holder_sees_the_loss_before_any_thread_has_run(box):
    hold = lw.lock("a").acquire()
    box.clock.jump(31)
    with pytest.raises(lw.LockLost, match="could not be renewed in time"):
        hold.check()


def test_a_hold_that_the_backend_has_lost_is_reported_and_never_recreated(box):
    renewed, released = lw.lock("a").acquire(), lw.lock("b").acquire()
    forget_in_backend(box, renewed)
    forget_in_backend(box, released)
    with pytest.raises(lw.LockLost, match="no longer has it"):
        released.release()
    box.advance(11)
    assert renewed.lost
    assert not lw.lock("a").locked()


@pytest.mark.parametrize(
    ("options", "seconds", "cause"),
    [
        ({"max_hold": 100}, 100, "reached max_hold"),
        ({"max_hold": 77.7, "lease": 0.7}, 77.7, "reached max_hold"),
        ({"max_hold": 10}, 10, "reached max_hold"),
        ({"renew": False}, 30, "lease ran out"),
        ({"renew": False, "max_hold": 100}, 30, "lease ran out"),
    ],
)
@pytest.mark.parametrize("names", ["a", "ab"])
def test_a_hold_ends_when_it_was_told_to(box, names, options, seconds, cause):
    hold = lw.lock(*names, **options).acquire()
    box.advance(seconds - 0.5)
    hold.check()
    box.advance(0.51)
    assert not lw.lock(*names).locked()
    with pytest.raises(lw.LockLost, match=cause):
        hold.release()


def test_extending_or_detaching_does_not_pass_max_hold(box):
    extended = lw.lock("a", max_hold=100).acquire()
    extended.extend("1h")
    lw.lock("b", max_hold=100).acquire().detach("1h")
    box.advance(101)
    assert not lw.lock("a", "b").locked()
    with pytest.raises(lw.LockLost, match="max_hold"):
        extended.check()


async def test_each_way_of_hearing_of_a_loss(do, box):
    heard = []
    lw.default_client().add_lost_callback(lambda hold: heard.append("client"))

    async def lose(mode):
        async with do.block(lw.lock("a", on_lost=mode)) as hold:
            hold.add_lost_callback(lambda hold: 1 / 0)
            hold.add_lost_callback(lambda hold: heard.append(mode))
            box.lose("a")
            await do.sleep(0)
            assert await do(hold.wait_lost)
        hold.add_lost_callback(lambda hold: heard.append("late"))

    with pytest.raises(lw.LockLost, match="'latchwork:lock:a' was lost"):
        await lose("raise")
    with pytest.warns(lw.LockLostWarning):
        await lose("warn")
    await lose("ignore")
    assert heard == ["raise", "client", "warn", "client", "late", "ignore", "client", "late"]


async def test_the_bodys_own_error_wins_over_a_loss(do, box):
    async def fail():
        async with do.block(lw.lock("a")):
            box.lose("a")
            raise KeyError

    with pytest.raises(KeyError):
        await fail()


@pytest.mark.parametrize("is_also_cancelled", [False, True])
async def test_a_loss_cancels_an_async_body_and_hides_no_other_cancellation(box, is_also_cancelled):
    lock, inside = lw.lock("a", reentrant=True), asyncio.Event()

    async def work():
        async with lock, lock:
            inside.set()
            await asyncio.sleep(30)

    task = asyncio.create_task(work())
    await inside.wait()
    box.lose("a")
    if is_also_cancelled:
        task.cancel()
    with pytest.raises(asyncio.CancelledError if is_also_cancelled else lw.LockLost):
        await task
    assert task.cancelling() == is_also_cancelled


async def test_wait_lost_ends_with_a_loss_a_release_or_its_timeout(do, box):
    kept, lost = lw.lock("a").acquire(), lw.lock("b").acquire()
    assert not await do(kept.wait_lost, 0.001)
    watchers = [do.spawn(do(hold.wait_lost)) for hold in (kept, lost)]
    await do.until(lambda: kept._holder.watchers and lost._holder.watchers)
    kept.release()
    box.lose("b")
    assert [await watcher for watcher in watchers] == [False, True]


def test_renewal_stops_once_the_owner_has_ended_and_nothing_refers_to_the_hold(box):
    kept = []
    thread = threading.Thread(target=lambda: kept.append(lw.lock("a").acquire()))
    thread.start()
    thread.join()
    box.advance("5m")
    assert lw.lock("a").locked()
    kept.clear()
    box.advance(41)
    assert not lw.lock("a").locked()


def test_a_living_owner_need_not_keep_its_hold(box):
    lw.lock("a").acquire()
    box.advance("5m")
    lw.lock("a").release()


def test_a_task_left_in_a_closed_loop_does_not_hold_for_ever(box):
    lock, loop = lw.lock("a"), asyncio.new_event_loop()
    inside = asyncio.Event()

    async def work():
        async with lock:
            inside.set()
            await asyncio.sleep(3600)

    loop.create_task(work())
    loop.run_until_complete(inside.wait())
    loop.close()
    gc.collect()
    box.advance(41)
    assert not lock.locked()


async def test_a_waiter_rides_out_an_outage_but_never_calls_it_busy(do, box):
    foreign = box.hold_elsewhere("a")
    lock, inbox = lw.lock("a"), lw.default_client().__session__().inbox
    patient, hasty = do.spawn(do(lock.acquire, 600)), do.spawn(do(lock.try_acquire, 60))
    await do.until(lambda: len(inbox._sleepers) == 2)
    with box.outage():
        await do.until(lambda: len(inbox._sleepers) == 2)
        box.advance(61)
        with pytest.raises(lw.Unavailable):
            await hasty
    foreign.release()
    assert await patient


async def test_a_release_in_an_outage_follows_later(do, box):
    by_hand = await do(lw.lock("a").acquire)
    async with do.block(lw.lock("b")):
        outage = box.outage()
    with pytest.raises(lw.Unavailable):
        await do(by_hand.release)
    outage.end()
    assert not lw.lock("a", "b").locked()


async def test_a_loss_during_a_downgrade_reaches_the_body_before_any_clean_up(box):
    sent, backend = [], lw.default_client().__session__().backend
    submit = backend.submit

    async def stall(command, timeout):
        sent.append(type(command).__name__)
        if sent == ["Acquire", "Reweigh"]:
            box.lose("a")
            await asyncio.Event().wait()
        return await submit(command, timeout)

    backend.submit = stall
    with pytest.raises(lw.LockLost):
        async with lw.lock("a") as hold:
            await hold.downgrade.aio()
    assert sent == ["Acquire", "Reweigh", "Release"]


def test_a_pause_between_two_readings_of_the_clock_shortens_no_wait():
    clock = Clock()
    clock.now = clock.waited = iter([100, 105]).__next__
    assert clock.waited_at(99) >= 99


async def test_waiting_on_a_condition_does_not_restart_max_hold(do, box):
    lock = lw.lock("a", max_hold=100)
    async with do.block(lock.with_options(on_lost="ignore")) as hold:
        for _ in range(3):
            box.advance(30)
            with pytest.raises(lw.Timeout):
                await do(lock.condition().wait, 0)
        hold.check()
        box.advance(10.01)
        assert not lock.locked()
        with pytest.raises(lw.LockLost, match="max_hold"):
            hold.check()


async def test_a_wait_on_a_condition_ends_at_max_hold(do, box):
    lock = lw.lock("a", max_hold=100)

    async def wait():
        async with do.block(lock):
            await do(lock.condition().wait, "1h")

    waiter = await waiting(do, lw.default_client(), wait())
    box.advance(101)
    with pytest.raises(lw.LockLost, match="max_hold"):
        await waiter
    assert not lock.locked()


def test_a_claim_that_nothing_refers_to_comes_back(box):
    lw.queue("q").put_many(["kept", "dropped"])
    kept = lw.queue("q").claim()
    lw.queue("q").claim()
    box.advance(31)
    assert (lw.queue("q").drain(), kept.lost) == (["dropped"], False)
