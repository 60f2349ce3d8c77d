"""The one connection, and thread, on which a client gets the wake-ups for all its waiters."""

import contextlib
import logging
import threading
from typing import Final

from latchwork.backends.base import LinkError, OnWakeups
from latchwork.backends.transport.link import RECEIVE_BYTES, Dialer, Link
from latchwork.common.clock import start_thread
from latchwork.errors import LatchworkError

_FIRST_RETRY_SECONDS: Final = 0.02
_LAST_RETRY_SECONDS: Final = 1.0

_log = logging.getLogger("latchwork")


class Listener:
    def __init__(self, dialer: Dialer, inbox: str, timeout: float, on_wakeups: OnWakeups) -> None:
        self._dialer = dialer
        self._inbox = inbox
        self._timeout = timeout
        self._on_wakeups = on_wakeups
        self._is_stopped = False
        # Not an Event: a finalizer may call `stop` on this very thread, in the middle of a wait.
        self._resting = threading.Lock()
        self._resting.acquire()
        self._link: Link | None = None
        start_thread("latchwork-wakeups", self._run)

    def stop(self) -> None:
        self._is_stopped = True
        with contextlib.suppress(RuntimeError):  # It was stopped before.
            self._resting.release()
        if link := self._link:
            link.interrupt()

    def _run(self) -> None:
        delay, has_warned = 0.0, False
        while not self._resting.acquire(timeout=delay):
            delay = min(max(2 * delay, _FIRST_RETRY_SECONDS), _LAST_RETRY_SECONDS)
            try:
                link = self._link = self._dialer.dial(self._timeout, self._inbox)
            except LinkError:
                continue
            except LatchworkError as error:
                if not has_warned:
                    _log.warning("waiters get no wake-ups, and so ask once a second: %s", error)
                has_warned = True
                continue
            delay = _FIRST_RETRY_SECONDS
            with contextlib.closing(link), contextlib.suppress(OSError, LinkError):
                link.sock.settimeout(None)
                self._on_wakeups(None)
                while not self._is_stopped and (data := link.sock.recv(RECEIVE_BYTES)):
                    self._on_wakeups(link.codec.decode_wakeups(data))
            self._on_wakeups(
                None
            )  # Let waiters and holders find out what has become of the server.
