"""`--http`: /metrics, /healthz and /readyz, one request to a connection.

They are answered on the loop that serves calls, so a server that is stuck passes no probe.
"""

import io
import re
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Final

from latchwork.protocol.commands.admin import INSPECT
from latchwork.server.access.connection_limits import ConnectionLimits
from latchwork.server.access.tokens import bearer_token
from latchwork.server.access.unauthenticated import UnauthenticatedConnection
from latchwork.server.service import Service

DEFAULT_PORT: Final = 9412
MOST_CONNECTIONS: Final = 64

_MOST_REQUEST_BYTES: Final = 16 << 10
_EXTRA_HEADERS: Final = {
    HTTPStatus.UNAUTHORIZED: "WWW-Authenticate: Bearer\r\n",
    HTTPStatus.METHOD_NOT_ALLOWED: "Allow: GET, HEAD\r\n",
}


class _Request(BaseHTTPRequestHandler):
    """The standard library's parser, on bytes that have arrived in place of a socket.

    h11 would refuse HTTP/1.1 without a Host header, which some load balancers' checks send.
    """

    def __init__(self, head: bytes) -> None:
        self.rfile = io.BytesIO(head)
        self.raw_requestline = self.rfile.readline()

    def send_error(self, *_: object, **__: object) -> None:
        """`parse_request` gives False too, and the probe words its own answer."""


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
        self._head = bytearray()
        self._is_whole = False

    def data_received(self, data: bytes) -> None:
        if self._is_dismissed or self._is_whole:
            return
        self._head += data[:_MOST_REQUEST_BYTES]
        if end := re.search(b"\n\r?\n", self._head):
            del self._head[end.end() :]
            self._is_whole = True
            self.limits.take_turn(self._answer)
        elif len(self._head) >= _MOST_REQUEST_BYTES:
            self.turn_away("protocol", "the HTTP request is too long")

    def eof_received(self) -> bool:
        return self._is_whole and not self._is_dismissed  # It still gets its turn.

    def _answer(self) -> None:
        if self._is_dismissed or self._transport.is_closing():
            return
        request = _Request(bytes(self._head))
        if not request.parse_request():
            self.turn_away("protocol", "that is not an HTTP request")
            return
        status, body = self._decide(request)
        self._respond(status, body, is_head=request.command == "HEAD")

    def _decide(self, request: _Request) -> tuple[HTTPStatus, bytes]:
        service, path = self._service, request.path.partition("?")[0]
        if request.command not in ("GET", "HEAD"):
            return HTTPStatus.METHOD_NOT_ALLOWED, b"only GET and HEAD are served\n"
        if path in ("/healthz", "/readyz"):
            problem = service.why_unready() if path == "/readyz" else service.why_unhealthy()
            status = HTTPStatus.SERVICE_UNAVAILABLE if problem else HTTPStatus.OK
            return status, f"{problem or 'ok'}\n".encode()
        if path != "/metrics":
            return HTTPStatus.NOT_FOUND, b"there are /metrics, /healthz and /readyz\n"
        if self._is_guarded:
            offered = bearer_token(request.headers.get("authorization", ""))
            rights = tokens.check(offered) if (tokens := service.limits.tokens) else None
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
