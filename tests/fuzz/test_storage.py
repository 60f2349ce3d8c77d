"""Stored data that has been damaged is refused, with a cause, and is left as it was found."""

import contextlib
import shutil
import tempfile
from pathlib import Path
from random import Random

import pytest

from latchwork.protocol.limits import DEFAULT_BUDGET_BYTES
from latchwork.server.journals import JournalError
from latchwork.server.journals.sqlite import SqliteJournal
from latchwork.server.journals.sqlite_files import DATABASE_FILE
from latchwork.server.service import build_engine
from tests.fuzz.commands import KERNELS, any_state, history, store
from tests.fuzz.fuzzing import fuzz, mangle, randoms

LOG_FILE = f"{DATABASE_FILE}-wal"


@fuzz(100, random=randoms)
def test_rows_that_pass_their_checksums_load_or_are_refused(random):
    """As a faulty or a newer release might have written them."""
    rows = dict(any_state(random.randrange(8)))
    row_id = table, key, name = random.choice(sorted(rows))
    data = rows.pop(row_id)
    other_table, other_key, _ = random.choice(sorted(rows))
    rows |= random.choice(
        [
            {row_id: mangle(random, data)},
            {(other_table, key, name): data},
            {(table, other_key, name): data},
            {(table, key, "?"): data},
            {("from.a newer release", key, name): data},
        ]
    )
    try:
        build_engine(rows.items(), DEFAULT_BUDGET_BYTES)
    except JournalError as error:
        refusal = str(error)
    else:
        refusal = None
    assert refusal is None or "the data is damaged" in refusal


class Stored:
    """A server's directory after a clean stop and after a crash, with the state at each commit."""

    def __init__(self, directory):
        rows, self.commits = {}, [{}]
        with contextlib.closing(SqliteJournal(directory)) as journal:
            for _, changes in history(Random(1), KERNELS, 150):
                if changes:
                    journal.commit(changes)
                    store(rows, changes)
                    self.commits.append(dict(rows))
            self.crashed = read_files(directory)
        self.stopped = read_files(directory)
        assert (list(self.stopped), list(self.crashed)) == (
            [DATABASE_FILE],
            [DATABASE_FILE, f"{DATABASE_FILE}-mark", LOG_FILE],
        )


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return Stored(tmp_path_factory.mktemp("stored"))


def read_files(directory):
    return {path.name: path.read_bytes() for path in sorted(directory.iterdir())}


def load(files):
    """The rows, or None if they were refused as they should be."""
    directory = Path(tempfile.mkdtemp())
    try:
        for name, data in files.items():
            (directory / name).write_bytes(data)
        try:
            with contextlib.closing(SqliteJournal(directory)) as journal:
                return dict(journal.load())
        except JournalError as error:
            message = str(error)
        assert str(directory) in message
        assert "is damaged" in message or "upgrade Latchwork" in message
        assert read_files(directory) == files
        return None
    finally:
        shutil.rmtree(directory)


def test_whole_files_load(stored):
    assert load(stored.stopped) == load(stored.crashed) == stored.commits[-1]


@fuzz(120, random=randoms)
def test_a_damaged_database_is_refused_or_has_lost_nothing(stored, random):
    files = random.choice([stored.stopped, stored.stopped, stored.crashed])
    data = files[DATABASE_FILE]
    # The start of a page says where its rows are, so that is where damage is hardest to see.
    start, size = 4096 * random.randrange(len(data) // 4096), random.choice([32, 128, len(data)])
    hit = mangle(random, data[start : start + size])
    if size < len(data):
        hit = hit.ljust(size, b"\0")[:size]
    damaged = data[:start] + hit + data[start + size :]
    assert load(files | {DATABASE_FILE: damaged}) in (None, stored.commits[-1])


@fuzz(40, random=randoms)
def test_a_damaged_log_is_refused_or_has_lost_nothing(stored, random):
    log = stored.crashed[LOG_FILE]
    size = random.choice([32, len(log), len(log)])
    damaged = mangle(random, log[:size]) + log[size:]
    assert load(stored.crashed | {LOG_FILE: damaged}) in (None, stored.commits[-1])
