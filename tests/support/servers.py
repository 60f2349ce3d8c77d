"""Real servers on free loopback ports. Each is started and ended here, by its own pid."""

import contextlib
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

from latchwork import localdir

START_SECONDS = 45


def free_port():
    with socket.socket() as sock:
        sock.bind(("127.0.0.1", 0))
        return sock.getsockname()[1]


def eventually(condition, what="the condition", seconds=START_SECONDS):
    """Poll for what another process or thread does. Gives the first true result."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up on {what} after {seconds}s"
        time.sleep(0.005)
    return result


def find_program(name):
    path = shutil.which(name)
    assert path, f"{name} is not installed: `make test` installs it, or says how"
    return path


class ServerProcess:
    """`start` again after `kill` or `stop` gives the same port and the same data."""

    READY: str

    def __init__(self, directory, *options):
        self.directory = Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.options = [str(option) for option in options]
        self.log = self.directory / "output.log"
        self.port = None
        self.process = None

    def command(self):
        raise NotImplementedError

    def environment(self):
        return None

    def start(self):
        may_move = self.port is None
        for _ in range(5):  # Another process may take the port before the server does.
            if may_move:
                self.port = free_port()
            with self.log.open("w") as log:
                self.process = subprocess.Popen(
                    self.command(), stdout=log, stderr=log, env=self.environment()
                )
            eventually(lambda: self.process.poll() is not None or self._is_ready(), "its start")
            if self.process.poll() is None:
                return self
            if "in use" not in self.log.read_text():
                break
        raise AssertionError(f"the server did not start:\n{self.log.read_text()}")

    def _is_ready(self):
        return re.search(self.READY, self.log.read_text())

    def stop(self, how=signal.SIGTERM):
        if self.process is not None and self.process.poll() is None:
            self.process.send_signal(how)
            self.process.send_signal(signal.SIGCONT)
            self.process.wait(START_SECONDS)

    def kill(self):
        self.stop(signal.SIGKILL)

    @contextlib.contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


class RedisServer(ServerProcess):
    READY = "Ready to accept connections"

    def command(self):
        place = ["--bind", "127.0.0.1", "--port", str(self.port), "--dir", str(self.directory)]
        return [find_program("redis-server"), *place, "--save", "", *self.options]

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}"


class LatchworkServer(ServerProcess):
    READY = "listening on"

    def command(self):
        storage = [] if "--in-memory" in self.options else ["--data", str(self.directory / "data")]
        listen = ["--listen", f"127.0.0.1:{self.port}"]
        return [sys.executable, "-m", "latchwork", "serve", *listen, *storage, *self.options]

    @property
    def url(self):
        return f"latchwork://127.0.0.1:{self.port}"


class HamperedServer(LatchworkServer):
    """It runs `prelude` first, which may set its clock or its limits."""

    prelude = "pass"

    def command(self):
        program = f"{self.prelude}; from latchwork.cli.main import main; main()"
        return [sys.executable, "-c", program, *super().command()[3:]]


class LocalServer:
    """The first client starts it. This only finds it, in a directory that the test made."""

    def __init__(self, directory):
        self.directory = Path(directory)
        self.url = f"local://{self.directory}"

    def pid(self):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as sock:
            with localdir.socket_path(self.directory) as path:
                sock.connect(path)
            if sys.platform == "darwin":
                return sock.getsockopt(0, 2)  # SOL_LOCAL, LOCAL_PEERPID
            return struct.unpack("3i", sock.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[
                0
            ]
        return None

    def kill(self):
        if pid := self.pid():
            os.kill(pid, signal.SIGKILL)
            eventually(lambda: self.pid() != pid, "the local server's end")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
