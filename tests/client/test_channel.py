import asyncio

import pytest

from latchwork.backends.base import LinkError
from latchwork.backends.transport.channel import Channel
from latchwork.protocol.commands import InspectGrant


async def test_after_an_interrupted_read_no_call_gets_the_next_ones_reply(dialer, monkeypatch):
    loop, has_struck = asyncio.get_running_loop(), asyncio.Event()
    loop.set_exception_handler(lambda *_: has_struck.set())
    channel = Channel(loop, dialer, 30)
    calls = [channel.submit(InspectGrant(key)) for key in "12"]
    peer = await asyncio.to_thread(dialer.peer, 0)
    assert await asyncio.to_thread(peer.read, 2) == [1, 2]

    def interrupt(data):
        monkeypatch.undo()
        peer.answer(2)
        raise LookupError

    monkeypatch.setattr(peer.link.codec, "decode", interrupt)
    peer.answer(1)
    await has_struck.wait()
    for call in calls:
        with pytest.raises(LinkError):
            await call
