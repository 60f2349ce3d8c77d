import contextlib
import os
import re
import signal
import subprocess

import pytest

from latchwork.cli.demo import acts, show
from latchwork.cli.demo.worker import Turn
from tests.support import LATCHWORK
from tests.support.servers import free_port


@pytest.fixture
def scratch(tmp_path):
    """The demo's temporary directory."""
    (tmp_path / "scratch").mkdir()
    return tmp_path / "scratch"


@pytest.fixture
def start_demo(scratch):
    with contextlib.ExitStack() as stack:

        def start(url, **environment):
            process = subprocess.Popen(
                [*LATCHWORK, "demo", "--url", url],
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                env={**os.environ, "TMPDIR": str(scratch), "COLUMNS": "100", **environment},
                start_new_session=True,
            )
            stack.enter_context(process)
            stack.callback(process.terminate)
            return process

        yield start


def assert_nothing_is_left(output, scratch):
    pids = set(re.findall(r"pid ([0-9]+)", output))
    assert len(pids) >= acts.PROCESSES
    for pid in pids:
        with pytest.raises(ProcessLookupError):
            os.kill(int(pid), 0)
    assert not list(scratch.iterdir())


def test_it_runs_on_each_shared_backend_and_twice_at_once(
    start_demo, scratch, local_url, server_url, redis_url
):
    demos = [start_demo(url) for url in (local_url, server_url, redis_url)]
    demos.append(start_demo(redis_url, PYTHONIOENCODING="ascii"))
    outputs = [demo.communicate() for demo in demos]
    for demo, (output, errors) in zip(demos, outputs, strict=True):
        assert (demo.returncode, errors) == (0, ""), output
        assert output.count(" ok: ") == 4
        assert "$32 was paid in, and the balance is $32." in output
        assert re.search(r"entered [0-9.]+ s after the kill", output)
        assert_nothing_is_left(output, scratch)


def test_it_fails_where_the_guards_do_not_reach_other_processes(monkeypatch, capsys):
    monkeypatch.setattr(acts, "_CALLING_SECONDS", 1)
    assert not show.perform("memory://", "an engine in each process")
    output = capsys.readouterr().out
    assert "FAILED" in output
    assert "A guarantee failed:" in output


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_it_cleans_up_when_interrupted(start_demo, scratch, redis_url, how):
    demo, output = start_demo(redis_url), ""
    while "2. A lock" not in output:
        line = demo.stdout.readline()
        assert line, demo.stderr.read()
        output += line
    os.killpg(demo.pid, how)
    assert demo.communicate()[1].strip() == ""
    assert demo.returncode == 130
    assert_nothing_is_left(output, scratch)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("memory://", "reaches only one"),
        ("redis://:hunter2@127.0.0.1:{port}", "no answer from Redis at 127.0.0.1"),
        ("latchwork://127.0.0.1:{port}", "no answer from the Latchwork server"),
        ("127.0.0.1", "has no scheme"),
    ],
)
def test_a_backend_that_will_not_do_gets_one_line(start_demo, url, cause):
    demo = start_demo(url.format(port=free_port()), LATCHWORK_IO_TIMEOUT="100ms")
    output, errors = demo.communicate()
    assert (demo.returncode, output) == (1, "")
    [line] = errors.splitlines()
    assert cause in line
    assert "hunter2" not in line


def test_the_judges_see_what_breaks_a_guarantee():
    apart = [Turn(0, 1, 5), Turn(1, 2, 6), Turn(2.5, 3, 9)]
    assert (acts.most_at_once(apart), acts.tokens_rise(apart)) == (1, True)
    assert acts.most_at_once([*apart, Turn(1.5, 2.6), Turn(1.9, 2)]) == 3
    assert not acts.tokens_rise([*apart, Turn(3, 4, 9)])
    calls = [Turn(at, at + 0.02) for at in (0, 0.5, 0.99, 1.2, 1.4)]
    assert acts.most_within(calls, 1) == 4
