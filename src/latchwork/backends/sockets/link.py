"""One connection that has been greeted, and blocking exchanges on it."""

import socket
from collections.abc import Sequence
from typing import Final, Protocol

from latchwork.backends.base import LinkError
from latchwork.protocol.commands import Command
from latchwork.protocol.replies import Reply

RECEIVE_BYTES: Final = 1 << 16


class Codec(Protocol):
    """One connection's encoding. The decoders keep what is incomplete, and raise `LinkError`."""

    def encode(self, command: Command) -> bytes: ...

    def encode_all(self, commands: Sequence[Command]) -> bytes: ...

    def decode(self, data: bytes) -> list[Reply]: ...

    def decode_hints(self, data: bytes) -> list[str]: ...


class Link:
    """After any exception it is out of step with the server, and must be closed."""

    def __init__(self, sock: socket.socket, codec: Codec) -> None:
        self.sock = sock
        self.codec = codec
        self._timeout: float | None = None

    def exchange(self, request: bytes, count: int, timeout: float) -> list[Reply]:
        sock = self.sock
        replies: list[Reply] = []
        try:
            if timeout != self._timeout:
                sock.settimeout(timeout)
                self._timeout = timeout
            sock.sendall(request)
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


class Dialer(Protocol):
    name: str

    def dial(self, timeout: float, hints_for: str | None = None) -> Link:
        """Connect and greet. With `hints_for`, an inbox, the link carries only its hints."""
