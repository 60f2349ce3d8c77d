"""Who settles a delivery, and what counts as a failed attempt."""

import asyncio
import contextlib

import pytest

import latchwork as lw
from tests.support.children import Child
from tests.support.drivers import Asyncio
from tests.support.servers import eventually


def next_attempt(queue):
    with queue.claim(wait=10) as delivery:
        return delivery.attempts


async def test_jobs_that_are_handed_to_tasks_are_not_acknowledged_by_the_loop(client):
    queue = client.queue("q")
    queue.put_many([1, 2, 3])

    async def handle(delivery):
        await asyncio.Event().wait()

    with pytest.raises(ExceptionGroup) as raised:  # noqa: PT012
        async with asyncio.TaskGroup() as group:
            async for delivery in queue:
                group.create_task(handle(delivery))
    assert raised.group_contains(lw.Unsettled, match="async with delivery:")
    assert queue.drain() == [1, 2, 3]


async def test_tasks_that_enter_their_deliveries_work_side_by_side(client):
    queue, all_begun = client.queue("q", max_attempts=1), asyncio.Barrier(3)
    queue.put_many([1, 2, 3])

    async def handle(delivery):
        with contextlib.suppress(KeyError):
            async with delivery:
                await all_begun.wait()
                if delivery.value == 2:
                    raise KeyError

    async with asyncio.TaskGroup() as group, contextlib.aclosing(aiter(queue)) as deliveries:
        for _ in range(3):
            group.create_task(handle(await anext(deliveries)))
        await asyncio.sleep(0)
    assert (queue.drain(), queue.dead_letters.drain()) == ([], [2])


async def test_going_on_past_a_delivery_puts_it_back_and_shows_the_right_form(do, client):
    queue = client.queue("q", max_attempts=1)
    queue.put_many([1, 2])
    with pytest.raises(lw.Unsettled, match=r"for delivery in queue:\n +(async )?with delivery:"):  # noqa: PT012
        if isinstance(do, Asyncio):
            async for delivery in queue:
                assert delivery.value == 1
        for delivery in queue:
            assert delivery.value == 1
    with pytest.raises(lw.NotHeld):
        delivery.ack()
    assert queue.drain() == [1, 2]


def test_a_loop_takes_a_block_an_ack_or_a_nack(box, caplog):
    lw.queue("q").put_many([1, "unreadable", 2, 3, 4])
    queue, seen = lw.queue("q", int), []
    for delivery in queue:
        seen.append((delivery.value, delivery.attempts))
        if seen[-1] == (2, 1):
            delivery.nack()
        elif seen[-1] == (2, 2):
            box.lose("q")
        elif delivery.value == 1:
            delivery.ack()
        else:
            with delivery:
                if delivery.value == 3:
                    break
    assert seen == [(1, 1), (2, 1), (2, 2), (2, 3), (3, 1)]
    assert (queue.drain(), lw.queue("q").dead_letters.drain()) == ([4], ["unreadable"])
    assert "no int" in caplog.text
    with pytest.raises(TypeError, match="would claim"):
        assert 1 in queue


@pytest.mark.parametrize("form", ["claim", "loop", "bare loop"])
async def test_cancelling_a_worker_spends_no_attempt(client, form):
    queue, at_work = client.queue("q", max_attempts=2), asyncio.Queue()
    queue.put("healthy")

    async def work_on(delivery):
        at_work.put_nowait((delivery.value, delivery.attempts))
        await asyncio.Event().wait()

    async def worker():
        if form == "claim":
            async with queue.claim() as delivery:
                await work_on(delivery)
        async for delivery in queue:
            async with delivery if form == "loop" else contextlib.nullcontext():
                await work_on(delivery)

    for _ in range(5):
        task = asyncio.create_task(worker())
        assert await at_work.get() == ("healthy", 1)
        task.cancel()
        await asyncio.wait([task])
    assert await asyncio.to_thread(next_attempt, queue) == 1


def test_leaving_a_loop_spends_an_attempt_only_if_the_value_was_read(client):
    queue = client.queue("q")
    queue.put("job")
    for _ in range(6):
        for delivery in queue:
            assert delivery.attempts == 1
            break
    with pytest.raises(KeyError):  # noqa: PT012
        for delivery in queue:
            raise KeyError(delivery.value)
    assert next_attempt(queue) == 2


@pytest.mark.parametrize(
    ("error", "attempt"),
    [
        (KeyboardInterrupt(), 1),
        (SystemExit(143), 1),
        (BaseExceptionGroup("", [KeyboardInterrupt()]), 1),
        (BaseExceptionGroup("", [KeyboardInterrupt(), KeyError()]), 2),
        (TimeoutError(), 2),
        (BaseException("such as gevent's Timeout"), 2),
    ],
)
def test_an_exception_spends_an_attempt_and_a_shutdown_does_not(box, error, attempt):
    queue = lw.queue("q")
    queue.put("job")
    with pytest.raises(type(error)), queue.claim():
        raise error
    assert next_attempt(queue) == attempt


@pytest.mark.parametrize(
    ("ending", "attempt"),
    [
        ("client.close()", 1),
        ("sys.exit(0)", 1),
        ("raise KeyboardInterrupt", 1),
        ("raise KeyError", 2),
        ("with client: raise KeyError", 2),
        ("os._exit(1)", 2),
    ],
)
def test_a_claim_taken_by_hand_counts_if_its_process_fails(connect, server_url, ending, attempt):
    def worker(url, namespace, ending):
        client = lw.Client(url, namespace=namespace)
        say(client.queue("q").claim(lease="1s").value)  # noqa: F821
        exec(ending)

    client = connect(server_url)
    client.queue("q").put("job")
    with Child(worker, server_url, client.settings.namespace, ending) as child:
        assert child.hear() == "job"
        eventually(client.queue("q").size)
    assert next_attempt(client.queue("q")) == attempt
