import asyncio
import contextlib
import contextvars
import functools
import inspect
import operator

import pytest

import latchwork as lw


def is_held(name="a"):
    return lw.lock(name).locked()


def plain(n: int = 1):
    """Its docstring."""
    return lw.current().key


async def coroutine(n: int = 1):
    await asyncio.sleep(0)
    return lw.current().key


def generator(n: int = 1):
    yield lw.current().key


async def async_generator(n: int = 1):
    yield lw.current().key


async def result_of(call):
    if inspect.isasyncgen(call):
        call = (item for item in [item async for item in call])
    if inspect.isgenerator(call):
        return next(iter(list(call)), None)
    return await call if inspect.iscoroutine(call) else call


every_kind = pytest.mark.parametrize("function", [plain, coroutine, generator, async_generator])


@every_kind
async def test_the_body_runs_under_the_guard_and_looks_the_same(function, box):
    guarded = lw.lock("a:{n}", wait=0)(function)
    assert inspect.signature(guarded) == inspect.signature(function)
    assert (guarded.__name__, guarded.__doc__) == (function.__name__, function.__doc__)
    for test in (
        inspect.iscoroutinefunction,
        inspect.isgeneratorfunction,
        inspect.isasyncgenfunction,
    ):
        assert test(guarded) == test(function)
    assert await result_of(guarded(7)) == "latchwork:lock:a:7"
    with box.hold_elsewhere("a:7"), pytest.raises(lw.Busy, match="another process"):
        await result_of(guarded(n=7))


@every_kind
async def test_or_skip_gives_nothing_at_once(function, box):
    guard = lw.lock("a").or_skip()
    assert await result_of(guard(function)()) == "latchwork:lock:a"
    with box.hold_elsewhere("a"):
        assert await result_of(guard(function)()) is None
        assert await result_of(guard.run(function)) is None
    with box.outage(), pytest.raises(lw.Unavailable):
        await result_of(guard(function)())


async def test_or_else_gets_the_call(do):
    guard = lw.rate_limit("a", "1/day").or_else(lambda *call: call)
    assert await do(guard.run, max, 1, 2) == 2
    key, function, args, kwargs = await do(guard.run, max, 1, 2, key=abs)
    assert (key, args, kwargs) == ("latchwork:rate_limit:a", (1, 2), {"key": abs})
    assert inspect.unwrap(function) is max


async def test_an_async_handler_is_awaited(box):
    async def instead(key, function, args, kwargs):
        return args

    with box.hold_elsewhere("a"):
        assert await lw.lock("a").or_else(instead)(coroutine)(3) == (3,)


async def test_or_skip_waits_if_the_guard_names_a_wait(box):
    box.hold_elsewhere("a", lease=5)
    call = asyncio.create_task(lw.lock("a", wait=10).or_skip()(coroutine)())
    await asyncio.sleep(0.005)
    box.advance(5)
    assert await call


async def test_a_refusal_in_the_body_is_not_skipped(do, box):
    with box.hold_elsewhere("b"), pytest.raises(lw.Busy):
        await do(lw.lock("a").or_skip().run, lw.lock("b").acquire, 0)
    assert not is_held()


async def test_run_takes_the_name_literally(do):
    assert await do(lw.lock("{n}").run, plain, n=2) == "latchwork:lock:{n}"


def test_every_kind_of_method_and_callable():
    class Shop:
        id = 4

        @lw.lock("{self.id}")
        def method(self):
            return lw.current().key

        @lw.lock("{cls.id}")
        @classmethod
        def of_class(cls):
            return lw.current().key

        static = lw.lock("{n}")(staticmethod(plain))

        def __call__(self, n):
            return lw.current().key

    keys = [Shop().method(), Shop.of_class(), Shop().static(4), lw.lock("{n}")(Shop())(4)]
    keys.append(lw.lock("{n}")(functools.partial(plain, n=4))())
    assert keys == ["latchwork:lock:4"] * 5


def test_a_generator_holds_from_its_first_step_to_its_last():
    @lw.lock("a", reentrant=True)
    def echo():
        try:
            yield (yield "first")
        except KeyError:
            return "caught"

    steps = echo()
    assert not is_held()
    assert next(steps) == "first"
    assert lw.lock("a", reentrant=True).try_acquire() is None
    with pytest.raises(lw.NotHeld):
        lw.current()
    assert steps.send(5) == 5
    with pytest.raises(StopIteration, match="caught"):
        steps.throw(KeyError())
    dropped = echo()
    next(dropped)
    del dropped
    assert not is_held()


async def test_an_async_generator_passes_on_values_errors_and_its_closing():
    @lw.lock("a")
    async def echo():
        try:
            yield (yield "first")
        except KeyError:
            yield "caught"

    steps = echo()
    seen = [await anext(steps), await steps.asend(5), await steps.athrow(KeyError())]
    assert seen == ["first", 5, "caught"]
    assert is_held()
    await steps.aclose()
    assert not is_held()


async def test_a_generator_hears_of_a_loss_at_its_next_step(box):
    steps, async_steps = lw.lock("a")(generator)(), lw.lock("b")(async_generator)()
    next(steps)
    await anext(async_steps)
    box.lose("a")
    box.lose("b")
    await asyncio.sleep(0)  # The consumer is not cancelled.
    with pytest.raises(lw.LockLost):
        next(steps)
    with pytest.raises(lw.LockLost):
        await anext(async_steps)


@pytest.mark.parametrize("context", [lambda: contextvars.copy_context().run, lambda: operator.call])
def test_a_block_within_a_generator_stays_the_generators_own(context):
    @lw.lock("a")
    def nested():
        with lw.lock("b") as inner:
            yield
            assert lw.current() is inner
            yield lw.current(lw.Decision)

    steps = nested()
    context()(next, steps)
    with pytest.raises(lw.NotHeld):
        lw.current()
    with lw.rate_limit("a") as decision:
        assert context()(next, steps) is decision
    steps.close()
    assert not is_held("b")


@pytest.mark.parametrize("function", [coroutine, generator, async_generator])
def test_a_body_that_would_run_after_the_guard_is_refused(function):
    hidden = functools.wraps(function)(lambda: function())
    with pytest.raises(TypeError, match="after the guard has been left"):
        lw.lock("a")(hidden)()
    assert not is_held()


def test_other_slips():
    assert list(lw.lock("a")(lambda: (n for n in [1]))()) == [1]
    with pytest.raises(TypeError, match="gave a coroutine"):
        lw.lock("a").run(lambda: lw.lock("b").acquire.aio())
    with pytest.raises(TypeError, match="generator is not awaited"):
        lw.lock("a").run.aio(async_generator)
    with pytest.raises(TypeError, match="below @contextmanager"):
        lw.lock("a")(contextlib.contextmanager(generator))
    with pytest.raises(TypeError, match="only a function"):
        lw.lock("a")(dict)


async def test_guards_stack_and_a_cost_comes_from_the_call():
    @lw.semaphore("llm", permits=5)
    @lw.rate_limit("llm:{user}", "100/day", cost=lambda user, prompt: len(prompt))
    async def ask(user, prompt):
        return lw.current().key, lw.current(lw.Decision).remaining

    assert await ask("ann", "hello") == ("latchwork:semaphore:llm", 95)
    assert await ask("bob", "hi") == ("latchwork:semaphore:llm", 98)
