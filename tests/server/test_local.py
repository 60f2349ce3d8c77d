"""The server that `local://` starts by itself. Each test has a directory of its own."""

import concurrent.futures
import contextlib
import fcntl
import os
import select
import shutil
import stat
import subprocess
import sys
import types

import msgspec
import pytest

import latchwork as lw
from latchwork.backends.native import wire
from latchwork.common import localdir
from latchwork.protocol.process import Process
from latchwork.server.local import holds_users_data
from tests.support.servers import LocalServer, eventually

HOLDER = """
import sys, latchwork as lw
hold = lw.Client(sys.argv[1], namespace=sys.argv[2]).lock("a", lease="1h").acquire()
print(hold.token, flush=True)
sys.stdin.read()
"""
SHORT_LIVED = """
import sys, pathlib
from latchwork.server import local
local.main(pathlib.Path(sys.argv[1]), int(sys.argv[2]), idle_seconds=0.4)
"""


@contextlib.contextmanager
def holder(url, namespace):
    command = [sys.executable, "-c", HOLDER, url, namespace]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert int(process.stdout.readline())
        yield process


def test_racing_clients_start_one_server(local, connect):
    locks = [connect(local.url, io_timeout=30).lock("a") for _ in range(8)]
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        holds = list(pool.map(lambda lock: lock.try_acquire(), locks))
    assert sum(map(bool, holds)) == 1
    assert (local.directory / localdir.LOG_FILE).read_text() == ""


def test_it_inherits_no_descriptors(local, connect):
    reading, writing = os.pipe()
    os.set_inheritable(writing, True)
    connect(local.url).lock("a").locked()
    os.close(writing)
    assert select.select([reading], [], [], 20)[0], "the server keeps our pipe open"
    os.close(reading)


def test_any_client_restarts_it_and_holds_survive(local, connect):
    hold = connect(local.url).lock("a").acquire()
    local.kill()
    assert not connect(local.url).lock("a").try_acquire()
    hold.release()


@pytest.mark.parametrize("restarted", [False, True])
def test_a_dead_process_loses_its_holds_long_before_their_leases_end(
    local, connect, namespace, restarted
):
    lock = connect(local.url).lock("a")
    with holder(local.url, namespace) as process:
        if restarted:
            local.kill()
        assert not lock.try_acquire()
        process.kill()  # It is not reaped: a zombie is dead too.
        lock.acquire(wait=20).release()


