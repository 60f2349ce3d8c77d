"""The server's bounds on strangers, before uvicorn, which would wait for a request for ever."""

import asyncio
import ssl
from typing import Any, Final

from starlette.requests import Request
from uvicorn.protocols.http.h11_impl import H11Protocol

from latchwork.server.access.door import Door
from latchwork.server.access.guest import Guest
from latchwork.server.access.tls import TlsLayer

_MOST_STRANGERS: Final = 128
_VISITOR: Final = "latchwork.visitor"


class Reception:
    """It stands in for uvicorn's class of protocol."""

    def __init__(self, context: ssl.SSLContext | None) -> None:
        self._context = context
        self._door = Door()
        self._door.most_strangers = _MOST_STRANGERS

    def __call__(self, **for_uvicorn: Any) -> asyncio.Protocol:
        visitor = _Visitor(self._door, **for_uvicorn)
        return TlsLayer(visitor, self._context) if self._context else visitor


def let_in(request: Request) -> None:
    """Its connection has shown the token."""
    request.scope["state"][_VISITOR].let_in()


class _Visitor(Guest):
    def __init__(self, door: Door, app_state: dict[str, Any], **for_uvicorn: Any) -> None:
        super().__init__(door)
        # Unlike httptools, h11 has a limit on the size of headers.
        self._http = H11Protocol(app_state={**app_state, _VISITOR: self}, **for_uvicorn)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._http.connection_made(self._transport)

    def connection_lost(self, error: Exception | None) -> None:
        super().connection_lost(error)
        self._http.connection_lost(error)

    def data_received(self, data: bytes) -> None:
        self._http.data_received(data)

    def pause_writing(self) -> None:
        self._http.pause_writing()

    def resume_writing(self) -> None:
        self._http.resume_writing()

    def _refuse(self, reason: str, message: str) -> None:
        if reason == "tls":  # So that the alert arrives.
            self._say_farewell(b"")
        else:
            self._transport.abort()
