"""Operations that rows of several groups measure."""

TASKS = 64


def cycle(guard):
    """One acquire and one release."""

    def step():
        with guard:
            pass

    return step


def async_cycle(guard):
    async def step():
        async with guard:
            pass

    return step


def async_cycles(make_guard, tasks=TASKS):
    """For that many tasks, each with a guard of its own from `make_guard(name)`."""
    return [async_cycle(make_guard(f"task{number}")) for number in range(tasks)]
