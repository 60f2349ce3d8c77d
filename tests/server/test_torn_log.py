"""What a full disk leaves in SQLite's log is no damage."""

import contextlib
import os
from pathlib import Path

from latchwork.server.journals.sqlite import SqliteJournal
from tests.support.children import run_child, say


def fail_twice_and_die(directory):
    """Each write is cut short in its last frame, the second one earlier in the log."""
    import resource

    from latchwork.engine.lasting import Data
    from latchwork.server.journals import JournalError
    from latchwork.server.journals.sqlite import SqliteJournal

    journal, log = SqliteJournal(Path(directory)), Path(directory, "latchwork.db-wal")
    journal.commit({("queue.bodies", "q", "kept"): Data(b"kept")})
    kept_bytes, frame_bytes, failures = log.stat().st_size, 24 + 4096, 0
    for frames, size in [(2, 3000), (1, 1)]:
        limit = kept_bytes + frames * frame_bytes - 100
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
        try:
            journal.commit({("queue.bodies", "q", "failed"): Data(bytes(size))})
        except JournalError:
            failures += 1
    say(failures)
    os._exit(0)


def test_writes_that_a_full_disk_cut_short_are_not_taken_for_damage(tmp_path):
    assert run_child(fail_twice_and_die, str(tmp_path)) == 2
    with contextlib.closing(SqliteJournal(tmp_path)) as journal:
        assert [row_id[2] for row_id, _ in journal.load()] == ["kept"]
