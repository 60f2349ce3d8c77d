"""TLS between a socket and one of the server's connections.

The event loop's own layer would not do: it hangs up without sending the alert that tells a client
why, cannot answer a client that speaks no TLS, and hides a connection until its handshake is over.
"""

import asyncio
import contextlib
import ssl
from typing import Any, Final, cast

from latchwork.server.access.unauthenticated import UnauthenticatedConnection

_HANDSHAKE_RECORD: Final = 0x16
_MOST_HANDSHAKE_BYTES: Final = 64 << 10
_RECORD_BYTES: Final = 16 << 10
_PIECE_BYTES: Final = 64 << 10  # OpenSSL's buffers never shrink, so they get no more at once.


class TlsLayer(asyncio.Protocol, asyncio.Transport):
    """The socket's protocol, and the connection's transport."""

    _socket: asyncio.Transport

    def __init__(self, connection: UnauthenticatedConnection, context: ssl.SSLContext) -> None:
        self._connection = connection
        self._input, self._output = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._input, self._output, server_side=True)
        self._handshake_bytes = 0
        self._is_secure = self._is_plain = self._is_over = self._awaits_turn = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._socket = cast(asyncio.Transport, transport)
        self._connection.connection_made(self)

    def connection_lost(self, error: Exception | None) -> None:
        self._is_over = True
        self._connection.connection_lost(error)
        # It refers to us, and OpenSSL's memory should not wait for the collector.
        del self._connection

    def data_received(self, data: bytes) -> None:
        if self._is_over:
            return
        if self._is_secure:
            self._decrypt(data)
            return
        self._is_plain = not self._handshake_bytes and data[0] != _HANDSHAKE_RECORD
        self._handshake_bytes += len(data)
        if self._is_plain:
            self._fail("this server takes only TLS")
        elif self._handshake_bytes > _MOST_HANDSHAKE_BYTES:
            self._fail("the TLS handshake is too long")
        else:
            self._input.write(data)
            if not self._awaits_turn:
                self._awaits_turn = True
                self._connection.limits.take_turn(self._shake_hands)

    def eof_received(self) -> bool:
        return self._is_secure and not self._is_over and bool(self._connection.eof_received())

    def pause_writing(self) -> None:
        self._connection.pause_writing()

    def resume_writing(self) -> None:
        self._connection.resume_writing()

    def write(self, data: bytes | bytearray | memoryview) -> None:
        if self._is_plain:
            self._socket.write(data)
        elif self._is_secure:
            rest = memoryview(data)
            while rest:
                rest = rest[self._tls.write(rest[:_PIECE_BYTES]) :]
                self._socket.write(self._output.read())

    def can_write_eof(self) -> bool:
        return True

    def write_eof(self) -> None:
        if self._is_secure:
            with contextlib.suppress(ssl.SSLError):  # It would wait for the other side's notice.
                self._tls.unwrap()
            self._flush()
        self._is_over, self._is_secure = True, False
        self._socket.write_eof()

    def close(self) -> None:
        if not self.is_closing():
            self.write_eof()
            self._socket.close()

    def abort(self) -> None:
        self._is_over = True
        self._socket.abort()

    def is_closing(self) -> bool:
        return self._socket.is_closing()

    def pause_reading(self) -> None:
        self._socket.pause_reading()

    def resume_reading(self) -> None:
        self._socket.resume_reading()

    def get_extra_info(self, name: str, default: Any = None) -> Any:
        if name == "sslcontext":
            return self._tls.context
        return self._socket.get_extra_info(name, default)

    def _shake_hands(self) -> None:
        self._awaits_turn = False
        if self._is_over or self.is_closing():
            return
        try:
            self._tls.do_handshake()
        except ssl.SSLWantReadError:
            self._flush()
        except ssl.SSLError as error:
            self._fail(f"the TLS handshake failed: {_explain(error)}")
        else:
            self._is_secure = True
            self._flush()
            self._decrypt(b"")

    def _decrypt(self, data: bytes) -> None:
        pieces, has_ended = [], False
        try:
            for start in range(0, len(data) or 1, _PIECE_BYTES):
                self._input.write(data[start : start + _PIECE_BYTES])
                while self._input.pending and not has_ended:
                    try:
                        pieces.append(self._tls.read(_RECORD_BYTES))
                    except ssl.SSLWantReadError:
                        break
                    has_ended = not pieces[-1]
        except ssl.SSLError as error:
            self._fail(f"TLS failed: {_explain(error)}")
            return
        if plain := b"".join(pieces):
            self._connection.data_received(plain)
        if has_ended and not self._is_over:
            self._is_over = True
            if not self._connection.eof_received():
                self._socket.close()

    def _flush(self) -> None:
        if self._output.pending and not self.is_closing():
            self._socket.write(self._output.read())

    def _fail(self, message: str) -> None:
        self._flush()  # The alert.
        self._is_over, self._is_secure = True, False
        self._connection.turn_away("tls", message)


def _explain(error: ssl.SSLError) -> str:
    reason = str(getattr(error, "reason", None) or "no reason given").lower().replace("_", " ")
    return getattr(error, "verify_message", None) or reason
