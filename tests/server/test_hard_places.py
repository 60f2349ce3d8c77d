"""Few descriptors, a directory that users share, and a disk without room."""

import contextlib
import os
import resource
import shutil
import signal
import socket
import stat
from pathlib import Path

import pytest

import latchwork as lw
from latchwork.backends.base import LinkError
from latchwork.backends.native import wire
from latchwork.common import localdir
from latchwork.engine.persistent import Data
from latchwork.protocol.ids import RequestIds
from latchwork.server import disk
from latchwork.server.journals import JournalError
from latchwork.server.journals.sqlite import SqliteJournal
from latchwork.server.local_files import SocketFile
from tests.support.children import run_child
from tests.support.servers import HamperedServer, eventually

FEW_FILES = "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (200, {hard}))"


def start_local(url):
    lw.Client(url, io_timeout=30).lock("a").locked()


def crowd(stack, address, count, wants_hints=False):
    """Idle connections. Gives those that were let in."""
    links = []
    for _ in range(count):
        with contextlib.suppress(LinkError):
            hello = {"inbox": RequestIds().inbox, "wants_hints": wants_hints}
            link = wire.greet(wire.connect(address, 20), "the server", **hello)
            links.append(stack.enter_context(contextlib.closing(link)))
    return links


def is_open(link):
    with contextlib.suppress(BlockingIOError):
        link.sock.recv(1, socket.MSG_PEEK)
        return False
    return True


def test_local_raises_the_limit_that_it_inherits(local):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    run_child(start_local, local.url, first=FEW_FILES.format(hard=hard))
    with contextlib.ExitStack() as stack, localdir.socket_path(local.directory) as path:
        assert sum(map(is_open, crowd(stack, path, 400))) == 400


@pytest.mark.parametrize("kind", ["local", "serve"])
def test_a_holder_outlasts_more_connections_than_the_hard_limit(local, tmp_path, connect, kind):
    with contextlib.ExitStack() as stack:
        if kind == "local":
            run_child(start_local, local.url, first=FEW_FILES.format(hard=200))
            url, address = local.url, stack.enter_context(localdir.socket_path(local.directory))
        else:
            server = HamperedServer(tmp_path)
            server.prelude = FEW_FILES.format(hard=200)
            url, address = stack.enter_context(server).url, ("127.0.0.1", server.port)
        assert 10 < len(crowd(stack, address, 200, wants_hints=True)) < 200
        hold = connect(url).lock("a", lease=3).acquire()
        assert len(crowd(stack, address, 300)) == 300
        assert not hold.wait_lost(3.2)
        assert not connect(url).lock("a").try_acquire()
        hold.release()


def test_a_socket_that_may_not_be_replaced_locks_nobody_out(local, monkeypatch):
    """Tests cannot count on a second user, so the sticky directory's refusal is played."""
    local.directory.mkdir()
    SocketFile(local.directory).listener.close()
    replace = Path.replace

    def refuse(path, target):
        if target.name == localdir.SOCKET_FILE:
            raise PermissionError
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", refuse)
    assert local.pid() is None
    with SocketFile(local.directory).listener:
        assert local.pid() == os.getpid()


def test_a_server_that_stops_leaves_no_socket(local, connect):
    connect(local.url, io_timeout=30).lock("a").locked()
    os.kill(local.pid(), signal.SIGTERM)
    eventually(lambda: not (local.directory / localdir.SOCKET_FILE).exists())


def test_another_users_log_in_a_sticky_directory_is_taken_over(tmp_path, monkeypatch):
    row = {("queue.bodies", "k", "i"): Data(b"data")}
    with contextlib.closing(SqliteJournal(tmp_path / "first")) as journal:
        journal.commit(row)
        data = shutil.copytree(tmp_path / "first", tmp_path / "data")
    data.chmod(0o777 | stat.S_ISVTX)
    with monkeypatch.context() as patch:
        patch.setattr(os, "geteuid", lambda: os.getuid() + 1)
        with contextlib.closing(SqliteJournal(data)) as journal:
            journal.commit({("queue.bodies", "k", "j"): Data(b"more")})
    with contextlib.closing(SqliteJournal(data)) as journal:
        assert [row_id[2] for row_id, _ in journal.load()] == ["i", "j"]
        journal.maintain()
    assert [path.name for path in data.iterdir()] == ["latchwork.db"]


def fail_to_start(url):
    import resource

    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
    try:
        lw.Client(url, io_timeout=30).lock("a").locked()
    except lw.LatchworkError as error:
        return str(error)


def test_the_cause_is_named_though_no_log_can_be_written(local):
    assert "cannot open the database" in run_child(fail_to_start, local.url)


def test_a_full_disk_is_called_that(tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "_LEAST_ROOM_BYTES", 1 << 62)
    with contextlib.closing(SqliteJournal(tmp_path)) as journal:
        (tmp_path / "latchwork.db-mark").mkdir()  # So that a write fails with another error.
        with pytest.raises(JournalError, match="the disk is full"):
            journal.maintain()


def test_a_start_that_has_no_room_for_its_first_write_says_so(local, connect):
    connect(local.url, io_timeout=30).lock("a").locked()
    os.kill(local.pid(), signal.SIGTERM)
    eventually(lambda: not (local.directory / "latchwork.db-mark").exists())
    assert "cannot start: cannot " in run_child(fail_to_start, local.url)
