"""The journal of a single node: one SQLite file, which one process at a time may open."""

import contextlib
import os
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Final

from latchwork.engine.engine import encode_row
from latchwork.engine.world import Row, RowId
from latchwork.server import disk
from latchwork.server.journals import JournalError
from latchwork.server.journals.sqlite_log import hides_commits

DATABASE_FILE: Final = "latchwork.db"
FORMAT_VERSION: Final = 1

_APPLICATION_ID: Final = int.from_bytes(b"Ltch")
_COLUMNS: Final = """
    kind TEXT NOT NULL, key TEXT NOT NULL, id TEXT NOT NULL,
    data BLOB NOT NULL, checksum INTEGER NOT NULL,
    PRIMARY KEY (key, kind, id)
"""
# A search of `rows` reads the whole of each row that it passes, so large ones stand apart.
_LARGE_BYTES: Final = 2048
_SCHEMA: Final = f"""
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {FORMAT_VERSION};
    CREATE TABLE rows ({_COLUMNS}) WITHOUT ROWID;
    CREATE TABLE large_rows ({_COLUMNS});
    PRAGMA journal_mode = WAL;
"""
_PUT: Final = "INSERT OR REPLACE INTO rows VALUES (?, ?, ?, ?, ?)"
_DELETE: Final = "DELETE FROM rows WHERE kind = ? AND key = ? AND id = ?"
_PUT_LARGE: Final = _PUT.replace("rows", "large_rows")
_DELETE_LARGE: Final = _DELETE.replace("rows", "large_rows")
_LONGEST_LOG_BYTES: Final = 16 << 20


class SqliteJournal:
    def __init__(
        self, directory: Path, needs_sync: Callable[[Iterable[RowId]], bool] | None = None
    ) -> None:
        """A commit for which `needs_sync` is false survives a crash, but not a power cut."""
        self.path = directory / DATABASE_FILE
        self._needs_sync = needs_sync
        self._is_syncing = True
        self._large: set[RowId] = set()
        with self._explaining(), contextlib.ExitStack() as on_failure:
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self.path.exists():
                _create(self.path)
            if not self.path.stat().st_size:  # SQLite would take it for new, and delete its log.
                raise self._damaged("it is empty")
            if Path(f"{self.path}-wal").exists():
                self._check_read_only()
            self._database = sqlite3.connect(self.path, timeout=0, isolation_level=None)
            on_failure.callback(self.close)
            self._cursor = self._database.cursor()
            self._cursor.execute("PRAGMA locking_mode = EXCLUSIVE").fetchall()
            self._check(self._database)
            self._cursor.executescript(f"""
                BEGIN EXCLUSIVE; COMMIT;
                PRAGMA synchronous = FULL;
                PRAGMA fullfsync = ON;  -- Or macOS leaves it in the drive's cache.
                PRAGMA journal_size_limit = {_LONGEST_LOG_BYTES};
            """)
            on_failure.pop_all()

    def load(self) -> Iterator[tuple[RowId, bytes]]:
        self._large.clear()
        with self._explaining():
            for row_id, data in self._read(self._database):
                if len(data) > _LARGE_BYTES:
                    self._large.add(row_id)
                yield row_id, data

    def commit(self, changes: Mapping[RowId, Row | None]) -> None:
        puts, deletes, large_puts, cursor, large = [], [], [], self._cursor, self._large
        large_deletes = [row_id for row_id in changes if row_id in large] if large else ()
        for row_id, row in changes.items():
            if row is None:
                deletes.append(row_id)
            elif len(data := encode_row(row)) <= _LARGE_BYTES:
                puts.append((*row_id, data, _checksum(*row_id, data)))
            else:
                deletes.append(row_id)
                large_puts.append((*row_id, data, _checksum(*row_id, data)))
        try:
            if self._needs_sync and self._needs_sync(changes) != self._is_syncing:
                cursor.execute(f"PRAGMA synchronous = {'NORMAL' if self._is_syncing else 'FULL'}")
                self._is_syncing = not self._is_syncing
            if len(changes) == 1 and not large_puts and not large_deletes:
                cursor.execute(_PUT if puts else _DELETE, (puts or deletes)[0])  # One transaction.
                return
            cursor.execute("BEGIN")
            cursor.executemany(_PUT, puts)
            cursor.executemany(_DELETE, deletes)
            if large_puts or large_deletes:
                cursor.executemany(_DELETE_LARGE, large_deletes)
                cursor.executemany(_PUT_LARGE, large_puts)
                large.difference_update(large_deletes)
                large.update(put[:3] for put in large_puts)
            cursor.execute("COMMIT")
        except sqlite3.Error as error:
            with contextlib.suppress(sqlite3.Error):
                self._database.rollback()
            raise JournalError(f"cannot write to {self.path}: {error}") from None

    def close(self) -> None:
        with contextlib.suppress(sqlite3.Error):  # Everything is in the log already.
            self._database.close()

    def _check_read_only(self) -> None:
        """Closing a connection that may write would fold the log into a file that we refuse."""
        index = Path(f"{self.path}-shm")
        had_index, uri = index.exists(), f"{self.path.absolute().as_uri()}?mode=ro"
        try:
            with contextlib.closing(sqlite3.connect(uri, timeout=0, uri=True)) as database:
                self._check(database)
                for _ in self._read(database):
                    pass
                # Commits that were never synced may reach the disk in any order.
                if not self._needs_sync and hides_commits(Path(f"{self.path}-wal"), index):
                    raise self._damaged("its log is broken before its end")
        finally:
            if not had_index:
                index.unlink(missing_ok=True)

    def _check(self, database: sqlite3.Connection) -> None:
        def pragma(text: str) -> object:
            return database.execute(f"PRAGMA {text}").fetchall()[0][0]

        if pragma("application_id") != _APPLICATION_ID:
            raise self._damaged("it is not a Latchwork database")
        if (version := pragma("user_version")) != FORMAT_VERSION:
            raise JournalError(
                f"{self.path} has format {version}, from a newer release than this one, "
                f"which reads format {FORMAT_VERSION}; upgrade Latchwork"
            )
        if (verdict := pragma("quick_check(1)")) != "ok":
            raise self._damaged(" ".join(str(verdict).split()))

    def _read(self, database: sqlite3.Connection) -> Iterator[tuple[RowId, bytes]]:
        query = "SELECT * FROM rows UNION ALL SELECT * FROM large_rows"
        for kind, key, row_id, data, checksum in database.execute(query):
            if not isinstance(data, bytes) or checksum != _checksum(kind, key, row_id, data):
                raise self._damaged(f"a row of {key!r:.80} fails its checksum")
            yield (kind, key, row_id), data

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise JournalError(f"cannot open {self.path}: {error}") from None
        except (sqlite3.Error, UnicodeDecodeError) as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
            if code == sqlite3.SQLITE_BUSY:
                raise JournalError(f"{self.path} is in use by another server") from None
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
                raise self._damaged(f"{error!s:.200}") from None
            raise JournalError(f"cannot open {self.path}: {error}") from None

    def _damaged(self, cause: str) -> JournalError:
        return JournalError(
            f"{self.path} is damaged ({cause}); move it and its -wal file away, and then restore "
            "a backup or start with nothing"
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
    disk.sync(path.parent)
