"""What `latchwork serve` refuses to start on."""

import contextlib
import re
import shutil
import signal
import sqlite3
import subprocess
import sys

import pytest

import latchwork as lw
from latchwork.engine.state import MarkRow
from latchwork.server import startup
from latchwork.server.journals.sqlite import SqliteJournal
from latchwork.server.journals.sqlite_files import DATABASE_FILE
from latchwork.settings import ServerSettings
from tests.support.servers import LatchworkServer, eventually


def refusal(**settings):
    """Of a server in this process. One that does start fails the test by its timeout."""
    with pytest.raises(lw.ConfigError) as raised:
        startup.serve(ServerSettings(**{"listen": "127.0.0.1:0", **settings}))
    return str(raised.value)


def run_sql(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(sql)


def replace_with_foreign(path):
    for file in path.parent.iterdir():
        file.unlink()
    run_sql(path, "CREATE TABLE orders (id)")


def edit(change):
    return lambda path: path.write_bytes(change(path.read_bytes()))


HARMS = {
    "emptied": (edit(lambda data: b""), "is damaged"),
    "truncated": (edit(lambda data: data[: len(data) // 2]), "is damaged"),
    "text": (edit(lambda data: b"not a database\n" * 500), "is damaged"),
    "zeroed": (edit(lambda data: data[:32768] + bytes(4096) + data[36864:]), "is damaged"),
    "flipped": (edit(lambda data: data.replace(b"id250.", b"id250!")), "is damaged"),
    "foreign": (replace_with_foreign, "not a Latchwork database"),
    "newer": (lambda path: run_sql(path, "PRAGMA user_version = 2"), "upgrade Latchwork"),
}


@pytest.mark.parametrize("place", [5, 20, 5000], ids=["version", "salt", "page"])
def test_a_log_that_is_damaged_before_its_end_is_refused_and_left_alone(tmp_path, place):
    with contextlib.closing(SqliteJournal(tmp_path / "first")) as journal:
        for number in range(5):
            journal.commit({("mark", "", ""): MarkRow(number, number)})
        data = shutil.copytree(tmp_path / "first", tmp_path / "data")
    log = data / f"{DATABASE_FILE}-wal"
    edit(lambda old: old[:place] + bytes([old[place] ^ 1]) + old[place + 1 :])(log)
    before = {file.name: file.read_bytes() for file in data.iterdir()}
    assert "lacks its last" in refusal(data=str(data))
    assert {file.name: file.read_bytes() for file in data.iterdir()} == before


@pytest.mark.parametrize("crashed", [False, True], ids=["stopped", "crashed"])
@pytest.mark.parametrize("harm", HARMS)
def test_a_database_that_cannot_be_trusted_is_refused_and_left_alone(tmp_path, harm, crashed):
    first, data = tmp_path / "first", tmp_path / "data"
    with contextlib.closing(SqliteJournal(first)) as journal:
        journal.commit({("mark", "k" * 50, f"id{n}."): MarkRow(n, n) for n in range(500)})
    with contextlib.closing(SqliteJournal(first)) as journal:
        journal.commit({("mark", "", ""): MarkRow(1, 1)})
        if crashed:
            shutil.copytree(first, data)
    if not crashed:
        shutil.copytree(first, data)
    do_harm, words = HARMS[harm]
    do_harm(data / DATABASE_FILE)
    before = {file.name: file.read_bytes() for file in data.iterdir()}
    message = refusal(data=str(data))
    assert words in message
    assert str(data / DATABASE_FILE) in message
    assert {file.name: file.read_bytes() for file in data.iterdir()} == before


def test_rows_of_a_newer_release_are_refused(tmp_path):
    with contextlib.closing(SqliteJournal(tmp_path)) as journal:
        journal.commit({("future.things", "k", ""): MarkRow(1, 1)})
    assert re.search("newer release.*future.things", refusal(data=str(tmp_path)))


def test_a_log_without_its_database_is_refused(tmp_path):
    (tmp_path / f"{DATABASE_FILE}-wal").write_bytes(b"log")
    assert "is missing" in refusal(data=str(tmp_path))


def test_a_second_server_gets_neither_the_directory_nor_the_port(server, connect):
    lock = connect(server.url).lock("a")
    with lock:
        assert "in use by another server" in refusal(data=str(server.directory / "data"))
        message = refusal(listen=str(server.port), in_memory=True)
        assert message == f"cannot listen on 127.0.0.1:{server.port}: Address already in use"
    assert not lock.locked()
    server.stop(signal.SIGINT)
    assert server.process.returncode == 0


def test_a_refusal_is_one_line_and_a_status(tmp_path):
    command = [sys.executable, "-m", "latchwork", "serve", "--in-memory", "--data", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert re.fullmatch("latchwork: .*only one of.*\n", result.stderr)


def test_it_serves_on_a_unix_socket(tmp_path_factory, connect):
    directory = tmp_path_factory.mktemp("u")
    path = directory / "s"
    with LatchworkServer(directory, "--listen", path) as server:
        lock = connect(f"latchwork+unix://{path}").lock("a")
        hold = lock.acquire()
        assert "another server" in refusal(listen=str(path), in_memory=True)
        server.kill()
        server.start()  # Over the socket that was left behind.
        assert lock.locked()
        hold.release()
        server.stop()
        eventually(lambda: not path.exists())
