"""The journal of a single node: one SQLite file, which one process at a time may open."""

import contextlib
import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Final

from latchwork.engine.engine import encode_row
from latchwork.engine.world import Row, RowId
from latchwork.server.journals import JournalError

DATABASE_FILE: Final = "latchwork.db"
FORMAT_VERSION: Final = 1

_APPLICATION_ID: Final = int.from_bytes(b"Ltch")
_SCHEMA: Final = f"""
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {FORMAT_VERSION};
    CREATE TABLE rows (
        kind TEXT NOT NULL, key TEXT NOT NULL, id TEXT NOT NULL,
        data BLOB NOT NULL, checksum INTEGER NOT NULL,
        PRIMARY KEY (key, kind, id)
    ) WITHOUT ROWID;
    PRAGMA journal_mode = WAL;
"""
_PUT: Final = "INSERT OR REPLACE INTO rows VALUES (?, ?, ?, ?, ?)"
_DELETE: Final = "DELETE FROM rows WHERE kind = ? AND key = ? AND id = ?"
_LONGEST_LOG_BYTES: Final = 16 << 20


class SqliteJournal:
    def __init__(self, directory: Path, *, syncs_leases: bool = True) -> None:
        """Without `syncs_leases` a commit survives the death of the process but not a power cut,
        which suits holders that run on the same machine."""
        self.path = directory / DATABASE_FILE
        self._syncs_leases = syncs_leases
        try:
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self.path.exists():
                _create(self.path)
            self._database = sqlite3.connect(self.path, timeout=0, isolation_level=None)
        except (OSError, sqlite3.Error) as error:
            raise JournalError(f"cannot open {self.path}: {error}") from None
        self._cursor = self._database.cursor()
        try:
            self._claim()
        except BaseException:
            self._database.close()
            raise

    def load(self) -> Iterator[tuple[RowId, bytes]]:
        try:
            for kind, key, row_id, data, checksum in self._database.execute("SELECT * FROM rows"):
                if not isinstance(data, bytes) or checksum != _checksum(kind, key, row_id, data):
                    raise self._damaged(f"a row of {key!r:.80} fails its checksum")
                yield (kind, key, row_id), data
        except sqlite3.Error as error:
            raise self._damaged(str(error)) from None

    def commit(self, changes: Mapping[RowId, Row | None]) -> None:
        puts, deletes, cursor = [], [], self._cursor
        for row_id, row in changes.items():
            if row is None:
                deletes.append(row_id)
            else:
                data = encode_row(row)
                puts.append((*row_id, data, _checksum(*row_id, data)))
        try:
            if len(changes) == 1:  # A statement is its own transaction.
                cursor.execute(_PUT if puts else _DELETE, (puts or deletes)[0])
            else:
                cursor.execute("BEGIN")
                cursor.executemany(_PUT, puts)
                cursor.executemany(_DELETE, deletes)
                cursor.execute("COMMIT")
        except sqlite3.Error as error:
            with contextlib.suppress(sqlite3.Error):
                self._database.rollback()
            raise JournalError(f"cannot write to {self.path}: {error}") from None

    def close(self) -> None:
        with contextlib.suppress(sqlite3.Error):  # Everything is in the log already.
            self._database.close()

    def _claim(self) -> None:
        """Lock the file for good, once it is known to be ours and sound."""
        try:
            self._pragma("locking_mode = EXCLUSIVE")
            if self._pragma("application_id") != _APPLICATION_ID:
                raise self._damaged("it is not a Latchwork database")
            if (version := self._pragma("user_version")) != FORMAT_VERSION:
                raise JournalError(
                    f"{self.path} has format {version}, from a newer release than this one, "
                    f"which reads format {FORMAT_VERSION}; upgrade Latchwork"
                )
            if (verdict := self._pragma("quick_check(1)")) != "ok":
                raise self._damaged(" ".join(str(verdict).split()))
            self._database.executescript("BEGIN EXCLUSIVE; COMMIT")
            self._pragma(f"synchronous = {'FULL' if self._syncs_leases else 'NORMAL'}")
            self._pragma("fullfsync = ON")  # Or macOS leaves it in the drive's cache.
            self._pragma(f"journal_size_limit = {_LONGEST_LOG_BYTES}")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY:
                raise JournalError(f"{self.path} is in use by another server") from None
            raise JournalError(f"cannot open {self.path}: {error}") from None
        except (sqlite3.Error, UnicodeDecodeError) as error:
            raise self._damaged(str(error)) from None

    def _pragma(self, text: str) -> object:
        return next(iter(self._database.execute(f"PRAGMA {text}").fetchall()), [None])[0]

    def _damaged(self, cause: str) -> JournalError:
        return JournalError(
            f"{self.path} is damaged ({cause}); restore it from a backup, or move it away to "
            "start with nothing"
        )


def _checksum(kind: str, key: str, row_id: str, data: bytes) -> int:
    return zlib.crc32(data, zlib.crc32(f"{kind}{key}{row_id}".encode()))


def _create(path: Path) -> None:
    """It appears whole, so a file that is empty or half made can only be a damaged one."""
    if path.with_name(f"{path.name}-wal").exists():
        raise OSError(f"it is missing, though its log {path.name}-wal is there")
    draft = path.with_name(f"{path.name}.{os.getpid()}.new")
    try:
        draft.unlink(missing_ok=True)
        draft.touch(mode=0o600)
        with contextlib.closing(sqlite3.connect(draft)) as database:
            database.executescript(_SCHEMA)
        with contextlib.suppress(FileExistsError):  # Another server was quicker.
            os.link(draft, path)
    finally:
        draft.unlink(missing_ok=True)
    directory = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(directory)
    finally:
        os.close(directory)
