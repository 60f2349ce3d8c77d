"""`latchwork backup`, `restore` and `cluster`."""

import os
import re
import signal
import stat
import subprocess

import pytest

import latchwork as lw
from latchwork.cli.backup import backup, restore
from latchwork.protocol.commands.admin import EVICTED
from tests.support import LATCHWORK
from tests.support.servers import HamperedServer, LatchworkServer, LocalServer
from tests.support.wire import Wire

CLOCK_AHEAD = "import time; real = time.time_ns; time.time_ns = lambda: real() + 86400 * 10**9"


def test_state_goes_from_a_node_to_a_cluster_and_back(no_nodes, connect, tmp_path):
    file, items = tmp_path / "state.backup", [bytes([n]) * 400_000 for n in range(5)]
    single = HamperedServer(tmp_path / "single")
    single.prelude = CLOCK_AHEAD  # So that tokens do not rise by the clock alone.
    with single:
        client = connect(single.url)
        client.queue("jobs", bytes).put_many(items)
        hold = client.lock("a").acquire()
        ticket = hold.detach(600)
        subprocess.run([*LATCHWORK, "backup", file, "--url", single.url], check=True)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600

    leader, standby = no_nodes.new_node().start(), no_nodes.new_node().start()
    subprocess.run([*LATCHWORK, "restore", file, "--url", standby.url], check=True)
    leader.kill()
    client = connect(standby.url, io_timeout=30)
    client.resume(ticket).release()
    with client.lock("a") as later:
        assert later.token > hold.token
    assert client.queue("jobs", bytes).get() == items[0]

    backup(file, standby.url)
    with LocalServer(tmp_path / "local") as local:
        restore(file, local.url)
        local.kill()
        assert connect(local.url).queue("jobs", bytes).drain(9) == items[1:]
        assert connect(local.url).lock("a").acquire().token > later.token


def test_a_restore_replaces_state_only_by_force_and_only_if_whole(connect, tmp_path):
    file, bad = tmp_path / "state.backup", tmp_path / "bad"
    with LatchworkServer(tmp_path) as server:
        client = connect(server.url)
        client.atomic_int("old").set(1)
        backup(file, server.url)
        client.atomic_int("old").set(2)
        client.atomic_int("new").set(3)
        with client.lock("a") as hold:
            pass
        whole = file.read_bytes()
        for data, words in [
            (whole[:-9], "cut short"),
            (whole.replace(b"old", b"odd"), "fails its checksum"),
            (whole + whole, "past its end"),
            (whole.replace(b"format 2", b"format 3"), "newer release"),
            (b"", "not a Latchwork backup"),
        ]:
            bad.write_bytes(data)
            with pytest.raises(lw.ConfigError, match=words):
                restore(bad, server.url, force=True)
        with pytest.raises(lw.ConfigError, match=r"2 names in use.*--force"):
            restore(file, server.url)
        assert client.atomic_int("old").get() == 2
        restore(file, server.url, force=True)
        server.kill()
        server.start()
        assert [client.atomic_int(name).get() for name in ("old", "new")] == [1, 0]
        assert client.lock("a").acquire().token > hold.token


def test_a_forced_restore_tells_the_holders_that_it_drops(tmp_path):
    file = tmp_path / "state.backup"
    with (
        LatchworkServer(tmp_path) as server,
        Wire(server.port) as wire,
        Wire(server.port, greet=False) as listener,
    ):
        backup(file, server.url)
        listener.sock.sendall(wire.hello(wants_hints=True))
        assert listener.frame().HasField("welcome")
        wire.call(hold := wire.acquire("k"))
        restore(file, server.url, force=True)
        assert listener.frame().hints == [hold.id + EVICTED]


def test_a_backup_that_fails_leaves_the_earlier_one(tmp_path, monkeypatch):
    (file := tmp_path / "state.backup").write_text("earlier")
    monkeypatch.setenv("LATCHWORK_IO_TIMEOUT", "50ms")
    with pytest.raises(lw.Unavailable):
        backup(file, f"latchwork+unix://{tmp_path}/none")
    with pytest.raises(lw.ConfigError, match="--url of a server"):
        backup(file, "memory://")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_one_command_brings_up_a_cluster_and_takes_it_down(tmp_path, connect):
    command, said = [*LATCHWORK, "cluster", "--port", "0"], ""
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            while "Ctrl-C" not in said:
                said += (line := process.stdout.readline())
                assert line, said
            pids = [int(pid) for pid in re.findall(r"pid (\d+)", said)]
            with connect(re.search(r"LATCHWORK_URL=(\S+)", said)[1], io_timeout=30).lock("a"):
                os.kill(pids[-1], signal.SIGKILL)
        finally:
            process.terminate()
    assert (process.returncode, len(pids), list(tmp_path.iterdir())) == (0, 6, [])
    for pid in pids:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)
