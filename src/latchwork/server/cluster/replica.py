"""A node's copy of the committed rows, and how it is brought up to date.

It asks for the log by position and uses no watch, so it depends on none of etcd's history, and
each answer proves that etcd has a quorum.
"""

import contextlib
import logging
import zlib
from collections.abc import AsyncIterator
from typing import Any, Final, TypeVar

import msgspec

from latchwork.engine.state import RowId
from latchwork.server.blocks import DamagedStream, StoredRow, StreamReader, apply_rows
from latchwork.server.cluster.etcd import Etcd, after, get
from latchwork.server.cluster.layout import (
    FORMAT_VERSION,
    Head,
    Keys,
    LogEntry,
    Manifest,
    log_cost,
    part_key,
)
from latchwork.server.journals import JournalError

_ENTRIES_PER_PAGE: Final = 128
_PARTS_PER_PAGE: Final = 4
_PARTS_TIMEOUT_SECONDS: Final = 20

_NO_HEAD: Final = Head(format=FORMAT_VERSION)
_decode_entry: Final = msgspec.msgpack.Decoder(LogEntry).decode
_log = logging.getLogger("latchwork.server")

T = TypeVar("T")


class _Trimmed(Exception):
    """What we were reading has been replaced by a newer snapshot."""


class Replica:
    def __init__(self, etcd: Etcd, keys: Keys) -> None:
        self._etcd = etcd
        self._keys = keys
        self.rows: dict[RowId, bytes] = {}
        self.position = self.checksum = 0  # What `rows` is as of.
        self.head = _NO_HEAD
        self.stored_head: bytes | None = None  # For the guard, which compares bytes.
        self.manifest = Manifest()
        self.log_bytes = 0  # Since the snapshot.

    def advance(self, rows: list[StoredRow], checksum: int, size: int) -> None:
        apply_rows(self.rows, rows)
        self.position += 1
        self.checksum = checksum
        self.log_bytes += log_cost(size)

    async def catch_up(self) -> None:
        """Afterwards `rows` is as of `head`, which was the head at some moment of this call."""
        try:
            await self._catch_up()
        except (DamagedStream, msgspec.DecodeError, zlib.error) as error:
            raise JournalError(
                f"what etcd has under {self._keys.prefix.decode()} is damaged ({error}); start the "
                "nodes under another cluster name, and restore a backup"
            ) from None

    async def _catch_up(self) -> None:
        reloaded_from = None
        while True:
            before = self.position
            try:
                await self._read_page()
            except _Trimmed:
                self._note_manifest(*await self._etcd.read(get(self._keys.manifest)))
            if (self.position, self.checksum) == (self.head.position, self.head.checksum):
                return
            if before < self.position < self.head.position:
                continue
            if reloaded_from == self.manifest:
                raise DamagedStream("the snapshot and the log do not lead to the head")
            reloaded_from = self.manifest
            with contextlib.suppress(_Trimmed):
                await self._load_snapshot()

    async def _read_page(self) -> None:
        keys, first = self._keys, self.position + 1
        head, manifest, page = await self._etcd.read(
            get(keys.head),
            get(keys.manifest),
            get(keys.entry(first), keys.entry(first + _ENTRIES_PER_PAGE)),
        )
        if not head.kvs:
            await self._check_is_unused()
        self.stored_head = head.kvs[0].value if head.kvs else None
        self.head = _decode(head, _NO_HEAD)
        if self.head.format != FORMAT_VERSION:
            raise JournalError(
                f"the cluster has format {self.head.format}, from a newer release than this one, "
                f"which reads format {FORMAT_VERSION}; upgrade Latchwork"
            )
        self._note_manifest(manifest)
        for pair in page.kvs:
            if pair.key != keys.entry(self.position + 1):
                break
            await self._apply(_decode_entry(pair.value))

    def _note_manifest(self, found: Any) -> None:
        if (latest := _decode(found, Manifest())) != self.manifest:
            self.manifest, self.log_bytes = latest, 0

    async def _check_is_unused(self) -> None:
        keys = self._keys
        head, data = await self._etcd.read(
            get(keys.head), get(keys.log, after(keys.manifest), count_only=True)
        )
        if data.count and not head.kvs:
            raise DamagedStream("its head has been deleted")

    async def _apply(self, entry: LogEntry) -> None:
        reader, data = StreamReader(), b"" if entry.parts else zlib.decompress(entry.data)
        rows, checksum, size = reader.feed(data), zlib.crc32(data, self.checksum), len(data)
        if entry.parts:
            prefix = self._keys.batch(self.position + 1, entry.term)
            async for part in self._read_parts(prefix, entry.parts):
                rows += reader.feed(part)
                checksum, size = zlib.crc32(part, checksum), size + len(part)
        reader.finish()
        self.advance(rows, checksum, size)

    async def _load_snapshot(self) -> None:
        manifest, reader, size = self.manifest, StreamReader(), 0
        rows: dict[RowId, bytes] = {}
        if manifest.parts:
            prefix = self._keys.snapshot(manifest.position, manifest.term)
            async for part in self._read_parts(prefix, manifest.parts):
                apply_rows(rows, reader.feed(part))
                size += len(part)
            reader.finish()
            if size != manifest.size:  # The blocks' checksums would not show that one is missing.
                raise DamagedStream("its snapshot is not of the size that its manifest states")
        elif manifest.position:
            raise DamagedStream("its manifest names no snapshot")
        _log.info("loaded a snapshot of %d rows, as of position %d", len(rows), manifest.position)
        self.rows, self.position, self.checksum = rows, manifest.position, manifest.checksum
        self.log_bytes = 0

    async def _read_parts(self, prefix: bytes, count: int) -> AsyncIterator[bytes]:
        for first in range(0, count, _PARTS_PER_PAGE):
            end = min(first + _PARTS_PER_PAGE, count)
            wanted = get(part_key(prefix, first), part_key(prefix, end))
            [page] = await self._etcd.read(wanted, timeout_seconds=_PARTS_TIMEOUT_SECONDS)
            if len(page.kvs) != end - first:
                raise _Trimmed
            for pair in page.kvs:
                yield pair.value


def _decode(found: Any, default: T) -> T:
    return msgspec.json.decode(found.kvs[0].value, type=type(default)) if found.kvs else default
