"""For Starlette and all that is built on it: a lifespan and a middleware."""

import contextlib
from collections.abc import AsyncIterator
from typing import Any, Unpack

import latchwork as lw
from latchwork.client import RedisClient
from latchwork.extras import needing_extra
from latchwork.integrations.http import (
    REFUSALS,
    Gate,
    HttpOptions,
    RequestLimit,
    rate_headers,
    refusal_for,
)
from latchwork.primitives.rate_watch import RateWatch

with needing_extra("starlette", "this integration"):
    from starlette.datastructures import MutableHeaders
    from starlette.requests import HTTPConnection
    from starlette.responses import Response
    from starlette.types import ASGIApp, Message, Receive, Scope, Send

__all__ = ["LatchworkMiddleware", "Lifespan", "RequestLimit", "client_address"]

_ADDRESS = "latchwork.client_address"
_RESPONSE_STARTS = ("http.response.start", "websocket.http.response.start", "websocket.accept")


class Lifespan:
    """Configures the default client at start-up, if given settings, and closes it at shutdown."""

    def __init__(self, url: str | RedisClient | None = None, **settings: Any) -> None:
        if callable(url):  # The application, which a lifespan is called with.
            raise TypeError("Lifespan takes a URL and settings; write lifespan=Lifespan()")
        self._settings: dict[str, Any] = {"url": url, **settings} if url or settings else {}

    @contextlib.asynccontextmanager
    async def __call__(self, app: object = None) -> AsyncIterator[None]:
        if self._settings:
            lw.configure(**self._settings)
        lw.default_client().check_settings()
        try:
            yield
        finally:
            lw.close()


class LatchworkMiddleware:
    """Answers refusals, adds rate-limit headers, and applies `request_limit` if there is one."""

    def __init__(self, app: ASGIApp, **options: Unpack[HttpOptions]) -> None:
        self._app = app
        self._gate = Gate(**options)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] not in ("http", "websocket"):
            return await self._app(scope, receive, send)
        gate, peer, has_answered = self._gate, scope.get("client"), False
        hops = [value for name, value in scope["headers"] if name == b"x-forwarded-for"]
        address = scope[_ADDRESS] = gate.proxies.client_address(
            peer and peer[0], b",".join(hops).decode("latin-1")
        )

        async def send_with_headers(message: Message) -> None:
            nonlocal has_answered
            has_answered = True
            if watch.tightest is not None and message["type"] in _RESPONSE_STARTS:
                # A copy, since an application may send one response object again and again.
                headers = MutableHeaders(raw=list(message.get("headers") or ()))
                headers.update(rate_headers(watch, headers.__contains__))
                message = {**message, "headers": headers.raw}
            await send(message)

        with RateWatch() as watch:
            try:
                if gate.limit is not None:
                    await gate.limit.check_async(HTTPConnection(scope), address)
                await self._app(scope, receive, send_with_headers)
            except REFUSALS as error:
                if has_answered:
                    raise
                if scope["type"] == "http" or "websocket.http.response" in (
                    scope.get("extensions") or ()
                ):
                    await Response(*refusal_for(error))(scope, receive, send_with_headers)
                else:
                    await send({"type": "websocket.close", "code": 1013})  # Try again later.


def client_address(request: HTTPConnection) -> str:
    """The client's address as the middleware has found it, for use in a name."""
    if _ADDRESS not in request.scope:
        raise lw.ConfigError("client_address needs app.add_middleware(LatchworkMiddleware)")
    return str(request.scope[_ADDRESS])
