"""Stored rows as a stream of bytes: the form of the cluster's log and snapshots, and of backups.

A stream is blocks, of which only the last has no rows. A block is its length and its CRC-32, in
four big-endian bytes each, and then a MessagePack array of `[[table, key, id], data]`. Data of nil
deletes the row.
"""

import struct
import zlib
from collections.abc import Generator, Iterable, Iterator
from typing import Final, TypeAlias

import msgspec

from latchwork.engine.state import RowId
from latchwork.server.journals import JournalError

StoredRow: TypeAlias = tuple[RowId, bytes | None]

PIECE_BYTES: Final = 512 << 10
"""Two of these fit into a request to etcd."""

_HEADER: Final = struct.Struct(">II")
_BLOCK_BYTES: Final = 256 << 10
_LONGEST_BLOCK_BYTES: Final = 64 << 20

_encode: Final = msgspec.msgpack.Encoder().encode
_decode: Final = msgspec.msgpack.Decoder(list[StoredRow]).decode


class DamagedStream(JournalError):
    pass


def _block(rows: list[StoredRow]) -> bytes:
    body = _encode(rows)
    return _HEADER.pack(len(body), zlib.crc32(body)) + body


_END: Final = _block([])


def to_pieces(rows: Iterable[StoredRow]) -> Iterator[tuple[bytes, bool]]:
    """The stream in pieces of a bounded size, each with whether it is the last."""
    stream, group, size = b"", [], 0
    for row in rows:
        group.append(row)
        size += 64 + len(row[0][1]) + len(row[1] or b"")
        if size >= _BLOCK_BYTES:
            stream = yield from _cut(stream + _block(group))
            group, size = [], 0
    stream = yield from _cut(stream + (_block(group) if group else b"") + _END)
    yield stream, True


def _cut(stream: bytes) -> Generator[tuple[bytes, bool], None, bytes]:
    """Yields whole pieces, and returns the rest, which is never empty."""
    start = 0
    while len(stream) - start > PIECE_BYTES:
        yield stream[start : start + PIECE_BYTES], False
        start += PIECE_BYTES
    return stream[start:]


class StreamReader:
    def __init__(self) -> None:
        self._unread = bytearray()
        self._has_ended = False

    def feed(self, piece: bytes) -> list[StoredRow]:
        unread, rows = self._unread, []
        unread += piece
        while len(unread) >= _HEADER.size and not self._has_ended:
            length, checksum = _HEADER.unpack_from(unread)
            if length > _LONGEST_BLOCK_BYTES:
                raise DamagedStream("a block is longer than any can be")
            if len(unread) < (end := _HEADER.size + length):
                break
            body = unread[_HEADER.size : end]
            del unread[:end]
            if zlib.crc32(body) != checksum:
                raise DamagedStream("a block fails its checksum")
            try:
                found = _decode(body)
            except msgspec.DecodeError as error:
                raise DamagedStream(f"a block holds no rows: {error}") from None
            self._has_ended = not found
            rows += found
        if self._has_ended and unread:
            raise DamagedStream("it goes on past its end")
        return rows

    def finish(self) -> None:
        if not self._has_ended:
            raise DamagedStream("it is cut short")


def apply_rows(state: dict[RowId, bytes], rows: Iterable[StoredRow]) -> None:
    for row_id, data in rows:
        if data is None:
            state.pop(row_id, None)
        else:
            state[row_id] = data
