"""All that a leader writes, from taking over to resigning.

One write is on its way at a time, and each passes the guard in `_write`. Snapshots and trimming
ride along with batches and heartbeats, so they pass the same guard and delay no heartbeat.
"""

import math
import secrets
import time
import zlib
from collections.abc import Iterator
from typing import Any, Final

import msgspec
from msgspec.structs import replace

from latchwork.engine.state import RowId
from latchwork.server.blocks import StoredRow, to_pieces
from latchwork.server.cluster.etcd import Etcd, after, delete, get, put, rpc
from latchwork.server.cluster.layout import (
    LONGEST_INLINE_BYTES,
    Head,
    Keys,
    LogEntry,
    Manifest,
    part_key,
)
from latchwork.server.cluster.replica import Replica

_LEAST_LOG_BYTES: Final = 4 << 20
_TRIM_DELAY_SECONDS: Final = 2.0  # Standbys may still be reading what a snapshot has replaced.

_encode_json: Final = msgspec.json.Encoder().encode
_encode_entry: Final = msgspec.msgpack.Encoder().encode


class Deposed(Exception):
    """Another node has written the head."""


class Term:
    """After any exception it is over: whether its last write was applied is in the log alone."""

    def __init__(self, etcd: Etcd, keys: Keys, replica: Replica) -> None:
        self._etcd = etcd
        self._keys = keys
        self._replica = replica
        self._else_read_head = [get(keys.head)]
        self._snapshot: Iterator[list[Any]] | None = None
        self._trim_at = time.monotonic() + _TRIM_DELAY_SECONDS  # The last leader may not have.
        self.written_at = time.monotonic()
        self.written_bytes = 0

    @property
    def is_snapshotting(self) -> bool:
        return self._snapshot is not None

    async def begin(self, node: str, address: str) -> None:
        """The replica must have caught up."""
        head = self._replica.head
        cluster = head.cluster or secrets.token_hex(8)
        mine = replace(head, cluster=cluster, term=head.term + 1, node=node, address=address)
        await self._write(mine, [])

    async def resign(self) -> None:
        await self._write(replace(self._replica.head, address=""), [])

    async def append(self, rows: list[StoredRow]) -> None:
        """Commit all of these or none. With none, it is a heartbeat."""
        replica, keys = self._replica, self._keys
        if not rows:
            await self._write(replica.head, self._next_chore())
            return
        term, position, checksum = replica.head.term, replica.position + 1, replica.checksum
        size = 0
        for number, (piece, is_last) in enumerate(to_pieces(rows)):
            checksum, size = zlib.crc32(piece, checksum), size + len(piece)
            head, operations = replica.head, self._next_chore()
            if size <= LONGEST_INLINE_BYTES:  # Compressing costs less than it saves etcd.
                entry = LogEntry(term, 0, zlib.compress(piece, 1))
            else:  # Parts mean nothing until an entry names them.
                entry = LogEntry(term, number + 1, b"")
                operations.append(put(part_key(keys.batch(position, term), number), piece))
            if is_last:
                head = replace(head, position=position, checksum=checksum)
                operations.append(put(keys.entry(position), _encode_entry(entry)))
            await self._write(head, operations)
        replica.advance(rows, checksum, size)
        self.written_bytes += size

    async def _write(self, head: Head, operations: list[Any]) -> None:
        replica, key = self._replica, self._keys.head
        head = replace(head, beat=head.beat + 1)
        stored = _encode_json(head)
        if replica.stored_head is None:
            guard = rpc.Compare(key=key, target=rpc.Compare.VERSION, version=0)
        else:
            guard = rpc.Compare(key=key, target=rpc.Compare.VALUE, value=replica.stored_head)
        request = rpc.TxnRequest(
            compare=[guard], success=[put(key, stored), *operations], failure=self._else_read_head
        )
        response = await self._etcd.call("Txn", request)
        if not response.succeeded:
            # An attempt that timed out may have been applied after all, and then the head is ours.
            found = response.responses[0].response_range.kvs
            if not found or found[0].value != stored:
                raise Deposed("another node has taken over")
        replica.head, replica.stored_head = head, stored
        self.written_at = time.monotonic()

    def _next_chore(self) -> list[Any]:
        replica = self._replica
        if self._trim_at != math.inf:
            if time.monotonic() < self._trim_at:
                return []
            self._trim_at = math.inf
            return self._trim()
        if self._snapshot is None:
            # As much log as snapshot, so that snapshots cost no more than the batches do.
            if replica.log_bytes < max(_LEAST_LOG_BYTES, replica.manifest.size):
                return []
            start = Manifest(replica.head.term, replica.position, replica.checksum)
            self._snapshot = self._write_snapshot(replica.rows.copy(), start)
            replica.log_bytes = 0
        return next(self._snapshot)

    def _write_snapshot(self, rows: dict[RowId, bytes], start: Manifest) -> Iterator[list[Any]]:
        prefix, size = self._keys.snapshot(start.position, start.term), 0
        for number, (piece, is_last) in enumerate(to_pieces(rows.items())):
            size += len(piece)
            self.written_bytes += len(piece)
            operations = [put(part_key(prefix, number), piece)]
            if is_last:
                manifest = self._replica.manifest = replace(start, parts=number + 1, size=size)
                operations.append(put(self._keys.manifest, _encode_json(manifest)))
                self._snapshot, self._trim_at = None, time.monotonic() + _TRIM_DELAY_SECONDS
            yield operations

    def _trim(self) -> list[Any]:
        """Delete the log that the snapshot covers, and all other snapshots, whole or not."""
        keys, manifest = self._keys, self._replica.manifest
        kept = keys.snapshot(manifest.position, manifest.term)
        return [
            delete(keys.log, keys.entry(manifest.position + 1)),
            delete(keys.batches, keys.batch(manifest.position + 1, 0)),
            delete(keys.snapshots, kept),
            delete(after(kept), after(keys.snapshots)),
        ]
