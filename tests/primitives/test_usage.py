"""Ways of calling that do not depend on the backend."""

import asyncio
import pickle
import threading

import pytest
import redis

import latchwork as lw
from tests.support.drivers import Asyncio, Blocking
from tests.support.servers import eventually
from tests.support.waiters import waiting


async def test_claiming_under_asyncio_never_blocks_the_loop(box):
    queue, do = lw.queue("q"), Asyncio()

    async def consume(claim):
        async with claim() as delivery:
            return delivery.value

    for claim in (queue.claim, queue.claim.aio):
        consumer = await waiting(do, lw.default_client(), consume(claim))
        await queue.put.aio("job")
        assert await consumer == "job"
    assert not await queue.delete.aio()


async def test_async_iteration_rides_out_an_outage(box):
    queue, reader, seen, do = lw.queue("q"), lw.topic("t").subscribe(), [], Asyncio()

    async def consume():
        async for delivery in queue:
            async with delivery:
                seen.append(delivery.value)

    async def read():
        seen.extend([message async for message in reader])

    with box.outage():
        consumer, listener = do.spawn(consume()), do.spawn(read())
        await asyncio.sleep(0.01)
    await queue.put.aio("job")
    await lw.topic("t").publish.aio("news")
    await do.until(lambda: seen and reader._cursor[1] and not reader._fetched)
    reader.close()
    await listener
    consumer.cancel()
    assert seen == ["job", "news"]


def test_closing_a_subscription_ends_its_iteration_and_its_thread(box):
    do, before = Blocking(), set(threading.enumerate())

    async def read():
        return list(reader)

    with lw.topic("t").subscribe() as reader:
        iteration = do.run(waiting(do, lw.default_client(), read()))
    assert iteration.result(20) == []
    lw.topic("t").subscribe(print).close()
    eventually(lambda: set(threading.enumerate()) <= before)
    with pytest.raises(lw.ConfigError, match="has been closed"):
        reader.get()


async def test_async_functions_are_awaited_under_asyncio_and_refused_otherwise(box):
    heard, number = asyncio.Queue(), lw.atomic_int("n")

    async def bump(old=0):
        return old + 1

    async with lw.topic("t").subscribe.aio(heard.put):
        await lw.topic("t").publish.aio("news")
        assert await heard.get() == "news"
    assert await number.update.aio(bump) == 1
    assert await lw.barrier("b", 1, number.add.aio).wait.aio() == 0
    async with lw.lock("a"):
        assert await lw.lock("a").condition("c").wait_for.aio(number.get.aio) == 2
    with pytest.raises(TypeError, match="an async function was given to a blocking call"):
        number.update(bump)
    with pytest.raises(TypeError, match="needs a running event loop"):
        await asyncio.to_thread(lw.topic("t").subscribe, bump)


def test_a_campaign_decorates_under_its_literal_name(box):
    election = lw.election("{region}", str)

    @election.campaign("me")
    def lead(region):
        return election.leader(), lw.current().key, next(iter(election.observe()))

    assert lead("eu") == ("me", election.key, "me")


def test_a_hold_taken_by_hand_can_be_given_to_a_block(box):
    with lw.lock("a").acquire() as hold:
        assert lw.current() is hold
        with pytest.raises(lw.NotHeld, match="in a block already"), hold:
            pass
    assert not lw.lock("a").locked()


@pytest.mark.parametrize(
    "error",
    [lw.Lagged("late", "key", 3, False), lw.BarrierTimeout("late", "key"), lw.Overflow("big")],
)
def test_errors_can_be_pickled(error):
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), str(copy), vars(copy)) == (type(error), str(error), vars(error))


def test_on_redis_only_data_without_a_ttl_is_kept_for_good(connect, redis_url, namespace):
    client = connect(redis_url)
    client.atomic_int("kept").add(1)
    client.atomic_int("brief", ttl="1h").add(1)
    for name in ("kept", "emptied", "deleted"):
        client.queue(name).put(1)
    client.queue("emptied").get()
    client.queue("deleted").delete()
    client.queue("refilled").put(1)
    client.queue("refilled").claim().ack()
    client.queue("refilled").put(2)
    client.barrier("broken", 2).abort()
    client.phaser("open").register()
    with redis.Redis.from_url(redis_url, decode_responses=True) as raw:
        lives = {key.partition(":")[2]: raw.ttl(key) for key in raw.keys(f"{namespace}:*")}
    kept = {name for name, seconds in lives.items() if seconds == -1}
    assert kept == {"atomic:kept", "queue:kept", "queue:refilled"}
    assert min(lives["atomic:brief"], lives["barrier:broken"]) > 3600
    assert max(lives["queue:emptied"], lives["queue:deleted"]) <= 62
    assert 30 < lives["phaser:open"] <= 92


def test_the_sandbox_can_take_away_a_leadership_or_a_claim(box):
    lw.queue("q").put("job")
    for name, grant in (
        ("e", lw.election("e").campaign("me").acquire()),
        ("q", lw.queue("q").claim()),
    ):
        box.lose(name)
        assert grant.lost
    assert lw.queue("q").claim(0).attempts == 2
    with box.hold_elsewhere("e"):
        assert not lw.election("e").campaign("me").try_acquire()


def test_results_keep_the_modules_that_stored_pickles_name():
    kinds = lw.Decision, lw.Stamped, lw.PhaserState, lw.TimerState
    modules = [kind.__module__.removeprefix("latchwork.primitives.") for kind in kinds]
    assert modules == ["decision", "atomic", "phaser", "timer"]
