"""Leaving a block releases the hold that entering it took."""

import _thread
import asyncio
import contextlib
import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import latchwork as lw


class Wrapper:
    def __init__(self, guard):
        self.guard = guard

    def __enter__(self):
        return self.guard.__enter__()

    def __exit__(self, *outcome):
        return self.guard.__exit__(*outcome)


def is_released(hold):
    return repr(hold).endswith("released>")


def held(guard):
    with guard as hold:
        yield hold


def test_blocks_of_one_guard_may_end_in_any_order_on_any_thread():
    pool = lw.semaphore("a", 2)
    first, second = held(pool), held(pool)
    holds = next(first), next(second)
    with ThreadPoolExecutor(1) as thread:
        thread.submit(first.close).result()
    assert [is_released(hold) for hold in holds] == [True, False]


def test_exit_stacks_release_their_own():
    pool = lw.semaphore("a", 2)
    first, second = contextlib.ExitStack(), contextlib.ExitStack()
    holds = first.enter_context(pool), second.enter_context(pool)
    first.close()
    assert [is_released(hold) for hold in holds] == [True, False]
    second.pop_all().close()
    assert pool.available() == 2


def test_threads_that_share_a_wrapper_release_their_own():
    wrapper = Wrapper(lw.semaphore("a", 2))
    with ThreadPoolExecutor(1) as thread:
        with wrapper as mine:
            theirs = thread.submit(wrapper.__enter__).result()
        assert (is_released(mine), is_released(theirs)) == (True, False)


def test_current_is_the_innermost_hold_and_a_block_may_release_early():
    with lw.lock("a") as outer:
        with lw.lock("b") as inner, lw.rate_limit("c"):
            assert lw.current() is inner
            inner.release()
        assert lw.current() is outer
    with pytest.raises(lw.NotHeld, match="no guard around"):
        lw.current()


def test_a_pool_thread_does_not_reenter_another_requests_block():
    lock = lw.lock("a", reentrant=True)
    dependency = held(lock)
    contextvars.Context().run(next, dependency)
    assert contextvars.Context().run(lock.try_acquire) is None


def test_reentry_costs_no_round_trip(box):
    lock = lw.lock("a", reentrant=True)
    with lock, box.outage(), lock as inner:
        with pytest.raises(ValueError, match="entered twice"):
            inner.detach()
        assert lock.owned()


async def test_a_hold_from_wait_for_is_the_callers():
    lock = lw.lock("a")
    await asyncio.wait_for(lock.acquire.aio(), 30)
    assert lock.owned()
    await lock.release.aio()


@pytest.mark.parametrize("turns", range(12))
async def test_a_task_cancelled_again_and_again_leaves_nothing(turns):
    async def work():
        async with lw.lock("a", "b"):
            await asyncio.sleep(0)

    task = asyncio.create_task(work())
    for _ in range(turns):
        await asyncio.sleep(0)
    while not task.done():
        task.cancel()
        await asyncio.sleep(0)
    assert not lw.lock("a", "b").locked()


def test_a_resume_that_fails_half_way_ends_the_whole_hold(box, monkeypatch):
    ticket, apply, seen = lw.lock("a", "b", "c").acquire().detach(), box._store.apply, []

    def fail_at_the_second(command):
        seen.append(command)
        if len(seen) == 2:
            raise KeyboardInterrupt
        return apply(command)

    monkeypatch.setattr(box._store, "apply", fail_at_the_second)
    with pytest.raises(KeyboardInterrupt):
        lw.resume(ticket)
    assert not lw.lock("a", "b", "c").locked()


def test_a_stack_that_is_closed_elsewhere_releases_its_own_hold_and_no_other():
    pool = lw.semaphore("a", 3)
    with contextlib.ExitStack() as stack:
        passed_on, moved = stack.enter_context(pool), stack.pop_all()
    with pool as mine, ThreadPoolExecutor(1) as thread:
        thread.submit(moved.close).result()
        assert (is_released(passed_on), is_released(mine)) == (True, False)


async def test_an_async_stack_that_is_closed_by_another_task_does_so_too():
    pool, stack = lw.semaphore("a", 3), contextlib.AsyncExitStack()
    passed_on = await stack.enter_async_context(pool)
    async with pool as mine:
        await asyncio.create_task(stack.pop_all().aclose())
        assert (is_released(passed_on), is_released(mine)) == (True, False)


def test_an_exit_by_hand_that_could_mean_several_holds_releases_none():
    wrapper = Wrapper(pool := lw.semaphore("a", 3))
    with pool as in_statement, ThreadPoolExecutor(1) as thread:
        with pytest.raises(lw.NotHeld, match="more often than it was entered"):
            thread.submit(wrapper.__exit__, None, None, None).result()
        holds = [in_statement, wrapper.__enter__(), wrapper.__enter__()]
        with pytest.raises(lw.NotHeld, match="no telling which hold"):
            thread.submit(wrapper.__exit__, None, None, None).result()
        assert not any(map(is_released, holds))
        wrapper.__exit__(None, None, None)
        thread.submit(wrapper.__exit__, None, None, None).result()
        assert [is_released(hold) for hold in holds] == [False, True, True]


def test_exits_that_are_looked_up_after_their_entries_are_not_taken_for_the_next_ones(box):
    pool, exits, holds = lw.semaphore("a", 3), [], []
    for _ in range(2):
        holds.append(pool.__enter__())
        exits.append(pool.__exit__)
    exits.clear()
    box.advance("5m")
    assert [hold.lost or is_released(hold) for hold in holds] == [False, False]
    for _ in holds:
        pool.__exit__(None, None, None)


def test_a_block_whose_exit_is_never_called_is_released_by_the_monitor(box, caplog):
    stack, context = contextlib.ExitStack(), contextvars.Context()
    hold = context.run(stack.enter_context, lw.lock("a", reentrant=True))
    box.advance("5m")
    hold.check()
    del stack
    assert not lw.lock("a").owned()
    with pytest.raises(lw.NotHeld, match="no guard around"):
        context.run(lw.current)
    box.advance(11)
    assert (hold.lost, lw.lock("a").locked()) == (True, False)
    assert "ended without releasing it" in caplog.text


def test_a_foreign_thread_leaves_no_dummy_behind():
    before, is_done = threading.enumerate(), threading.Event()
    _thread.start_new_thread(lambda: (lw.lock("a").run(int), is_done.set()), ())
    assert is_done.wait(20)
    assert threading.enumerate() == before


def test_an_exit_that_was_saved_serves_a_second_entry():
    lock = lw.lock("a")
    enter, leave = lock.__enter__, lock.__exit__
    for _ in range(2):
        hold = enter()
        leave(None, None, None)
        assert is_released(hold)


def test_holds_that_another_context_manager_collects_are_renewed(box):
    class Holds(list, contextlib.nullcontext):
        def __enter__(self):
            return self

    with Holds(map(lambda name: lw.lock(name).acquire(), "ab")) as holds:  # noqa: C417
        box.advance("5m")
        assert [hold.lost for hold in holds] == [False, False]
