import pytest

import latchwork as lw
from tests.support.waiters import waiting


async def test_each_subscriber_gets_what_is_published_after_it_in_order(do, client, other):
    topic = client.topic("news", int)
    await do(topic.publish, -1)
    early = await do(other.topic("news", int).subscribe)
    waiter = await waiting(do, other, do(early.get))
    await do(topic.publish, 0)
    late = await do(topic.subscribe)
    for number in (1, 2):
        await do(topic.publish, number)
    assert [await waiter, await do(early.get), await do(early.get)] == [0, 1, 2]
    assert [await do(late.get), await do(late.try_get), await do(late.try_get)] == [1, 2, None]
    with pytest.raises(lw.Timeout, match="has no new message"):
        await do(late.get, "10ms")


async def test_a_reader_that_falls_behind_is_told_how_far_and_goes_on(do, client):
    topic = client.topic("news", retain=3)
    reader = await do(topic.subscribe)
    for number in range(10):
        await do(topic.publish, number)
    with pytest.raises(lw.Lagged, match="7 messages") as caught:
        await do(reader.get)
    assert (caught.value.count, caught.value.is_exact) == (7, True)
    assert [await do(reader.get) for _ in range(3)] == [7, 8, 9]


async def test_messages_that_a_delete_takes_away_are_reported(do, client):
    topic = client.topic("news")
    behind = await do(topic.subscribe)
    await do(topic.publish, "gone")
    abreast = await do(topic.subscribe)
    assert (await do(topic.delete), await do(topic.delete)) == (True, False)
    await do(topic.publish, "new")
    with pytest.raises(lw.Lagged) as caught:
        await do(behind.get)
    assert caught.value.count == 1
    assert await do(behind.get) == await do(abreast.get) == "new"


async def test_a_callback_gets_every_message_whatever_goes_wrong_with_one(do, client, other):
    heard, errors = [], []
    topic = client.topic("news", int)
    with await do(topic.subscribe, lambda n: heard.append(10 // n), errors.append):
        for value in (1, 0, "two", 5):
            await do(other.topic("news").publish, value)
        await do.until(lambda: len(heard) == 2)
    assert heard == [10, 2]
    assert [type(error) for error in errors] == [ZeroDivisionError, lw.Undecodable]


async def test_readers_that_share_a_subscription_get_each_message_once(do, client):
    topic = client.topic("news", bytes)
    shared = await do(topic.subscribe)
    readers = [await waiting(do, client, do(shared.get)) for _ in range(4)]
    messages = [bytes([number]) * 400_000 for number in range(4)]
    for message in messages:
        await do(topic.publish, message)
    assert sorted([await reader for reader in readers]) == messages
    assert await do(shared.try_get) is None
