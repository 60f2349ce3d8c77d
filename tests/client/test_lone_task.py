"""A task that has a near server to itself reads its answer without the loop's help."""

import asyncio

import pytest
import uvloop

from latchwork.backends.base import LinkError
from latchwork.backends.transport.channel import Channel
from latchwork.protocol.commands import InspectGrant


@pytest.fixture(params=[asyncio.new_event_loop, uvloop.new_event_loop], ids=["asyncio", "uvloop"])
def do(request):
    with asyncio.Runner(loop_factory=request.param) as runner:
        yield runner


async def call(channel, number):
    return (await channel.submit(InspectGrant(str(number)))).number


async def lone_channel(dialer):
    channel = Channel(asyncio.get_running_loop(), dialer, 30)
    first = asyncio.ensure_future(call(channel, 0))
    peer = await asyncio.to_thread(dialer.peer, 0)
    peer.answer(*await asyncio.to_thread(peer.read, 1))
    await first
    assert channel._was_alone
    return channel, peer


async def turns(count):
    for _ in range(count):
        await asyncio.sleep(0)


@pytest.mark.parametrize("is_answered", [False, True])
@pytest.mark.parametrize("delay", [0, 1, 2])
async def test_the_answer_to_a_cancelled_call_goes_to_nobody(do, dialer, delay, is_answered):
    channel, peer = await lone_channel(dialer)
    task = asyncio.ensure_future(call(channel, 1))
    await turns(1 + delay)
    assert peer.read(1) == [1]
    if is_answered:
        peer.answer(1)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    if not is_answered:
        peer.answer(1)
    peer.answer_all()
    assert await call(channel, 2) == 2
    channel.close()


async def test_other_tasks_get_a_turn_in_each_call(do, dialer):
    channel, peer = await lone_channel(dialer)
    for number in range(1, 4):
        pending, turned = channel.submit(InspectGrant(str(number))), []
        peer.answer(*peer.read(1))
        asyncio.get_running_loop().call_soon(turned.append, None)
        assert (await pending).number == number
        assert turned
    channel.close()


@pytest.mark.parametrize("answer", [b"", b"$10\r\n\x93" + b"\xc1" * 9 + b"\r\n:2\r\n"])
async def test_a_broken_or_senseless_answer_fails_all_the_calls_in_flight(do, dialer, answer):
    channel, peer = await lone_channel(dialer)
    calls = asyncio.gather(call(channel, 1), call(channel, 2), return_exceptions=True)
    await asyncio.to_thread(peer.read, 2)
    peer.sock.sendall(answer) if answer else peer.sock.close()
    errors = await asyncio.wait_for(calls, 5)
    assert [(type(error), error.sent) for error in errors] == [(LinkError, True)] * 2
