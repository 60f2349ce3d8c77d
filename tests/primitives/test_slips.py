"""Slips of the pen that Python would let pass, or report only when the harm is done."""

import asyncio
import contextlib
import dataclasses
import inspect
import multiprocessing
from unittest import mock

import pytest

import latchwork as lw
from tests.support.drivers import Asyncio
from tests.support.waiters import waiting


async def run(statement, **names):
    exec(f"async def slip():\n    {statement}", scope := {"asyncio": asyncio, **names})
    return await scope["slip"]()


@pytest.mark.parametrize("call", ["q.get()", "q.drain(n=1)", "lock.acquire(*[1])", "relay()"])
@pytest.mark.parametrize(
    "form",
    [
        "await {}",
        "print(1, (await {}).x)",
        "await asyncio.wait_for({}, timeout=5)",
        "await asyncio.wait_for(fut={}, timeout=max(1, 2))",
        "await asyncio.gather(*[{} for _ in range(2)], return_exceptions=True)",
        "await asyncio.gather(*({} for _ in range(2)))",
        "await asyncio.gather({}, {})",
        "task = asyncio.get_running_loop().create_task({})",
        "from asyncio import shield; await shield({})",
    ],
)
async def test_a_forgotten_aio_takes_nothing(box, form, call):
    q, lock = lw.queue("q"), lw.lock("a")
    q.put("job")
    with pytest.raises(TypeError, match=r"await ….(get|drain|acquire)\.aio\(\)"):
        await run(form.replace("{}", call), q=q, lock=lock, relay=lambda: q.get())
    assert (q.size(), lock.locked()) == (1, False)


@pytest.mark.parametrize(
    "statement",
    [
        "return q.get()",
        "return await echo(q.get())",
        "return await asyncio.wait_for(echo(q.get()), 5)",
        "return (await asyncio.gather(echo(1), echo(value=q.get())))[1]",
        "return await asyncio.wait_for(echo('job'), len(q.get()))",
        "return await asyncio.wait_for(echo('job'), timeout=q.size())",
        "return await echo(*[q.get() for _ in range(1)])",
        "return (await asyncio.gather(*[echo(q.get()) for _ in range(1)]))[0]",
        "return (await asyncio.gather(*map(echo, [q.get() for _ in range(1)])))[0]",
        "return await asyncio.to_thread(q.get)",
        "return await lock.run.aio(q.get)",
    ],
)
async def test_a_blocking_call_on_a_loop_still_gives_its_result(box, statement):
    async def echo(value):
        return value

    lw.queue("q").put("job")
    assert await run(statement, q=lw.queue("q"), lock=lw.lock("a"), echo=echo) == "job"


async def test_a_blocking_claim_on_a_loop_raises_where_it_is_made(box):
    queue = lw.queue("q")
    with pytest.raises(lw.Timeout):
        queue.claim(wait=0)
    queue.put("job")
    delivery = queue.claim(wait=0)
    assert (type(delivery), queue.size()) == (lw.Delivery, 0)


async def test_no_async_form_of_a_claim_blocks_the_loop(box):
    queue = lw.queue("q")

    async def entered():
        async with queue.claim() as delivery:
            return delivery.value

    async def stacked():
        async with contextlib.AsyncExitStack() as stack:
            return (await stack.enter_async_context(queue.claim())).value

    async def awaited():
        async with await queue.claim() as delivery:
            return delivery.value

    for consume in (entered, stacked, awaited):
        consumer = await waiting(Asyncio(), lw.default_client(), consume())
        await queue.put.aio("job")
        assert await consumer == "job"
    assert not queue.delete()


@pytest.mark.parametrize(
    ("slip", "cure"),
    [
        ("not lw.barrier('b', 2).broken", "broken()"),
        ("lw.barrier('b', 2).waiting == 0", "waiting()"),
        ("not lw.lock('a').locked", "locked()"),
        ("not lw.lock('a').owned", "owned()"),
        ("not lw.lock('a').try_acquire", "try_acquire()"),
        ("lw.semaphore('s', 2).available > 0", "available()"),
        ("not lw.rate_limit('r').peek", "peek()"),
        ("lw.latch('l', 1).count != 0", "count()"),
        ("lw.election('e').leader == 'me'", "leader()"),
        ("lw.queue('q').size == 0", "size()"),
        ("not lw.queue('q')", "size()"),
        ("not lw.atomic_bool('f')", "get()"),
        ("not lw.atomic_bool('f').get", "get()"),
        ("lw.atomic_int('n') == 0", "get()"),
        ("0 != lw.atomic_int('n')", "get()"),
        ("lw.atomic_int('n') < 5", "get()"),
        ("lw.atomic('v') in ('open', 'closed')", "get()"),
        ("lw.atomic('v', Job) == Job(1)", "get()"),
    ],
)
def test_testing_what_has_not_been_read_names_the_call_to_make(slip, cure):
    with pytest.raises(TypeError) as raised:
        eval(slip, {"lw": lw, "Job": dataclasses.make_dataclass("Job", [("id", int)])})
    assert f"`{cure}`" in str(raised.value)


def test_a_call_that_is_not_awaited_cannot_be_compared(box):
    pending = lw.atomic_int("n").get.aio()
    with contextlib.closing(pending), pytest.raises(TypeError, match="until it is awaited"):
        assert pending == 0


def test_they_still_serve_as_keys_defaults_and_callbacks(box):
    counter, latch = lw.atomic_int("n"), lw.latch("l", 1)
    assert {counter: 1}[counter] == 1
    assert counter == mock.ANY
    assert counter != lw.atomic_int("m")
    assert inspect.signature(lambda n=counter: n).parameters["n"].default != inspect.Parameter.empty
    multiprocessing.Process(target=latch.count_down).run()
    assert latch.count() == 0


async def test_a_task_may_enter_its_delivery_under_wait_for(box):
    jobs, done = lw.queue("jobs"), []
    jobs.put_many([1, 2])

    async def handle(delivery):
        async with delivery:
            done.append(delivery.value)

    async with asyncio.TaskGroup() as group:
        async for delivery in jobs:
            if delivery.value == 2:
                break
            group.create_task(asyncio.wait_for(handle(delivery), 5))
    assert done == [1]
