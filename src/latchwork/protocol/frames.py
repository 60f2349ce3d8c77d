"""The wire's frames: packing them, and cutting a stream into them.

A frame is Protobuf, which any language can speak. A batch of calls or replies may instead be a
compact frame, which Python reads and writes in a tenth of the time: a zero byte, and a MessagePack
array. Each call in that is an array of its tag and its fields, and each reply one of its fields,
in the order of `wire.proto`. Further fields at the end are passed over.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Annotated, Any, Final, TypeAlias, Union

import msgspec
from google.protobuf.message import DecodeError

from latchwork.protocol import messages
from latchwork.protocol.commands import Command
from latchwork.protocol.limits import MAX_CALLS_PER_FRAME, MAX_FRAME_BYTES
from latchwork.protocol.messages import Frame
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

_as_msgpack: Final = msgspec.msgpack.Encoder().encode

Message: TypeAlias = Any
"""A Protobuf message, or the list that a compact frame holds."""


class FrameError(Exception):
    """The peer sent something that ends the connection."""

    def __init__(self, cause: int, message: str) -> None:
        super().__init__(message)
        self.cause = cause


def pack(**fields: object) -> bytes:
    body: bytes = Frame(**fields).SerializeToString()
    return len(body).to_bytes(4) + body


def pack_calls(commands: Sequence[Command]) -> bytes:
    return _pack_batch(messages.write_calls, commands)


def pack_replies(replies: Sequence[Reply]) -> bytes:
    return _pack_batch(messages.write_replies, replies)


def pack_compactly(batch: Sequence[Command] | Sequence[Reply]) -> bytes:
    return _pack_batch(_as_msgpack, batch, _COMPACT_MARK)


def _pack_batch(encode: Callable[[Any], bytes], batch: Sequence[Any], mark: bytes = b"") -> bytes:
    if len(batch) <= MAX_CALLS_PER_FRAME:
        body: bytes = encode(batch)
        if (size := len(mark) + len(body)) <= MAX_FRAME_BYTES or len(batch) == 1:
            return size.to_bytes(4) + mark + body
    half = len(batch) // 2
    return _pack_batch(encode, batch[:half], mark) + _pack_batch(encode, batch[half:], mark)


def unpack_replies(frame: Message) -> list[Reply]:
    return frame if type(frame) is list else messages.read_replies(frame)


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
            commands.append(messages.COMMAND_READERS[tag](getattr(call, tag)))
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
