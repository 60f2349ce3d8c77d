"""A log that has lost commits is refused, and nothing that a crash can leave behind is."""

import contextlib
import os
import shutil
import signal
import sqlite3
import time
from pathlib import Path
from random import Random

import pytest

import latchwork as lw
from latchwork.engine.persistent import Data
from latchwork.server.journals import JournalError, commit_mark
from latchwork.server.journals.sqlite import SqliteJournal
from latchwork.server.local import holds_users_data
from tests.support.children import Child, hear, run_child, say

DATABASE, LOG, MARK = "latchwork.db", "latchwork.db-wal", "latchwork.db-mark"


def fail_twice_and_die(directory):
    """Each write is cut short in its last frame, the second one earlier in the log."""
    import resource

    from latchwork.engine.persistent import Data
    from latchwork.server.journals import JournalError
    from latchwork.server.journals.sqlite import SqliteJournal

    journal, log = SqliteJournal(Path(directory)), Path(directory, "latchwork.db-wal")
    journal.commit({("queue.bodies", "q", "kept"): Data(b"kept")})
    kept_bytes, frame_bytes, failures = log.stat().st_size, 24 + 4096, 0
    for frames, size in [(3, 3000), (2, 1)]:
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


def stored(directory):
    with contextlib.closing(SqliteJournal(directory)) as journal:
        return sorted(row_id[2] for row_id, _ in journal.load())


def put(journal, name, table="queue.bodies"):
    journal.commit({(table, "k", name): Data(b"data")})


def cut(path, keep):
    os.truncate(path, keep(path.stat().st_size))


CUTS = {
    "by a byte": lambda log: cut(log, lambda size: size - 1),
    "by half": lambda log: cut(log, lambda size: size // 2),
    "to nothing": lambda log: cut(log, lambda size: 0),
    "deleted": Path.unlink,
}


@pytest.mark.parametrize("harm", CUTS)
@pytest.mark.parametrize("last_table", ["queue.bodies", "grant.holds"])
def test_a_log_that_is_cut_short_is_refused_until_the_mark_is_deleted(tmp_path, harm, last_table):
    with contextlib.closing(SqliteJournal(tmp_path / "first", holds_users_data)) as journal:
        for number in range(20):
            put(journal, f"item{number}")
        put(journal, "last", last_table)
        data = shutil.copytree(tmp_path / "first", tmp_path / "data")
    CUTS[harm](data / LOG)
    before = {file.name: file.read_bytes() for file in data.iterdir()}
    with pytest.raises(JournalError, match=f"lacks its last .* delete {data / MARK} to go on"):
        stored(data)
    assert {file.name: file.read_bytes() for file in data.iterdir()} == before
    (data / MARK).unlink()
    assert "last" not in stored(data)


def test_local_does_not_grant_a_held_lock_again(local, connect):
    connect(local.url, io_timeout=30).lock("a", lease="1h").acquire()
    local.kill()
    CUTS["by half"](local.directory / LOG)
    with pytest.raises(lw.ConfigError, match="lacks its last"):
        connect(local.url, io_timeout=30).lock("a").try_acquire()


def test_the_end_of_a_run_of_unsynced_commits_is_counted_too(tmp_path):
    with contextlib.closing(SqliteJournal(tmp_path / "first", holds_users_data)) as journal:
        for number in range(200):
            put(journal, str(number), "grant.holds")
        size_with_all = (tmp_path / "first" / LOG).stat().st_size
        time.sleep(0.002)
        journal.maintain()
        data = shutil.copytree(tmp_path / "first", tmp_path / "data")
    os.truncate(data / LOG, size_with_all - 1)
    with pytest.raises(JournalError, match="lacks its last"):
        stored(data)


def test_after_a_power_cut_only_synced_commits_must_be_there(tmp_path, monkeypatch):
    with contextlib.closing(SqliteJournal(tmp_path / "first", holds_users_data)) as journal:
        put(journal, "item")
        synced_bytes = (tmp_path / "first" / LOG).stat().st_size
        put(journal, "hold", "grant.holds")
        healthy, harmed = (shutil.copytree(tmp_path / "first", tmp_path / n) for n in "ab")
    monkeypatch.setattr(commit_mark, "boot_id", lambda: "the next boot")
    os.truncate(healthy / LOG, synced_bytes)
    assert stored(healthy) == ["item"]
    os.truncate(harmed / LOG, synced_bytes - 1)
    with pytest.raises(JournalError, match="lacks its last 1 "):
        stored(harmed)


@pytest.mark.parametrize("mark", [b"", bytes(72), b"junk" * 50], ids=["empty", "zeros", "junk"])
def test_a_mark_that_cannot_be_read_condemns_nothing(tmp_path, mark):
    with contextlib.closing(SqliteJournal(tmp_path / "first")) as journal:
        put(journal, "item")
        data = shutil.copytree(tmp_path / "first", tmp_path / "data")
    (data / MARK).write_bytes(mark)
    assert stored(data) == ["item"]


def test_after_a_clean_stop_any_copy_may_take_the_databases_place(tmp_path):
    for name in ("early", "late"):
        with contextlib.closing(SqliteJournal(tmp_path / "data")) as journal:
            put(journal, name)
        shutil.copyfile(tmp_path / "data" / DATABASE, tmp_path / name)
    shutil.copyfile(tmp_path / "early", tmp_path / "data" / DATABASE)
    assert stored(tmp_path / "data") == ["early"]


def test_a_release_that_keeps_no_mark_may_use_the_directory_meanwhile(tmp_path):
    with contextlib.closing(SqliteJournal(tmp_path / "first")) as journal:
        put(journal, "a")
        put(journal, "b")
        data = shutil.copytree(tmp_path / "first", tmp_path / "data")
    with contextlib.closing(sqlite3.connect(data / DATABASE)) as database:
        database.executescript("DELETE FROM rows WHERE id = 'a'")
    assert stored(data) == ["b"]


def test_a_database_that_is_gone_after_a_crash_is_not_made_anew(tmp_path):
    with contextlib.closing(SqliteJournal(tmp_path / "first")) as journal:
        put(journal, "item")
        data = shutil.copytree(tmp_path / "first", tmp_path / "data")
    for name in (DATABASE, LOG):
        (data / name).unlink()
    with pytest.raises(JournalError, match="is missing"):
        stored(data)


def write_until_killed(directory):
    """In forks, so that a start costs no import."""
    from latchwork.engine.persistent import Data
    from latchwork.server.journals.sqlite import SqliteJournal
    from latchwork.server.local import holds_users_data

    while delay := hear():
        if (pid := os.fork()) == 0:
            for _ in range(10**4):
                journal = SqliteJournal(Path(directory), holds_users_data)
                for table in ["queue.bodies", "grant.holds"] * 8:
                    journal.commit({(table, "k", "i"): Data(os.urandom(500_000))})
                journal.close()
            os._exit(0)
        time.sleep(delay)
        os.kill(pid, signal.SIGKILL)
        say(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def test_a_kill_at_any_moment_leaves_a_directory_that_opens(tmp_path):
    random = Random(1)
    with Child(write_until_killed, str(tmp_path)) as child:
        for _ in range(30):
            child.say(random.uniform(0.001, 0.1))
            assert child.hear() == -signal.SIGKILL, child.errors()
    assert stored(tmp_path) == ["i", "i"]
