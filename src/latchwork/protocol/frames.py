"""The wire's frames, and the way of commands and replies into and out of them.

A frame is Protobuf, which any language can speak. A batch of calls or replies may instead be a
compact frame, which is MessagePack: Python reads and writes that in a tenth of the time.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any, Final, TypeAlias, Union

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

_COMPACT_MARK: Final = b"\0"  # No Protobuf message starts so.
_REPLY_FIELDS: Final = ("status", "number", "numbers", "values", "wake_us")

_as_msgpack: Final = msgspec.msgpack.Encoder().encode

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
    return _pack_batch(_calls_as_protobuf, commands)


def pack_replies(replies: Sequence[Reply]) -> bytes:
    return _pack_batch(_replies_as_protobuf, replies)


def pack_compactly(batch: Sequence[Command] | Sequence[Reply]) -> bytes:
    return _pack_batch(_as_msgpack, batch, _COMPACT_MARK)


def _pack_batch(encode: Callable[[Any], bytes], batch: Sequence[Any], mark: bytes = b"") -> bytes:
    if len(batch) <= MAX_CALLS_PER_FRAME:
        body: bytes = encode(batch)
        if (size := len(mark) + len(body)) <= MAX_FRAME_BYTES or len(batch) == 1:
            return size.to_bytes(4) + mark + body
    half = len(batch) // 2
    return _pack_batch(encode, batch[:half], mark) + _pack_batch(encode, batch[half:], mark)


def _calls_as_protobuf(commands: Sequence[Command]) -> Any:
    calls = []
    for command in commands:
        fields = asdict(command)
        if "limits" in fields:
            fields["limits"] = [asdict(limit) for limit in fields["limits"]]
        calls.append({TAGS[type(command)]: fields})
    return Frame(calls=calls).SerializeToString()


def _replies_as_protobuf(replies: Sequence[Reply]) -> Any:
    fields = [{name: getattr(reply, name) for name in _REPLY_FIELDS} for reply in replies]
    return Frame(replies=fields).SerializeToString()


def unpack_replies(frame: Message) -> list[Reply]:
    if type(frame) is list:
        return frame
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


@functools.cache
def _batch_decoder(kinds: tuple[type, ...]) -> Callable[[Any], Any]:
    bounds = msgspec.Meta(min_length=1, max_length=MAX_CALLS_PER_FRAME)
    return msgspec.msgpack.Decoder(Annotated[list[Union[kinds]], bounds]).decode  # type: ignore[valid-type]  # noqa: UP007


class FrameReader:
    """Cuts a stream into frames. A frame that is too long is refused on its length alone.

    A compact frame comes out as a list of `kinds`.
    """

    def __init__(self, kinds: Iterable[type] = (Reply,)) -> None:
        self.max_bytes = MAX_GREETING_BYTES
        self.unfinished = bytearray()
        self._needed = 0
        self._decode_batch = _batch_decoder(tuple(kinds))

    def feed(self, data: bytes) -> Iterable[Message]:
        if not self.unfinished and int.from_bytes(data[:4]) == len(data) - 4 <= self.max_bytes:
            return (self._parse(data, 4, len(data)),)
        return self._cut(memoryview(data))

    def _cut(self, data: memoryview) -> Iterator[Message]:
        if self.unfinished:
            self.unfinished += data
            if len(self.unfinished) < self._needed:
                return
            data, self.unfinished = memoryview(self.unfinished), bytearray()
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
                self.unfinished += data[start:]
                self._needed = end - start
                return
            yield self._parse(data, start + 4, end)
            start = end

    def _parse(self, data: bytes | memoryview, start: int, end: int) -> Message:
        try:
            if start < end and not data[start]:
                return self._decode_batch(data[start + 1 : end])
            return Frame.FromString(bytes(data[start:end]))
        except DecodeError:
            raise FrameError(MALFORMED, "a frame is not valid Protobuf") from None
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise FrameError(MALFORMED, f"a compact frame is not valid: {error!s:.200}") from None
