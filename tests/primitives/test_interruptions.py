"""Cancellation at every step of every call: nothing is lost, counted twice or left behind."""

import itertools

import pytest

import latchwork as lw
from tests.support.interruptions import interruptions
from tests.support.servers import eventually


def once(action):
    """For `on_pause`, which may be called again by a clean-up."""
    pending = [action]
    return lambda: pending and pending.pop()()


class Scene:
    """Gives each round of a test a name of its own, and something to do when its call pauses."""

    def __init__(self):
        self._numbers = itertools.count()
        self.on_pause = lambda: None

    def rounds(self, do, client):
        for interruption in interruptions(do, client, lambda: self.on_pause()):
            yield interruption, f"name{next(self._numbers)}"


async def test_an_interrupted_get_loses_no_item_and_keeps_their_order(do, client, other):
    scene = Scene()
    for is_waiting in (False, True):
        for interruption, name in scene.rounds(do, client):
            put = scene.on_pause = once(lambda name=name: other.queue(name).put_many([1, 2]))
            got = []
            if not is_waiting:
                put()
            with interruption:
                got.append(await do(client.queue(name).get))
            put()
            assert got + other.queue(name).drain() == [1, 2], interruption


async def test_an_interrupted_drain_loses_no_item(do, client, other, monkeypatch):
    monkeypatch.setattr("latchwork.primitives.queues.consumer._MOST_ITEMS_PER_TAKE", 2)
    for interruption, name in Scene().rounds(do, client):
        other.queue(name).put_many(range(5))
        got = []
        with interruption:
            got += await do(client.queue(name).drain)
        assert got + other.queue(name).drain() == list(range(5)), interruption


async def test_an_interrupted_claim_is_done_or_comes_back(do, client, other):
    scene = Scene()
    for interruption, name in scene.rounds(do, client):
        put = scene.on_pause = once(lambda name=name: other.queue(name).put("job"))
        done = []
        with interruption:
            async with do.block(await do(client.queue(name).claim)) as delivery:
                done.append(delivery.value)
        put()
        if (again := other.queue(name).try_claim()) is not None:
            assert again.attempts == 1, interruption
            done.append(again.value)
            again.ack()
        assert done == ["job"], interruption
        assert not other.queue(name).delete()


async def test_an_interrupted_put_leaves_no_waiter_and_puts_once_at_most(do, client, other):
    scene = Scene()
    for interruption, name in scene.rounds(do, client):
        queue = other.queue(name, capacity=1)
        queue.put("first")
        make_room = scene.on_pause = once(queue.get)
        with interruption:
            await do(client.queue(name, capacity=1).put, "second")
        make_room()
        assert queue.drain() in ([["second"], []] if interruption.struck else [["second"]])
        assert queue.try_put("third"), interruption


async def test_an_interrupted_party_leaves_nobody_waiting(do, client, other):
    scene = Scene()
    for interruption, name in scene.rounds(do, client):
        barrier, indexes = other.barrier(name, 2), []
        scene.on_pause = once(lambda barrier=barrier, seen=indexes: seen.append(barrier.wait(0)))
        with interruption:
            indexes.append(await do(client.barrier(name, 2).wait))
        assert barrier.waiting() == 0, interruption
        assert not (indexes and barrier.broken()), interruption
        assert interruption.struck or indexes == [1, 0]
        assert not client.__session__().leases.leases()


async def test_an_interrupted_phaser_party_does_not_stay_registered(do, client, other):
    scene = Scene()
    for interruption, name in scene.rounds(do, client):
        with other.phaser(name).register() as stayer:
            scene.on_pause = once(stayer.arrive)
            with interruption:
                async with do.block(await do(client.phaser(name).register)) as party:
                    await do(party.arrive_and_wait)
            assert other.phaser(name).state().registered == 1, interruption


async def test_an_interrupted_reader_misses_no_message(do, client, other):
    scene = Scene()
    for interruption, name in scene.rounds(do, client):
        reader, got = client.topic(name).subscribe(), []
        publish = scene.on_pause = once(lambda name=name: other.topic(name).publish("news"))
        with interruption:
            got.append(await do(reader.get))
        publish()
        assert got + list(iter(reader.try_get, None)) == ["news"], interruption


async def test_an_interrupted_wait_on_a_cell_leaves_the_wait_queue(do, client, connect, url):
    scene, strict = Scene(), connect(url, max_waiters=1)
    for interruption, name in scene.rounds(do, client):
        scene.on_pause = once(lambda name=name: strict.timer(name).schedule(0))
        with interruption:
            await do(client.timer(name).wait)
        strict.timer(name).schedule("1h")
        with pytest.raises(lw.Timeout):  # A full wait queue would raise LimitExceeded.
            await do(strict.timer(name).wait, "1ms")


async def test_an_interrupted_condition_waiter_holds_its_lock_or_knows_otherwise(do, client, other):
    scene = Scene()
    for interruption, name in scene.rounds(do, client):

        def notify(lock=other.lock(name)):  # noqa: B008
            eventually(lambda: not client.__session__().leases.sender.undelivered())
            return lock.or_skip().run(lock.condition("c").notify)

        scene.on_pause = notify
        lock = client.lock(name, on_lost="ignore")
        async with do.block(lock) as hold:
            with interruption:
                await do(lock.condition("c").wait)
            assert other.lock(name).locked() is not hold.lost, interruption
        assert notify() == 0, interruption
