"""The wire's frames, and the way of commands and replies into and out of them."""

from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any, Final, TypeAlias

import msgspec
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError
from msgspec.structs import asdict

from latchwork.protocol.commands import TAGS, Command, Limit
from latchwork.protocol.limits import MAX_CALLS_PER_FRAME, MAX_FRAME_BYTES
from latchwork.protocol.replies import Reply

PROTOCOL_VERSION: Final = 1

# Failure.Cause
MALFORMED: Final = 0
OVERSIZED: Final = 1
WRONG_VERSION: Final = 2
TRY_AGAIN: Final = 3
UNAUTHORIZED: Final = 4

# Backup.Action
FETCH: Final = 0
UPLOAD: Final = 1
RESTORE: Final = 2
RESTORE_BY_FORCE: Final = 3

MAX_GREETING_BYTES: Final = 4096

Message: TypeAlias = Any


def _load_frame_class() -> Any:
    # A compiled descriptor suits every protobuf runtime; generated code is tied to a few.
    compiled = Path(__file__).with_name("wire.binpb").read_bytes()
    pool = descriptor_pool.DescriptorPool()
    pool.Add(descriptor_pb2.FileDescriptorSet.FromString(compiled).file[0])
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("latchwork.v1.Frame"))


Frame: Final = _load_frame_class()


class FrameError(Exception):
    """The peer sent something that ends the connection."""

    def __init__(self, cause: int, message: str) -> None:
        super().__init__(message)
        self.cause = cause


def pack(**fields: object) -> bytes:
    body: bytes = Frame(**fields).SerializeToString()
    return len(body).to_bytes(4) + body


def pack_calls(commands: Sequence[Command]) -> bytes:
    calls = []
    for command in commands:
        fields = asdict(command)
        if "limits" in fields:
            fields["limits"] = [asdict(limit) for limit in fields["limits"]]
        calls.append({TAGS[type(command)]: fields})
    return _pack_batch("calls", calls)


PLAIN_DONE: Final = pack(replies=[{}])
"""The answer to a lone release, put or renewal, which both ends know by sight."""

_PLAIN_REPLIES: Final = [Reply()]


def pack_replies(replies: Sequence[Reply]) -> bytes:
    if replies == _PLAIN_REPLIES:
        return PLAIN_DONE
    return _pack_batch(
        "replies",
        [
            {
                "status": reply.status,
                "number": reply.number,
                "numbers": reply.numbers,
                "values": reply.values,
                "wake_us": reply.wake_us,
            }
            if reply.status or reply.numbers or reply.values
            else {"number": reply.number}
            for reply in replies
        ],
    )


def _pack_batch(field: str, batch: list[Any]) -> bytes:
    if len(batch) <= MAX_CALLS_PER_FRAME:
        body: bytes = Frame(**{field: batch}).SerializeToString()
        if len(body) <= MAX_FRAME_BYTES or len(batch) == 1:
            return len(body).to_bytes(4) + body
    half = len(batch) // 2
    return _pack_batch(field, batch[:half]) + _pack_batch(field, batch[half:])


def unpack_replies(frame: Message) -> list[Reply]:
    return [
        Reply(reply.status, reply.number, reply.numbers, reply.values, reply.wake_us)
        for reply in frame.replies
    ]


def _command_reader(kind: type[Command], tag: str) -> Callable[[Message], Command]:
    names = kind.__struct_fields__
    fields = attrgetter(*names) if len(names) > 1 else lambda message: (message.key,)
    limit_fields = attrgetter(*Limit.__struct_fields__)
    limits_at = names.index("limits") + 1 if "limits" in names else 0
    has_values = names[-1] == "values"

    def read(message: Message) -> Command:
        row = [tag, *fields(message)]
        if limits_at:
            row[limits_at] = [limit_fields(limit) for limit in row[limits_at]]
        elif has_values:
            row[-1] = row[-1][:]
        return msgspec.convert(row, kind)

    return read


_READERS: Final = {tag: _command_reader(kind, tag) for kind, tag in TAGS.items()}


def unpack_calls(frame: Message) -> list[Command]:
    """The frame's commands, checked against their bounds."""
    if len(frame.calls) > MAX_CALLS_PER_FRAME:
        raise FrameError(OVERSIZED, f"a frame may hold {MAX_CALLS_PER_FRAME} calls at most")
    commands = []
    for call in frame.calls:
        tag = call.WhichOneof("command")
        if tag is None:
            raise FrameError(MALFORMED, "a call holds no command that this server knows")
        try:
            commands.append(_READERS[tag](getattr(call, tag)))
        except msgspec.ValidationError as error:
            raise FrameError(MALFORMED, f"a field of {tag} is out of bounds: {error}") from None
    return commands


class FrameReader:
    """Cuts a stream into frames. A frame that is too long is refused on its length alone."""

    def __init__(self) -> None:
        self.max_bytes = MAX_GREETING_BYTES
        self._partial = bytearray()
        self._needed = 0

    def is_plain_done(self, data: bytes) -> bool:
        return data == PLAIN_DONE and not self._partial

    def feed(self, data: bytes) -> Iterator[Message]:
        if self._partial:
            self._partial += data
            if len(self._partial) < self._needed:
                return
            data, self._partial = bytes(self._partial), bytearray()
        start, size = 0, len(data)
        while start < size:
            end = start + 4
            if end <= size:
                length = int.from_bytes(data[start:end])
                if length > self.max_bytes:
                    raise FrameError(
                        OVERSIZED,
                        f"a frame of {length:,} bytes is past the limit of {self.max_bytes:,}",
                    )
                end += length
            if end > size:
                self._partial += data[start:]
                self._needed = end - start
                return
            try:
                frame = Frame.FromString(data[start + 4 : end])
            except DecodeError:
                raise FrameError(MALFORMED, "a frame is not valid Protobuf") from None
            yield frame
            start = end
