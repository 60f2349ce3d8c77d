"""`--http`: /metrics, /healthz and /readyz, one request to a connection.

They are answered on the loop that serves calls, so a server that is stuck passes no probe.
"""

import re
from collections.abc import Callable
from http import HTTPStatus
from typing import Final

from latchwork.protocol.commands.admin import INSPECT
from latchwork.server.access.connection_limits import ConnectionLimits
from latchwork.server.access.unauthenticated import UnauthenticatedConnection
from latchwork.server.service import Service

DEFAULT_PORT: Final = 9412
MOST_CONNECTIONS: Final = 64

_MOST_REQUEST_BYTES: Final = 16 << 10
_REQUEST_LINE: Final = re.compile(rb"([A-Z]+) (/[^ ?]*)(?:\?[^ ]*)? HTTP/1\.[01]\r?\n")
_BEARER: Final = re.compile(rb"\nauthorization:[ \t]*bearer +([!-~]+)", re.IGNORECASE)
_EXTRA_HEADERS: Final = {
    HTTPStatus.UNAUTHORIZED: "WWW-Authenticate: Bearer\r\n",
    HTTPStatus.METHOD_NOT_ALLOWED: "Allow: GET, HEAD\r\n",
}


class Probe(UnauthenticatedConnection):
    """With `is_guarded`, /metrics needs a token. The others tell too little to need one."""

    def __init__(
        self,
        limits: ConnectionLimits,
        service: Service,
        metrics: Callable[[], bytes],
        is_guarded: bool,
    ) -> None:
        super().__init__(limits)
        self._service = service
        self._metrics = metrics
        self._is_guarded = is_guarded
        self._request = bytearray()
        self._is_whole = False

    def data_received(self, data: bytes) -> None:
        if self._is_dismissed or self._is_whole:
            return
        self._request += data[:_MOST_REQUEST_BYTES]
        if end := re.search(b"\n\r?\n", self._request):
            del self._request[end.end() :]
            self._is_whole = True
            self.limits.take_turn(self._answer)
        elif len(self._request) >= _MOST_REQUEST_BYTES:
            self.turn_away("protocol", "the HTTP request is too long")

    def eof_received(self) -> bool:
        return self._is_whole and not self._is_dismissed  # It still gets its turn.

    def _answer(self) -> None:
        if self._is_dismissed or self._transport.is_closing():
            return
        if not (line := _REQUEST_LINE.match(self._request)):
            self.turn_away("protocol", "that is not an HTTP request")
            return
        status, body = self._decide(bytes(line[1]), bytes(line[2]))
        self._respond(status, body, is_head=line[1] == b"HEAD")

    def _decide(self, method: bytes, path: bytes) -> tuple[HTTPStatus, bytes]:
        service = self._service
        if method not in (b"GET", b"HEAD"):
            return HTTPStatus.METHOD_NOT_ALLOWED, b"only GET and HEAD are served\n"
        if path in (b"/healthz", b"/readyz"):
            problem = service.why_unready() if path == b"/readyz" else service.why_unhealthy()
            status = HTTPStatus.SERVICE_UNAVAILABLE if problem else HTTPStatus.OK
            return status, f"{problem or 'ok'}\n".encode()
        if path != b"/metrics":
            return HTTPStatus.NOT_FOUND, b"there are /metrics, /healthz and /readyz\n"
        if self._is_guarded:
            bearer, tokens = _BEARER.search(self._request), service.limits.tokens
            rights = tokens.check(bearer[1].decode()) if bearer and tokens else None
            if rights is None or not rights.has_everywhere(INSPECT):
                status = HTTPStatus.FORBIDDEN if rights else HTTPStatus.UNAUTHORIZED
                self.limits.note_drop(self._transport, "token", "it may not read /metrics")
                return status, b"this takes a read-only or admin token that has no prefixes\n"
        return HTTPStatus.OK, self._metrics()

    def _refuse(self, reason: str, message: str) -> None:
        self._respond(HTTPStatus.BAD_REQUEST, f"{message}\n".encode())

    def _respond(self, status: HTTPStatus, body: bytes, is_head: bool = False) -> None:
        head = (
            f"HTTP/1.1 {status.value} {status.phrase}\r\n"
            "Content-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
            f"Content-Length: {len(body)}\r\nCache-Control: no-store\r\nConnection: close\r\n"
            f"{_EXTRA_HEADERS.get(status, '')}\r\n"
        )
        self._say_farewell(head.encode() + (b"" if is_head else body))
