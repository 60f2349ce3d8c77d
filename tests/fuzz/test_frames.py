"""What comes off the wire, at either end."""

import asyncio

import pytest

from latchwork.protocol import frames
from latchwork.protocol.commands import TAGS
from latchwork.protocol.frames import FrameReader
from latchwork.protocol.limits import DEFAULT_BUDGET_BYTES, MAX_FRAME_BYTES
from latchwork.protocol.replies import FAULT, Reply
from latchwork.server.connection import Connection
from latchwork.server.service import Service, build_engine
from tests.fuzz.commands import KERNELS, any_command, history, store
from tests.fuzz.fuzzing import fuzz, mangle, randoms, split


def read_frames(pieces, kinds=(Reply,)):
    reader = FrameReader(kinds)
    reader.max_bytes = MAX_FRAME_BYTES
    return [frame for piece in pieces for frame in reader.feed(piece)]


@fuzz(60, random=randoms)
def test_commands_arrive_as_they_were_sent_however_the_stream_is_cut(random):
    batches = [[any_command(random) for _ in range(random.randint(1, 9))] for _ in range(4)]
    stream = b"".join(map(frames.pack_calls, batches))
    assert list(map(frames.unpack_calls, read_frames(split(random, stream)))) == batches
    assert (
        read_frames(split(random, b"".join(map(frames.pack_compactly, batches))), TAGS) == batches
    )


@pytest.mark.parametrize("kernel", KERNELS)
@fuzz(25, random=randoms)
def test_any_commands_in_bounds_give_replies_that_can_be_sent_and_rows_that_load(kernel, random):
    rows = {}
    for reply, changes in history(random, [kernel], 120):
        for pack in (frames.pack_replies, frames.pack_compactly):
            [[arrived]] = map(frames.unpack_replies, read_frames([pack([reply])]))
            assert (arrived.status, arrived.number) == (reply.status, reply.number)
            assert list(arrived.numbers) == list(reply.numbers)
            assert list(arrived.values) == list(reply.values)
        store(rows, changes)
    engine, clock = build_engine(rows.items(), DEFAULT_BUDGET_BYTES)
    engine.sweep(clock.now_us() + 10**15, 10)


class Recorder(asyncio.Transport):
    def __init__(self):
        super().__init__()
        self.written = []
        self.write = self.written.append

    def is_closing(self):
        return False

    def can_write_eof(self):
        return False

    def abort(self):
        pass


@pytest.mark.parametrize("is_compact", [False, True])
@fuzz(100, random=randoms)
def test_a_mangled_stream_is_answered_or_refused_with_a_cause(is_compact, random):
    greeting = {"protocol": frames.PROTOCOL_VERSION, "inbox": "i" * 16, "compact": is_compact}
    pack = frames.pack_compactly if is_compact else frames.pack_calls
    batches = [[any_command(random) for _ in range(3)] for _ in range(3)]
    stream = frames.pack(hello=greeting) + b"".join(map(pack, batches))

    async def serve():
        service, transport = Service(DEFAULT_BUDGET_BYTES), Recorder()
        connection = Connection(service)
        connection.connection_made(transport)
        for piece in split(random, mangle(random, stream)):
            connection.data_received(piece)
        connection.eof_received()
        await asyncio.sleep(0)
        return service.applied, read_frames(transport.written)

    applied, answers = asyncio.run(serve())
    replies = [reply for frame in answers for reply in frames.unpack_replies(frame)]
    assert len(replies) == applied
    assert FAULT not in [reply.status for reply in replies]
    failures = [type(frame) is not list and bool(frame.failure.message) for frame in answers]
    assert failures == [False] * len(answers[1:]) + [True]
