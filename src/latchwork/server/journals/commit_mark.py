"""The number of the last commit, in a file beside the database.

SQLite takes a cut or damaged log for one whose last write never finished, and drops the rest
without a word. So the database counts its commits, and the count is copied here after each. A
database that has fewer than its mark has lost some.

The mark is written only after its commit, so it may be behind and is never ahead. The exception is
a commit that was not synced, which a power cut may undo. That counts only within the same boot.
"""

import contextlib
import os
import struct
import time
import zlib
from pathlib import Path
from typing import Final

from latchwork.protocol.process import boot_id
from latchwork.server import disk

_RECORD: Final = struct.Struct(">16s36sQQ")  # The database, the boot, and two commits' numbers.
_SYNC_SECONDS: Final = 1.0


def commits_expected(path: Path, database_id: bytes) -> int:
    """A mark that is missing, unreadable or about another database expects none."""
    data = path.read_bytes() if path.exists() else b""
    record = data[: _RECORD.size]
    if len(record) < _RECORD.size or data != _with_checksum(record):
        return 0
    its_database, its_boot, last_synced, last = _RECORD.unpack(record)
    if its_database != database_id:
        return 0
    return int(last if its_boot == boot_id().encode() else last_synced)


class CommitMark:
    def __init__(self, path: Path, database_id: bytes, commit: int) -> None:
        """`commit` must have been synced."""
        self._path = path
        self._ids = database_id, boot_id().encode()
        self._last_synced = self._last = commit
        self._sync_due_at: float | None = None
        self._descriptor = self._open()

    def write(self, commit: int, is_synced: bool) -> None:
        self._last = commit
        if is_synced:
            self._last_synced = commit
            self._sync_due_at = self._sync_due_at or time.monotonic() + _SYNC_SECONDS
        os.pwrite(self._descriptor, self._content(), 0)

    def put_back(self) -> None:
        deleted, self._descriptor = self._descriptor, self._open()
        os.close(deleted)

    def sync_if_due(self) -> None:
        """So that a power cut leaves the mark at most a second behind."""
        if self._sync_due_at and time.monotonic() > self._sync_due_at:
            self._sync_due_at = None
            os.fsync(self._descriptor)

    def is_in_place(self) -> bool:
        return disk.is_at(self._path, os.fstat(self._descriptor))

    def remove(self) -> None:
        """A database without a log needs no mark, and may then be replaced by any copy."""
        if self.is_in_place():
            os.ftruncate(self._descriptor, 0)
            with contextlib.suppress(PermissionError):  # Another user's, in a sticky directory.
                self._path.unlink()

    def close(self) -> None:
        os.close(self._descriptor)

    def _content(self) -> bytes:
        return _with_checksum(_RECORD.pack(*self._ids, self._last_synced, self._last))

    def _open(self) -> int:
        # In a sticky directory, Linux may refuse O_CREAT on a file of another user's.
        create = 0 if self._path.exists() else os.O_CREAT
        descriptor = os.open(self._path, os.O_WRONLY | os.O_NOFOLLOW | create, 0o600)
        try:
            os.ftruncate(descriptor, os.pwrite(descriptor, self._content(), 0))
            os.fsync(descriptor)
            disk.sync(self._path.parent)
        except OSError:
            os.close(descriptor)
            raise
        return descriptor


def _with_checksum(record: bytes) -> bytes:
    return record + zlib.crc32(record).to_bytes(4)
