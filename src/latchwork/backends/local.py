"""`local://`: the wire protocol on a Unix socket, to a server that is started at need."""

import fcntl
import os
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import ClassVar, Final

import msgspec

from latchwork import localdir
from latchwork.backends.base import LinkError
from latchwork.backends.sockets.link import Link
from latchwork.backends.wire import connect, greet
from latchwork.errors import ConfigError
from latchwork.protocol.process import Process

_POLL_SECONDS: Final = 0.01


class LocalDialer:
    lives_as: ClassVar[int | None] = None
    """The process whose end frees our holds, if not this one. `latchwork run` sets it."""

    def __init__(self, url_path: str, inbox: str) -> None:
        self._directory = localdir.locate(url_path)
        self._is_private = not url_path.strip("/")
        self._inbox = inbox
        self.name = f"the local server in {self._directory}"

    def dial(self, timeout: float, hints_for: str | None = None) -> Link:
        localdir.prepare(self._directory, private=self._is_private)
        deadline = time.monotonic() + timeout
        starter: subprocess.Popen[bytes] | None = None
        try:
            while True:
                try:
                    return self._connect(timeout, hints_for)
                except (FileNotFoundError, ConnectionError):
                    if hints_for:  # Or an idle listener would keep restarting the server.
                        raise
                    if time.monotonic() > deadline:
                        raise TimeoutError("it has not started yet") from None
                if starter is None:
                    starter = self._start_unless_running()
                elif starter.poll():
                    raise ConfigError(f"{self.name} cannot start: {self._last_words()}")
                elif starter.returncode == 0:  # It has detached. Should it die, start another.
                    starter = None
                time.sleep(_POLL_SECONDS)
        except OSError as error:
            raise LinkError(str(error), sent=False) from None
        finally:
            if starter is not None and starter.poll() is None:
                threading.Thread(target=starter.wait, daemon=True).start()

    def _connect(self, timeout: float, hints_for: str | None) -> Link:
        with localdir.socket_path(self._directory) as path:
            sock = connect(path, timeout)
        process = msgspec.structs.asdict(Process.of(self.lives_as or os.getpid()))
        return greet(
            sock, self.name, inbox=self._inbox, wants_hints=bool(hints_for), process=process
        )

    def _start_unless_running(self) -> "subprocess.Popen[bytes] | None":
        """Take the server's lock and hand it over, so that racing clients start one server."""
        lock = localdir.open_shared(self._directory, localdir.LOCK_FILE)
        try:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return None
            with open(localdir.open_shared(self._directory, localdir.LOG_FILE), "ab") as log:
                log.truncate(0)
                return subprocess.Popen(
                    [_python(), "-P", "-m", "latchwork.server.local", self._directory, str(lock)],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[lock],
                    cwd="/",
                    env=_server_environment(),
                    start_new_session=True,
                )
        finally:
            os.close(lock)

    def _last_words(self) -> str:
        log = self._directory / localdir.LOG_FILE
        return log.read_text(errors="replace").strip().rpartition("\n")[2] or f"see {log}"


def _python() -> str:
    if Path(sys.executable or "").name.lower().startswith(("python", "pypy")):
        return sys.executable
    return str(Path(sys.prefix, "bin", "python3"))  # uWSGI and mod_wsgi name themselves.


def _server_environment() -> dict[str, str]:
    """It outlives its starter and may serve other users, so it gets none of their secrets."""
    kept = ("PATH", "LANG", "LC_ALL", "TZ", "LD_LIBRARY_PATH", "PYTHONHOME")
    # Our packages may have been put on the path by hand. They come last, in case the application
    # has modules there that shadow others.
    found_at = [Path(__file__).parents[2], Path(msgspec.__file__).parents[1]]
    return {
        **{name: os.environ[name] for name in kept if name in os.environ},
        "PYTHONPATH": os.pathsep.join(map(str, [Path(os.__file__).parent, *found_at])),
    }
