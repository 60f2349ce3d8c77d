"""Wherever a guard's recipe is interrupted, nothing stays held, queued or charged."""

import contextlib
import itertools

import pytest

import latchwork as lw
from tests.support.interruptions import interruptions
from tests.support.wait_queues import waiter_count


def assert_free(client, other, interruption):
    assert not client.__session__().leases.leases(), interruption
    for guard in (other.lock("a"), other.lock("b")):
        assert not guard.locked(), interruption
        assert not waiter_count(guard), interruption
    assert other.semaphore("a", 3).available() == 3, interruption
    assert not waiter_count(other.semaphore("a", 3)), interruption


def release(holds):
    while holds:
        holds.pop().release()


@pytest.mark.parametrize(
    ("guard_of", "rival_of"),
    [
        (lambda c: c.lock("a"), lambda c: c.lock("a")),
        (lambda c: c.lock("a", "b"), lambda c: c.lock("b")),
        (lambda c: c.semaphore("a", 3, weight=2), lambda c: c.semaphore("a", 3, weight=2)),
    ],
    ids=["lock", "multi-lock", "semaphore"],
)
async def test_a_block_that_waits_enters_and_leaves(do, client, other, guard_of, rival_of):
    rivals = []
    for interruption in interruptions(do, client, lambda: release(rivals)):
        rivals.append(rival_of(other).acquire(0))
        with interruption:
            async with do.block(guard_of(client)):
                pass
        release(rivals)
        assert_free(client, other, interruption)


async def test_a_multi_lock_that_is_refused(do, client, other):
    for interruption in interruptions(do, client):
        with other.lock("b", wait=0), interruption:
            assert await do(client.lock("a", "b").try_acquire) is None
        assert_free(client, other, interruption)


async def test_a_wait_that_runs_out(do, box):
    client, other = lw.Client(), lw.Client()
    for interruption in interruptions(do, client, lambda: box.clock.jump(10)):
        with box.hold_elsewhere("a"), interruption, pytest.raises(lw.Busy):
            await do(client.lock("a").acquire, 10)
        assert_free(client, other, interruption)


async def test_a_grant_that_came_late(do, box, monkeypatch):
    client, other = lw.Client(), lw.Client()
    apply, delays = box._store.apply, []

    def slowly(command):
        reply = apply(command)
        box.clock.jump(delays.pop() if delays else 0)
        return reply

    monkeypatch.setattr(box._store, "apply", slowly)
    for delay in (20, 40):  # Most of the lease, and more than all of it.
        for interruption in interruptions(do, client):
            delays[:] = [delay]
            with interruption:
                async with do.block(client.lock("a")) as hold:
                    assert hold.remaining > 29
            assert_free(client, other, interruption)


async def test_a_decorated_call_and_a_reentrant_one(do, client, other):
    book = client.rwlock("a", reentrant=True)
    for interruption in interruptions(do, client):
        with interruption:
            await do(client.lock("b").run, int)
            async with do.block(book.write) as hold, do.block(book.read):
                await do(hold.extend, 60)
                await do(hold.downgrade)
        assert_free(client, other, interruption)


async def test_a_release(do, client, other):
    for interruption in interruptions(do, client):
        hold = await do(client.lock("a", "b").acquire, 0)
        with interruption:
            await do(hold.release)
        assert_free(client, other, interruption)


async def test_waiting_for_a_release(do, client, other):
    rivals = []
    for interruption in interruptions(do, client, lambda: release(rivals)):
        rivals.append(other.lock("a").acquire(0))
        with interruption:
            await do(client.lock("a").wait_released)
        release(rivals)
        assert_free(client, other, interruption)


async def test_detaching(do, client, other):
    for interruption in interruptions(do, client):
        hold = await do(client.lock("a", "b").acquire, 0)
        with interruption:
            other.release(await do(hold.detach))
        assert_free(client, other, interruption)


async def test_resuming_leaves_the_ticket_whole_or_nothing(do, client, other):
    for interruption in interruptions(do, client):
        ticket = other.lock("a").acquire(0).detach()
        with interruption:
            await do((await do(client.resume, ticket)).release)
        with contextlib.suppress(lw.NotHeld):
            other.release(ticket)
        assert_free(client, other, interruption)


@pytest.mark.parametrize("algorithm", ["window", "bucket"])
async def test_a_rate_limit_charges_nothing(do, client, other, algorithm):
    names, spent = map(str, itertools.count()), []

    def make_room():
        while spent:
            spent.pop().settle(0)

    for interruption in interruptions(do, client, make_room):
        name = next(names)
        mine, theirs = (c.rate_limit(name, "5/day", algorithm=algorithm) for c in (client, other))
        spent.append(theirs.acquire(cost=5))
        with interruption:
            await do(mine.acquire, 30, cost=2)
        make_room()
        after = theirs.peek()
        assert after, interruption
        assert after.remaining == (5 if interruption.struck else 3), interruption
