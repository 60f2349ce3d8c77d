"""One connection that has been greeted, and blocking exchanges on it."""

import contextlib
import os
import select
import socket
import time
from collections.abc import Callable, Sequence
from typing import Any, Final, Protocol

from latchwork.backends.base import LinkError
from latchwork.protocol.commands import Command
from latchwork.protocol.replies import Reply

RECEIVE_BYTES: Final = 1 << 16

_POLLS: Final = range(250)  # About a tenth of a millisecond.
_SURE_TO_FIT_BYTES: Final = 8192  # Into the buffer of a socket whose every call is answered.
_LONGEST_REST: Final = 1024
_IDLE_SECONDS: Final = 0.005  # No server restarts in less.


class Codec(Protocol):
    """One connection's encoding. The decoders keep what is incomplete, and raise `LinkError`."""

    def encode(self, command: Command) -> bytes: ...

    def encode_all(self, commands: Sequence[Command]) -> bytes: ...

    def decode(self, data: bytes) -> list[Reply]: ...

    def decode_hints(self, data: bytes) -> list[str]: ...


class Link:
    """After any exception it is out of step with the server, and must be closed."""

    def __init__(self, sock: socket.socket, codec: Codec, takes_turns: bool = False) -> None:
        self.sock = sock
        self.codec = codec
        self.takes_turns = takes_turns
        """The server halts after each batch, so it is best to gather the next until it answers."""
        self._timeout: float | None = None
        self._poll = _poller(sock) if _is_plain_and_near(sock) else None
        self._polling_rests_for = self._last_rest = 0
        self._used_at = time.monotonic()

    def exchange(
        self, request: bytes, count: int, timeout: float, is_alone: bool = False
    ) -> list[Reply]:
        """`is_alone` says that no other thread of the client is in a call."""
        sock, now = self.sock, time.monotonic()
        try:
            # Once sent, a release that finds nothing could not tell a lost hold from its own work.
            if now - self._used_at > _IDLE_SECONDS and (self._poll or _poller(sock))(0):
                raise LinkError("the server closed the connection", sent=False)
            self._used_at = now
            if timeout != self._timeout:
                sock.settimeout(timeout)
                self._timeout = timeout
            if is_alone and self._poll and len(request) <= _SURE_TO_FIT_BYTES:
                replies = self._send_and_poll(request)
            else:
                sock.sendall(request)
                replies = []
            while len(replies) < count:
                data = sock.recv(RECEIVE_BYTES)
                if not data:
                    raise LinkError("the server closed the connection", sent=True)
                replies += self.codec.decode(data)
        except OSError as error:
            raise LinkError(str(error), sent=True) from None
        return replies

    def close(self) -> None:
        self.sock.close()

    def interrupt(self) -> None:
        """From any thread: whoever is using it finds it broken."""
        with contextlib.suppress(OSError):
            # The plain socket's, which is safe while another thread is in a TLS read.
            socket.socket.shutdown(self.sock, socket.SHUT_RDWR)

    def _send_and_poll(self, request: bytes) -> list[Reply]:
        """A server on this machine answers in less time than a thread takes to sleep and wake.

        Each miss, as on a busy machine, doubles the number of calls that go without polling.
        """
        descriptor = self.sock.fileno()
        written = os.write(descriptor, request)  # `sendall` would first ask if there is room.
        if written < len(request):
            self.sock.sendall(request[written:])
        if self._polling_rests_for:
            self._polling_rests_for -= 1
            return []
        poll: Any = self._poll
        for _ in _POLLS:
            if poll(0):
                self._last_rest >>= 1
                return self.codec.decode(os.read(descriptor, RECEIVE_BYTES))
        self._polling_rests_for = self._last_rest = min(2 * self._last_rest + 4, _LONGEST_REST)
        return []


def _is_plain_and_near(sock: socket.socket) -> bool:
    """TLS has a buffer of its own, and gevent's sockets must wait in their own way."""
    if type(sock).__module__ != "socket":
        return False
    return sock.family == socket.AF_UNIX or sock.getsockname()[0] in ("127.0.0.1", "::1")


def _poller(sock: socket.socket) -> Callable[[int], object]:
    poller = select.poll()
    poller.register(sock, select.POLLIN)
    return poller.poll


class Dialer(Protocol):
    name: str

    def dial(self, timeout: float, hints_for: str | None = None) -> Link:
        """Connect and greet. With `hints_for`, an inbox, the link carries only its hints."""
