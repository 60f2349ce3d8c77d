import asyncio
import inspect
import traceback
from typing import Annotated

import httpx
import pytest
from fastapi import Depends, FastAPI, Header, Response, WebSocket
from fastapi.responses import JSONResponse, StreamingResponse

import latchwork as lw
from latchwork.integrations.fastapi import LatchworkMiddleware, Lifespan, RequestLimit, dependency


@pytest.fixture(autouse=True)
def backend(request):
    if "lifespan" not in request.node.name:
        request.getfixturevalue("box")


def make_app(**options):
    app = FastAPI()
    app.add_middleware(LatchworkMiddleware, **options)
    return app


async def get(app, path="/", **headers):
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://app") as http:
        return await http.get(path, headers=headers)


def test_a_guard_leaves_the_routes_schema_as_it_is():
    async def route(order: int, note: Annotated[str, Header()] = "") -> list[int]:
        """Ships."""

    plain, guarded = FastAPI(), FastAPI()
    plain.get("/{order}")(route)
    guarded.get("/{order}")(wrapped := lw.lock("{order}")(lw.rate_limit("{note}")(route)))
    assert guarded.openapi() == plain.openapi()
    assert inspect.signature(wrapped) == inspect.signature(route)


async def test_a_dependency_is_named_by_validated_values(box):
    app = make_app()
    user = Annotated[str, Depends(lambda: "ada")]
    order = dependency(lw.lock("{user}:{order}:{request.url.scheme}", wait=0), order=int, user=user)

    @app.get("/{order}")
    def route(hold: Annotated[lw.Hold, Depends(order)]):
        hold.check()
        return hold.key

    assert (await get(app, "/007")).json() == "latchwork:lock:ada:7:http"
    assert (await get(app, "/seven")).status_code == 422
    with box.hold_elsewhere("ada:7:http"):
        assert (await get(app, "/7")).status_code == 409
    with pytest.raises(ValueError, match=r"not an argument of dependency\(request\)"):
        dependency(lw.lock("{order}"))
    with pytest.raises(TypeError, match="needs a lock"):
        dependency(lw.lock("a").or_skip())


async def test_a_dependency_is_an_owner_of_its_own():
    app, lock = make_app(), lw.lock("a", reentrant=True)

    @app.get("/", dependencies=[Depends(dependency(lock))])
    async def route():
        return [await lock.locked.aio(), lock.owned(), bool(await lock.try_acquire.aio())]

    assert (await get(app)).json() == [True, False, False]


async def test_a_dependency_covers_a_stream_and_ends_with_an_error():
    app, lock = make_app(), lw.lock("a")

    @app.get("/{parts}", dependencies=[Depends(dependency(lock))])
    async def route(parts: int):
        return StreamingResponse(str(lock.locked()) for _ in range(2 // parts))

    assert (await get(app, "/1")).text == "TrueTrue"
    with pytest.raises(ZeroDivisionError):
        await get(app, "/0")
    assert not await lock.locked.aio()


async def test_waiting_dependencies_use_up_no_threads():
    app = make_app()
    app.get("/", dependencies=[Depends(dependency(lw.lock("a")))])(lambda: None)
    responses = await asyncio.gather(*(get(app) for _ in range(60)))
    assert {response.status_code for response in responses} == {200}


async def test_the_tightest_limit_gives_the_headers():
    app, shared = make_app(request_limit="3/hour"), Response()
    tight = dependency(lw.rate_limit("a", "1/hour"))
    app.get("/tight", dependencies=[Depends(tight)])(lambda: shared)
    app.get("/")(lambda: shared)
    responses = [await get(app, path) for path in ("/tight", "/", "/missing")]
    assert [r.headers.get_list("X-RateLimit-Limit") for r in responses] == [["1"], ["3"], ["3"]]


async def test_forwarded_addresses_are_not_trusted_by_default():
    app = make_app(request_limit="1/hour")
    await get(app, **{"X-Forwarded-For": "192.0.2.1"})
    assert (await get(app, **{"X-Forwarded-For": "192.0.2.2"})).status_code == 429


async def test_a_key_stays_out_of_the_log_and_a_cost_is_charged(caplog):
    limit = RequestLimit("3/hour", key=lambda r: r.headers["key"], cost=lambda r: len(r.url.path))
    app = make_app(request_limit=limit)
    with caplog.at_level("DEBUG", "latchwork"):
        responses = [await get(app, "/a", key="secret" * 999) for _ in range(2)]
    assert [response.status_code for response in responses] == [404, 429]
    assert "over its limit" in caplog.text
    assert "secret" not in caplog.text


@pytest.mark.parametrize(("policy", "status"), [("raise", 503), ("allow", 404)])
async def test_an_outage_follows_the_limits_policy(box, policy, status):
    with box.outage():
        response = await get(make_app(request_limit=RequestLimit("1/hour", on_unavailable=policy)))
    assert response.status_code == status
    assert "X-RateLimit-Limit" not in response.headers


async def test_the_applications_own_handler_wins(box):
    app = make_app()
    app.get("/")(lw.lock("a", wait=0)(lambda: None))
    app.exception_handler(lw.Busy)(lambda request, error: JSONResponse({}, 423))
    box.hold_elsewhere("a")
    assert (await get(app)).status_code == 423


async def test_a_refusal_in_mid_response_is_not_hidden(box):
    app = make_app()
    app.get("/")(lambda: StreamingResponse(lw.lock("a", wait=0).run(str) for _ in "a"))
    box.hold_elsewhere("a")
    with pytest.raises((RuntimeError, ExceptionGroup)) as caught:  # By Starlette's version.
        await get(app)
    assert "latchwork.errors.Busy" in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("extensions", "refusal"), [({"websocket.http.response": {}}, 429), ({}, 1013)]
)
async def test_a_websockets_handshake_is_limited(extensions, refusal):
    app, sent = make_app(request_limit="1/hour"), asyncio.Queue()

    @app.websocket("/")
    async def talk(socket: WebSocket):
        await socket.accept()

    async def receive():
        return {"type": "websocket.connect"}

    scope = {"type": "websocket", "path": "/", "headers": [], "query_string": b""}
    for _ in range(2):
        await app({**scope, "extensions": extensions}, receive, sent.put)
    accepted, refused = sent.get_nowait(), sent.get_nowait()
    assert (b"x-ratelimit-remaining", b"0") in accepted["headers"]
    assert refused.get("status", refused.get("code")) == refusal


async def test_the_lifespan_configures_and_closes():
    app = FastAPI(lifespan=Lifespan("memory://", namespace="shop"))
    for _ in range(2):
        async with app.router.lifespan_context(app):
            hold = await lw.lock("a", wait=0).acquire.aio()
        assert hold.lost
        assert lw.lock("a").key == "shop:lock:a"


async def test_the_lifespan_fails_at_start_up_without_a_backend():
    with pytest.raises(lw.ConfigError, match="no backend is configured"):
        await Lifespan()(FastAPI()).__aenter__()
    with pytest.raises(TypeError, match=r"write lifespan=Lifespan\(\)"):
        Lifespan(FastAPI())


def test_two_dependencies_cannot_put_two_rates_on_one_name():
    kept = dependency(lw.rate_limit("two-rates", "10/second"))
    with pytest.raises(lw.ConfigError, match="one name and different rates"):
        dependency(lw.rate_limit("two-rates", "100/hour"))
    del kept
