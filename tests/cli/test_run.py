import contextlib
import os
import pty
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from latchwork.inspection.inspector import Inspector
from tests.support import LATCHWORK
from tests.support.servers import RedisServer, eventually

# It notes SIGTERM and goes on. Its child, which would outlive it, ignores that.
STUBBORN = """
(trap '' TERM; exec sleep 60) &
trap 'touch termed' TERM
echo $$ $!
while :; do sleep 0.02; done
"""


@pytest.fixture
def start(namespace, tmp_path):
    with contextlib.ExitStack() as stack:

        def start(url, script, *options):
            command = ["sh", "-c", script] if isinstance(script, str) else script
            place = ["--url", url, "--namespace", namespace]
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            process = subprocess.Popen(
                [*LATCHWORK, "run", "job", *place, *options, "--", *command],
                cwd=tmp_path,
                text=True,
                **pipes,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield start


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return state.strip()[:1] not in (b"", b"Z")


def test_the_command_runs_under_the_lock_with_its_input_token_and_status(
    start, connect, shared_url
):
    lock = connect(shared_url).lock("job")
    with lock as earlier:
        pass
    run = start(shared_url, 'echo $LATCHWORK_FENCING_TOKEN; read line; echo "$line" >&2; exit 7')
    assert int(run.stdout.readline()) > earlier.token
    assert lock.locked()
    assert run.communicate("hello\n") == ("", "hello\n")
    assert run.returncode == 7
    assert not lock.locked()


def test_a_command_that_uses_latchwork_takes_the_token_for_no_setting(start, redis_url):
    run = start(redis_url, [sys.executable, "-c", "import latchwork; latchwork.Client()"])
    assert run.communicate() == ("", "")
    assert run.returncode == 0


@pytest.mark.parametrize(
    ("command", "options", "status", "said"),
    [
        ("kill -9 $$", [], 137, ""),
        (["no-such-program"], [], 127, "cannot run 'no-such-program'"),
        (["/"], [], 126, "cannot run '/'"),
        ("touch ran", ["--wait", "soon"], 64, "soon"),
        ("touch ran", ["--url", "memory://"], 78, "only one process"),
    ],
)
def test_statuses(start, connect, redis_url, tmp_path, command, options, status, said):
    run = start(redis_url, command, *options)
    errors = run.communicate()[1]
    assert (run.returncode, errors.count("\n")) == (status, bool(said))
    assert said in errors
    assert not connect(redis_url).lock("job").locked()
    assert not (tmp_path / "ran").exists()


def test_busy_gives_75_and_names_the_holder_but_readers_and_permits_share(
    start, connect, server_url
):
    client = connect(server_url)
    with client.rwlock("job").read, client.semaphore("job", 2):
        options = [[], ["--shared"], ["--permits", "2"], ["--permits", "1"]]
        runs = [start(server_url, "echo ran", "--wait", "0", *more) for more in options]
        outputs = [run.communicate() for run in runs]
    assert [run.returncode for run in runs] == [75, 0, 0, 75]
    assert [output for output, _ in outputs] == ["", "ran\n", "ran\n", ""]
    assert f"pid {os.getpid()}" in outputs[0][1]


def test_sigterm_is_passed_on_and_the_lock_outlasts_the_clean_up(
    start, connect, server_url, tmp_path
):
    worker = "trap 'sleep 0.3; touch clean; exit' TERM; echo up; while :; do sleep 0.02; done"
    run = start(server_url, f'sh -c "{worker}"; echo never', "--grace", "30s")
    run.stdout.readline()
    run.terminate()
    with connect(server_url).lock("job"):
        assert (tmp_path / "clean").exists()
    assert run.wait() == 128 + signal.SIGTERM


def test_sigterm_during_the_wait_leaves_the_wait_queue(start, connect, server_url):
    client = connect(server_url)
    lock = client.lock("job")
    with lock:
        run = start(server_url, "echo ran")
        eventually(lambda: Inspector(client).find("job").waiters)
        run.terminate()
        assert run.communicate() == ("", "")
    assert run.returncode == 128 + signal.SIGTERM
    assert not lock.locked()


@pytest.mark.parametrize(
    ("backend", "lease", "number"),
    [
        ("local", "10m", signal.SIGKILL),
        ("redis", "2s", signal.SIGKILL),
        ("server", "2s", signal.SIGSTOP),
    ],
)
def test_no_successor_meets_the_command_of_a_run_that_was_killed_or_stopped(
    request, start, connect, tmp_path, backend, lease, number
):
    url = request.getfixturevalue(f"{backend}_url")
    run = start(url, STUBBORN, "--lease", lease, "--grace", "1s")
    pids = run.stdout.readline().split()
    run.send_signal(number)
    with connect(url).lock("job"):
        assert not any(map(is_running, pids))
    assert (tmp_path / "termed").exists()
    run.send_signal(signal.SIGCONT)
    assert run.wait() == (76 if number == signal.SIGSTOP else -signal.SIGKILL)


def test_a_forced_release_stops_the_command(start, connect, local_url):
    run = start(local_url, "trap 'echo termed; exit' TERM; echo; sleep 60 & wait", "--lease", "9m")
    run.stdout.readline()
    inspector = Inspector(connect(local_url))
    inspector.force_release(inspector.find("job"))
    output, errors = run.communicate()
    assert (run.returncode, output) == (76, "termed\n")
    assert "was lost while held" in errors


def test_an_outage_stops_the_whole_group_with_term_and_then_kill(start, tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        run = start(server.url, STUBBORN, "--lease", "2s")
        pids = run.stdout.readline().split()
        with server.frozen():
            errors = run.communicate()[1]
    assert run.returncode == 76
    assert "the command was stopped" in errors.splitlines()[-1]
    assert (tmp_path / "termed").exists()
    assert not any(map(is_running, pids))


class Shell:
    """An interactive bash on a terminal of its own."""

    def __init__(self, stack, environment):
        self._master, terminal = pty.openpty()
        login = "import os; os.login_tty(0); os.execvp('bash', ['bash', '--norc', '-i'])"
        process = subprocess.Popen([sys.executable, "-c", login], stdin=terminal, env=environment)
        os.close(terminal)
        stack.callback(process.wait)
        stack.callback(os.close, self._master)

    def type(self, keys, until):
        os.write(self._master, keys.encode())
        shown = b""
        while until.encode() not in shown:
            assert select.select([self._master], [], [], 30)[0], shown
            shown += os.read(self._master, 4096)


@pytest.mark.parametrize("pipe", ["", "| cat"])
def test_a_terminal_can_be_read_suspended_resumed_and_interrupted(redis_url, namespace, pipe):
    echo = "[print(line.upper(), flush=True) for line in __import__('sys').stdin]"
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = {"PATH": path, "LATCHWORK_URL": redis_url, "HISTFILE": "", "TERM": "dumb"}
    with contextlib.ExitStack() as stack:
        shell = Shell(stack, environment | {"PS1": "status $?> "})
        shell.type("set -o pipefail\n", until="status 0>")
        shell.type(f'latchwork run {namespace} -- python -c "{echo}" {pipe}\none\n', until="ONE")
        shell.type("\x1a", until="Stopped")
        shell.type("fg\ntwo\n", until="TWO")
        shell.type("\x03", until="status 130>")
