import dataclasses
import time

import pytest

import latchwork as lw
from tests.support.waiters import waiting


@dataclasses.dataclass
class Job:
    id: int


async def test_items_come_out_in_order_and_once(do, client, other):
    jobs, taker = client.queue("jobs", Job), other.queue("jobs", Job)
    await do(jobs.put, Job(0))
    await do(jobs.put_many, (Job(n) for n in range(1, 5)))
    assert (await do(taker.peek), await do(taker.size)) == (Job(0), 5)
    assert (await do(taker.get), await do(taker.try_get)) == (Job(0), Job(1))
    assert await do(taker.drain, 2) == [Job(2), Job(3)]
    assert await do(taker.drain) == [Job(4)]
    assert await do(taker.try_get) is await do(taker.peek) is await do(taker.try_claim) is None
    with pytest.raises(lw.Timeout, match="has no item due after 10ms"):
        await do(taker.get, "10ms")
    await do(jobs.put, Job(5))
    assert await do(taker.get, 0) == Job(5)  # The wait that ran out has left no waiter behind.


async def test_takers_are_served_in_order_of_arrival(do, client, other):
    takers = [await waiting(do, client, do(client.queue("q").get)) for _ in range(4)]
    await do(other.queue("q").put_many, range(5))
    assert await do(other.queue("q").try_get) == 4
    assert [await taker for taker in takers] == [0, 1, 2, 3]


async def test_delayed_items_come_by_due_time_and_never_early(do, client, other):
    queue = client.queue("q")
    await do(queue.put, "tomorrow", delay="1d")
    taker = await waiting(do, other, do(other.queue("q").get))
    started_at = time.monotonic()
    await do(queue.put, "soon", delay="60ms")
    assert await taker == "soon"
    assert time.monotonic() - started_at >= 0.06
    await do(queue.put, "now")
    await do(queue.put, "overdue", at=time.time() - 60)
    assert await do(queue.drain) == ["overdue", "now"]
    assert (await do(queue.size), await do(queue.peek)) == (1, None)


async def test_a_full_queue_makes_putters_wait_in_order(do, client, other):
    queue = client.queue("q", capacity=2)
    await do(queue.put_many, ["a", "b"])
    assert (await do(queue.try_put, "x"), await do(queue.remaining_capacity)) == (False, 0)
    with pytest.raises(lw.Timeout, match="no room within its capacity of 2 after 10ms"):
        await do(queue.put, "x", wait="10ms")
    with pytest.raises(lw.LimitExceeded, match="can never hold more than 2"):
        await do(queue.put_many, [1, 2, 3])
    putters = [await waiting(do, client, do(queue.put, item)) for item in "cd"]
    assert [await do(other.queue("q").get) for _ in range(4)] == ["a", "b", "c", "d"]
    assert [await putter for putter in putters] == [None, None]
    assert await do(queue.try_put, "e") is True


async def test_without_a_capacity_the_limit_refuses_at_once_and_all_or_none(do, connect, url):
    queue = connect(url, max_queue_items=3).queue("q")
    await do(queue.put_many, [1, 2])
    with pytest.raises(lw.LimitExceeded, match="max_queue_items"):
        await do(queue.put_many, [3, 4])
    assert await do(queue.remaining_capacity) == 1
    assert await do(queue.drain) == [1, 2]


async def test_a_claim_is_acknowledged_on_success_and_back_in_its_place_on_an_error(do, client):
    queue = client.queue("q", capacity=5)
    await do(queue.put_many, ["a", "b"])
    with pytest.raises(KeyError):  # noqa: PT012
        async with do.block(await do(queue.claim)) as delivery:
            assert (await do(queue.size), await do(queue.remaining_capacity)) == (1, 3)
            raise KeyError
    async with do.block(await do(queue.claim)) as delivery:
        assert (delivery.value, delivery.attempts) == ("a", 2)
        assert lw.current(lw.Delivery) is delivery
    assert await do(queue.remaining_capacity) == 4
    with pytest.raises(lw.NotHeld):
        await do(delivery.nack)
    assert await do(queue.drain) == ["b"]


async def test_a_poison_item_ends_among_the_dead_letters(do, client):
    queue = client.queue("q", max_attempts=3)
    await do(queue.put_many, ["poison", "fine"])
    for attempt in (1, 2, 3):
        delivery = await do(queue.claim)
        assert (delivery.value, delivery.attempts) == ("poison", attempt)
        await do(delivery.nack)
    dead = queue.dead_letters
    assert (await do(queue.size), await do(dead.size), await do(dead.peek)) == (1, 1, "poison")
    await do((await do(dead.claim)).nack)
    assert await do(queue.drain) == ["fine"]
    assert await do(dead.drain) == ["poison"]


async def test_an_item_that_fails_to_decode_is_not_lost(do, client):
    await do(client.queue("q").put_many, [1, "two", 3])
    numbers = client.queue("q", int, max_attempts=3)
    with pytest.raises(lw.Undecodable, match="no int"):
        await do(numbers.drain)
    assert await do(numbers.get) == 1
    for take in (numbers.get, numbers.claim):
        assert await do(client.queue("q").peek) == "two"
        with pytest.raises(lw.Undecodable):
            await do(take)
    assert await do(numbers.get) == 3
    assert await do(client.queue("q", str).dead_letters.get) == "two"


async def test_long_and_large_drains_get_everything(do, client):
    queue, blobs = client.queue("q", bytes), [bytes([n]) * 2**20 for n in range(9)]
    await do(queue.put_many, blobs)
    await do(queue.put_many, [b"%d" % n for n in range(1100)])
    assert await do(queue.drain, 5000) == blobs + [b"%d" % n for n in range(1100)]


async def test_delete_removes_items_claims_and_dead_letters(do, client):
    queue = client.queue("q", max_attempts=1)
    await do(queue.put_many, [1, 2, 3, 4])
    await do((await do(queue.claim)).nack)
    assert await do(queue.dead_letters.delete) is True
    await do((await do(queue.claim)).nack)
    delivery = await do(queue.claim)
    assert (await do(queue.delete), await do(queue.delete)) == (True, False)
    assert (await do(queue.size), await do(queue.dead_letters.size)) == (0, 0)
    with pytest.raises(lw.LockLost):
        await do(delivery.ack)