def test_it_exits_when_idle_but_never_while_a_lease_lives(local, connect):
    local.directory.mkdir()
    with open(local.directory / localdir.LOCK_FILE, "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # We keep our copy, as a child forked meanwhile would.
        command = [sys.executable, "-c", SHORT_LIVED, local.directory, str(lock.fileno())]
        subprocess.run(command, pass_fds=[lock.fileno()], check=True)
        client = connect(local.url)
        hold = client.lock("a", lease="1h").acquire()
        first = local.pid()
        assert not client.lock("a").try_acquire()
        assert not hold.wait_lost(1.2)
        assert local.pid() == first
        client.queue("q").put("job")
        client.atomic_int("n").add(7)
        hold.release()
        eventually(lambda: local.pid() is None, "the server's exit")
        assert client.lock("a").acquire().token > hold.token
        assert (client.queue("q").get(0), client.atomic_int("n").get()) == ("job", 7)


def test_a_newer_release_replaces_it_and_an_older_one_does_not(local, connect, monkeypatch):
    hold = connect(local.url).lock("a").acquire()
    first = local.pid()
    monkeypatch.setattr(wire, "__version__", "0.0.0")
    assert connect(local.url).lock("a").locked()
    assert local.pid() == first
    with localdir.socket_path(local.directory) as path:
        sock = wire.connect(path, 20)
    with pytest.raises(wire.LinkError, match="stopping"):
        wire.greet(sock, "it", inbox="0" * 16, release="999.0")
    hold.release()
    assert local.pid() not in (first, None)


def test_it_gives_way_when_its_directory_is_made_anew(local, connect, tmp_path):
    old, new = connect(local.url), connect(local.url)
    old.lock("a").locked()
    with LocalServer(tmp_path / "successor") as successor:
        connect(successor.url).lock("a").locked()
        shutil.rmtree(local.directory)
        successor.directory.rename(local.directory)
    with new.lock("a"):
        eventually(old.lock("a").locked, "one server for both clients")


def test_a_server_that_cannot_start_says_why(local, connect):
    local.directory.mkdir()
    (local.directory / "latchwork.db").write_text("something else" * 100)
    with pytest.raises(lw.ConfigError, match=r"cannot start: .*latchwork\.db is damaged"):
        connect(local.url, io_timeout=30).lock("a").locked()


@pytest.mark.parametrize(("mode", "rights"), [(0o700, 0o600), (0o775, 0o660), (0o777, 0o666)])
def test_its_files_are_open_to_those_who_may_write_to_the_directory(local, connect, mode, rights):
    local.directory.mkdir()
    local.directory.chmod(mode)
    (outsider := local.directory.parent / "outsider").touch(0o400)
    (local.directory / "latchwork.db.link").symlink_to(outsider)
    connect(local.url).lock("a").acquire()
    files = [file for file in local.directory.iterdir() if not file.is_symlink()]
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {rights}
    assert stat.S_IMODE(outsider.stat().st_mode) == 0o400


def test_the_default_directory_is_private_and_ignores_the_environment(
    tmp_path, connect, monkeypatch
):
    monkeypatch.setattr(localdir.pwd, "getpwuid", lambda _: types.SimpleNamespace(pw_dir=tmp_path))
    for variable in ("HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR", "TMPDIR"):
        monkeypatch.setenv(variable, str(tmp_path / "elsewhere"))
    directory = localdir.locate("")
    assert directory.parent == tmp_path / ".local/state/latchwork"
    with LocalServer(directory):
        connect("local://").lock("a").locked()
        assert stat.S_IMODE(directory.stat().st_mode) == 0o700
        directory.chmod(0o777)
        with pytest.raises(lw.ConfigError, match="others may write"):
            connect("local://").lock("a").locked()


def test_a_path_may_be_long_and_odd_but_not_relative(tmp_path, connect):
    with LocalServer(tmp_path / ("long é " * 30 + "?#")) as local:
        hold = connect(local.url.replace("?", "%3F")).lock("a").acquire()
        assert local.pid()
        local.kill()
        hold.release()
    with pytest.raises(lw.ConfigError, match="absolute path"):
        connect("local://relative").lock("a").locked()


def test_a_process_is_gone_only_when_that_is_certain():
    me = Process.current()
    assert not me.is_certainly_gone()
    if me.started:
        predecessor = msgspec.structs.replace(me, started="1")
        assert predecessor.is_certainly_gone()
        assert not msgspec.structs.replace(predecessor, realm="a container").is_certainly_gone()


def test_only_users_data_needs_an_fsync():
    leases = [("grant.holds", "k", "i"), ("grant.line", "k", "j"), ("mark", "", "")]
    assert not holds_users_data(leases)
    assert holds_users_data([*leases, ("queue.items", "k", "i")])


def test_importing_the_package_loads_no_server_redis_web_or_cli_code():
    program = "import sys, latchwork; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    unwanted = (
        *("latchwork.server", "latchwork.cli", "latchwork.console", "latchwork.backends.redis"),
        *("redis", "hiredis", "typer", "rich", "uvloop", "sqlite3", "grpc", "google", "yaml"),
        *("starlette", "fastapi", "django", "jinja2", "prometheus_client"),
    )
    assert [
        name for name in loaded if f"{name}.".startswith(tuple(f"{u}." for u in unwanted))
    ] == []
