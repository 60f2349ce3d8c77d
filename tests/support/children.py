"""Runs a function of a test module in a fresh interpreter.

    def holder(url):
        with lw.Client(url).lock("a") as hold:
            say(hold.token)
            hear()

    with Child(holder, url) as child:
        token = child.hear()
        child.say("go on")
        child.finish()

Only the function's source is sent, since importing the test module would load pytest. It sees the
names in `PRELUDE`, and imports anything else itself. Arguments, messages and results are JSON.
"""

import contextlib
import inspect
import json
import os
import select
import signal
import subprocess
import sys
import tempfile
import textwrap
import traceback

from tests.support import ROOT

TIMEOUT_SECONDS = 40
PRELUDE = """
import asyncio, os, signal, sys, threading, time
from pathlib import Path
import latchwork as lw
from tests.support.children import hear, in_forks, say
"""


def say(message=None):
    """In the child: tell the test."""
    os.write(1, f"{json.dumps(message)}\n".encode())


def hear():
    """In the child: wait for the test's next message."""
    return json.loads(sys.stdin.readline())


def in_forks(count, function):
    """In the child: give `function(number)` of each of `count` processes, started together."""
    gate, opener = os.pipe()
    forks = []
    for number in range(count):
        reader, writer = os.pipe()
        if (pid := os.fork()) == 0:
            try:
                os.close(opener)
                os.read(gate, 1)
                with open(writer, "w") as pipe:
                    json.dump(function(number), pipe)
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(0)
        os.close(writer)
        forks.append((pid, reader))
    os.close(opener)
    os.close(gate)
    results = []
    for pid, reader in forks:
        with open(reader) as pipe:
            results.append(json.load(pipe))
        os.waitpid(pid, 0)
    return results


class Child:
    """`first` is code to run before Latchwork is imported. Leaving the block kills the child."""

    def __init__(self, function, *args, first="", env=None):
        call = f"{function.__name__}(*{json.loads(json.dumps(args))!r})"
        if inspect.iscoroutinefunction(function):
            call = f"asyncio.run({call})"
        source = [first, PRELUDE, textwrap.dedent(inspect.getsource(function)), f"say({call})"]
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - It is closed on exit.
        self._unread = b""
        self.process = subprocess.Popen(
            [sys.executable, "-c", "\n".join(source)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            bufsize=0,
            cwd=ROOT,
            env={**os.environ, **(env or {})},
            process_group=0,
        )
        self.pid = self.process.pid

    def say(self, message=None):
        self.process.stdin.write(f"{json.dumps(message)}\n".encode())

    def hear(self):
        while b"\n" not in self._unread:
            is_ready = select.select([self.process.stdout], [], [], TIMEOUT_SECONDS)[0]
            assert is_ready, f"the child has fallen silent\n{self.errors()}"
            data = self.process.stdout.read(1 << 16)
            assert data, f"the child has ended\n{self.errors()}"
            self._unread += data
        line, _, self._unread = self._unread.partition(b"\n")
        return json.loads(line)

    def finish(self):
        """Gives the function's result, once the child has exited with success."""
        result = self.hear()
        assert self.process.wait(TIMEOUT_SECONDS) == 0, self.errors()
        return result

    def errors(self):
        """All that it has written to its standard error."""
        return os.pread(self._errors.fileno(), 1 << 20, 0).decode(errors="replace")

    def signal(self, number):
        self.process.send_signal(number)

    def kill(self):
        """Its forks too."""
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)
            self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        for stream in (self.process.stdin, self.process.stdout, self._errors):
            stream.close()


def run_child(function, *args, **options):
    with Child(function, *args, **options) as child:
        return child.finish()
