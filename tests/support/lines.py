"""Looks into the backend, so that a test can tell when a waiter has taken its seat."""

from latchwork.protocol.commands import InspectGrant


def line_length(guard):
    return guard.__session__().backend.call(InspectGrant(guard.key), 5).numbers[1]


def seconds_left(guard):
    """Until the first of its holds runs out, by the backend's clock."""
    return guard.__session__().backend.call(InspectGrant(guard.key), 5).wake_us / 1e6


async def queue_up(do, guard, coroutine):
    """Start `coroutine`, and return once it is in the guard's line."""
    before = line_length(guard)
    waiter = do.spawn(coroutine)
    await do.until(lambda: waiter.done() or line_length(guard) > before, "a seat")
    assert not waiter.done(), waiter.result()
    return waiter
