"""Looks into the backend, so that a test can tell when a waiter has joined the wait queue."""

from latchwork.protocol.commands import InspectGrant


def waiter_count(guard):
    return guard.__session__().backend.call(InspectGrant(guard.key), 5).numbers[1]


def seconds_left(guard):
    """Until the first of its holds runs out, by the backend's clock."""
    return guard.__session__().backend.call(InspectGrant(guard.key), 5).wake_us / 1e6


async def queue_up(do, guard, coroutine):
    """Start `coroutine`, and return once it is in the guard's wait queue."""
    before = waiter_count(guard)
    waiter = do.spawn(coroutine)
    await do.until(lambda: waiter.done() or waiter_count(guard) > before, "a waiter")
    assert not waiter.done(), waiter.result()
    return waiter
