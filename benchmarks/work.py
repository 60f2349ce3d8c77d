"""The ways in which programs use a guard.

Each takes `make`, which gives the guard for a name, and a name. It gives one operation twice:
blocking and async.
"""

import itertools

from benchmarks.results import NotAsTitled

# One supply for the whole run, so that no name comes twice.
_numbers = itertools.count()


def block(make, name):
    guard = make(name)

    def step():
        with guard:
            pass

    async def async_step():
        async with guard:
            pass

    return step, async_step


def new_block(make, name):
    def step():
        with make(f"{name}:{next(_numbers)}"):
            pass

    async def async_step():
        async with make(f"{name}:{next(_numbers)}"):
            pass

    return step, async_step


def decorator(make, name):
    guard = make(name + ":{number}")

    @guard
    def ship(number):
        pass

    @guard
    async def async_ship(number):
        pass

    async def async_step():
        await async_ship(next(_numbers))

    return lambda: ship(next(_numbers)), async_step


def by_hand(make, name):
    guard = make(name)

    async def async_step():
        await (await guard.acquire.aio()).release.aio()

    return lambda: guard.acquire().release(), async_step


def try_acquire(make, name):
    call = make(name).try_acquire
    return _checks(call, call.aio)


def check(make, name):
    """For a peer's rate limiter."""
    call = make(name)
    return _checks(call, call)


def new_check(make, name):
    def call():
        return make(f"{name}:{next(_numbers)}")()

    return _checks(call, call)


def _checks(call, async_call):
    def step():
        if not call():
            raise NotAsTitled("a check was refused")

    async def async_step():
        if not await async_call():
            raise NotAsTitled("a check was refused")

    return step, async_step
