"""The request that callbacks get, and refusals under other layers. FastAPI is a Starlette."""

import asyncio
import functools
from typing import Annotated

import httpx
import pydantic
import pytest
from fastapi import APIRouter, FastAPI, Header, HTTPException, Request
from starlette.applications import Starlette
from starlette.endpoints import HTTPEndpoint
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.responses import Response
from starlette.routing import Mount, Route, WebSocketRoute

import latchwork as lw
from latchwork.integrations.starlette import LatchworkMiddleware, RequestLimit, client_address

pytestmark = pytest.mark.usefixtures("box")


async def echo(request):
    return Response(await request.body())


def limited(**functions):
    app = Starlette(routes=[Route("/", echo, methods=["GET", "POST"])])
    app.add_middleware(LatchworkMiddleware, request_limit=RequestLimit("1/hour", **functions))
    return app


async def send(app, path="/", method="GET", **more):
    transport = httpx.ASGITransport(app, raise_app_exceptions=False)
    async with httpx.AsyncClient(transport=transport, base_url="http://app") as http:
        return await http.request(method, path, **more)


async def statuses(app, *paths):
    return [(await send(app, path)).status_code for path in paths]


async def never(request):
    return False


async def forgets_to_await(request):
    return never(request)


class Never:
    async def __call__(self, request):
        return False


@pytest.mark.parametrize(
    "exempt",
    [
        never,
        forgets_to_await,
        Never(),
        functools.partial(never),
        lambda request: never(request),
        lambda request: asyncio.ensure_future(never(request)),
    ],
)
async def test_whatever_exempt_gives_is_awaited(exempt):
    assert await statuses(limited(exempt=exempt), "/", "/") == [200, 429]


async def test_an_answer_that_is_always_true_exempts_nobody():
    for exempt in (lambda request: request.is_disconnected, lambda request: (x for x in "")):
        assert await statuses(limited(exempt=exempt), "/") == [500]


@pytest.mark.parametrize("option", ["key", "exempt", "cost"])
@pytest.mark.parametrize("function", [lambda: 1, lambda a, b: 1, lambda request: (yield)])
def test_an_unusable_function_is_refused_when_given(option, function):
    with pytest.raises(TypeError, match=f"{option} (is called with|must not be a generator)"):
        RequestLimit("1/hour", **{option: function})


async def test_a_function_may_read_the_body_and_the_route_still_gets_it():
    async def user(request):
        return (await request.json())["user"]

    async def in_pieces():
        yield b'{"user":'
        yield b'"ada"}'

    app = limited(key=user)
    assert (await send(app, "/", "POST", content=in_pieces())).json() == {"user": "ada"}
    for body, status in [
        (b'{"user":"ada"}', 429),
        (b'{"user":"bob"}', 200),
        (b'{"user":[]}', 400),
        (b"{}", 400),
        (b"", 400),
    ]:
        assert (await send(app, "/", "POST", content=body)).status_code == status


async def test_a_function_may_read_a_form_with_a_file():
    async def size(request):
        return (await request.form())["file"].size

    app = limited(cost=size)
    responses = [await send(app, "/", "POST", files={"file": data}) for data in (b"xx", b"x")]
    assert [response.status_code for response in responses] == [400, 200]
    assert b"filename" in responses[1].content


async def test_an_error_in_a_function_has_the_status_of_whoever_is_at_fault():
    def unknown(request):
        raise HTTPException(401)

    def plan_of(name):
        return list({}.values())[len(name)]

    for key, status in [
        (lambda request: request.headers["X-Key"], 400),
        (lambda request: request.headers.get("Authorization").split()[1], 400),
        (unknown, 401),
        (lambda request: {}[request.method], 500),
        (lambda request: plan_of(request.method), 500),
        (lambda request: request.headers.fetch("X-Key"), 500),
    ]:
        assert await statuses(limited(key=key), "/") == [status]


async def test_a_websockets_handshake_has_a_method():
    app, sent = limited(exempt=lambda request: request.method != "GET"), asyncio.Queue()

    async def talk(socket):
        await socket.accept()

    async def receive():
        return {"type": "websocket.connect"}

    app.routes.append(WebSocketRoute("/", talk))
    for _ in range(2):
        await app({"type": "websocket", "path": "/", "headers": []}, receive, sent.put)
    assert [sent.get_nowait()["type"] for _ in "12"] == ["websocket.accept", "websocket.close"]


class Order(HTTPEndpoint):
    @lw.rate_limit(client_address, "2/hour")
    @lw.lock("{request.path_params[pk]}", wait=0)
    async def get(self, request):
        return Response(status_code=200 // int(request.path_params["pk"]))


async def catch_all(request, call_next):
    try:
        return await call_next(request)
    except Exception:
        return Response(status_code=500)


@pytest.mark.parametrize("kind", [Starlette, FastAPI])
@pytest.mark.parametrize("layer", ["middleware", "mount", "outside", Exception, TimeoutError])
async def test_a_refusal_keeps_its_status_under_what_catches_all_errors(box, kind, layer):
    app = kind(routes=[Route("/{pk}", Order)])
    if layer == "middleware":
        app.add_middleware(BaseHTTPMiddleware, dispatch=catch_all)
    elif layer == "mount":
        app = kind(routes=[Mount("", app)])
    elif isinstance(layer, type):
        app.add_exception_handler(layer, lambda request, error: Response(status_code=500))
    if layer == "outside":
        app = LatchworkMiddleware(app)
    else:
        app.add_middleware(LatchworkMiddleware)
    box.hold_elsewhere("7")
    assert await statuses(app, "/0", "/7", "/1") == [500, 409, 429]


class Login(pydantic.BaseModel):
    email: str | None = None


async def test_fastapis_optional_values_are_the_visitors_to_omit():
    app = FastAPI()
    app.add_middleware(LatchworkMiddleware)

    @app.post("/header")
    @lw.lock(lambda x_key: x_key)
    def header(x_key: Annotated[str | None, Header()] = None): ...

    @app.post("/body")
    @lw.lock("{login.email}")
    def body(login: Login): ...

    @app.post("/weight")
    def weight(request: Request):
        lw.semaphore("a", 2).acquire(weight=10**30)

    @app.post("/slip")
    def slip():
        lw.lock("{order_id}")(lambda order_id: None)(order_id=None)

    paths = ["/header", "/body", "/weight", "/slip"]
    responses = [await send(app, path, "POST", json={}) for path in paths]
    assert [response.status_code for response in responses] == [400, 400, 400, 500]


async def test_a_guard_above_the_route_is_an_error_and_not_an_unguarded_route():
    app, router = FastAPI(), APIRouter()

    @lw.lock("a").or_skip()
    @router.get("/")
    def above():
        return ""

    app.include_router(router)
    app.add_middleware(LatchworkMiddleware)
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://app") as http:
        for _ in range(2):
            with pytest.raises(lw.ConfigError, match="above stands above the route's decorator"):
                await http.get("/")
