import flask_restful
import flask_restx
import pytest
from flask import Blueprint, Flask, request

import latchwork as lw
from latchwork.integrations.flask import Latchwork, RequestLimit, client_address
from tests.support.children import run_child


@pytest.fixture
def app():
    app = Flask(__name__)

    @app.get("/")
    @lw.rate_limit("a", "5/hour")
    @lw.lock("a", wait=0)
    async def view():
        return ""

    return app


def test_it_keeps_the_default_client_unless_it_has_settings(app):
    client = lw.configure("memory://")
    Latchwork(app)
    assert lw.default_client() is client
    another = Flask(__name__)
    another.config["LATCHWORK"] = "memory://other"
    Latchwork().init_app(another)
    assert lw.default_client().settings.url == "memory://other"


def test_an_async_view_has_its_headers(app, box):
    Latchwork(app)
    assert app.test_client().get("/").headers["X-RateLimit-Remaining"] == "4"


@pytest.mark.parametrize(
    ("handled", "status"), [(lw.Busy, 423), (lw.LatchworkError, 423), (Exception, 409)]
)
def test_the_applications_handlers_for_our_errors_stay(app, box, handled, status):
    app.register_error_handler(handled, lambda error: ("", 423))
    Latchwork(app)
    box.hold_elsewhere("a")
    assert app.test_client().get("/").status_code == status


def test_an_earlier_hook_may_answer(app, box):
    app.before_request(lambda: ("", 401))
    Latchwork(app)
    assert app.test_client().get("/").status_code == 401


def test_forwarded_addresses_are_not_trusted_by_default(app, box):
    app.config["LATCHWORK"] = {"request_limit": "1/hour"}
    Latchwork(app)
    responses = [
        app.test_client().get("/", headers={"X-Forwarded-For": f"192.0.2.{n}"}) for n in "12"
    ]
    assert [response.status_code for response in responses] == [200, 429]


@pytest.mark.parametrize("extension", [flask_restful, flask_restx])
@pytest.mark.parametrize("is_api_first", [True, False])
def test_a_resource_keeps_its_refusals_in_production(box, caplog, extension, is_api_first):
    app = Flask(__name__)
    app.config["LATCHWORK"] = {"request_limit": "3/hour"}
    api = extension.Api(app) if is_api_first else None
    Latchwork(app)
    api = api or extension.Api(app)
    if extension is flask_restx:
        api.errorhandler(Exception)(lambda error: ({}, 500))

    class Order(extension.Resource):
        @lw.rate_limit(client_address, "2/hour")
        @lw.lock("order:{pk}", wait=0)
        def get(self, *args, **kwargs):
            return {}

    api.add_resource(Order, "/<int:pk>")
    box.hold_elsewhere("order:7")
    responses = [app.test_client().get(f"/{pk}") for pk in (1, 7, 1, 1)]
    assert [response.status_code for response in responses] == [200, 409, 429, 429]
    assert [response.headers["X-RateLimit-Limit"] for response in responses[2:]] == ["2", "3"]
    assert "Retry-After" in responses[2].headers
    assert not caplog.records


@pytest.mark.parametrize("extension", [flask_restful, flask_restx])
def test_an_apis_own_handler_for_our_error_wins_on_its_own_routes(app, box, extension):
    Latchwork(app)
    if extension is flask_restful:
        api = extension.Api(app, prefix="/api", errors={"Busy": {"status": 423}})
    else:
        api = extension.Api(app, prefix="/api", doc=False)
        api.namespace("orders").errorhandler(lw.Busy)(lambda error: ({}, 423))

    class Order(extension.Resource):
        @lw.lock("a", wait=0)
        def get(self): ...

    api.add_resource(Order, "/order")
    box.hold_elsewhere("a")
    assert [app.test_client().get(path).status_code for path in ("/api/order", "/")] == [423, 409]


@pytest.mark.parametrize(("handled", "status"), [(lw.Busy, 423), (Exception, 409), (OSError, 409)])
def test_a_blueprints_handler_wins_only_if_it_is_meant_for_our_errors(app, box, handled, status):
    orders = Blueprint("orders", __name__)
    orders.register_error_handler(handled, lambda error: ("", 423))
    orders.get("/order")(lw.lock("a", wait=0)(lambda: ""))
    app.register_blueprint(orders)
    Latchwork(app)
    box.hold_elsewhere("a")
    assert app.test_client().get("/order").status_code == status


def test_the_request_limit_is_given_the_request_itself(app, box):
    seen = []
    app.config["LATCHWORK"] = {"request_limit": RequestLimit("1/hour", key=seen.append)}
    Latchwork(app)
    app.test_client().get("/")
    assert [(type(request), request.path) for request in seen] == [(app.request_class, "/")]


def three_requests_with_an_async_exempt(is_under_gevent):
    if is_under_gevent:
        from gevent import monkey

        monkey.patch_all(ssl=False)
    from flask import Flask

    from latchwork.integrations.flask import Latchwork, RequestLimit

    async def exempt(request):
        return request.path == "/free"

    app = Flask("shop")
    limit = RequestLimit("1/hour", exempt=exempt)
    app.config["LATCHWORK"] = {"url": "memory://", "request_limit": limit}
    Latchwork(app)
    return [app.test_client().get(path).status_code for path in ("/", "/", "/free")]


def test_an_async_function_is_awaited_or_under_gevent_always_refused():
    assert run_child(three_requests_with_an_async_exempt, False) == [404, 429, 404]
    assert run_child(three_requests_with_an_async_exempt, True) == [500] * 3


def test_a_guard_above_the_route_is_an_error_and_not_an_unguarded_route(app, box, caplog):
    @lw.rate_limit("b", "1/hour")
    @app.get("/above")
    def above():
        return ""

    @app.get("/free")
    def free():
        return ""

    lw.lock("for a job")(free)
    Latchwork(app)
    assert [app.test_client().get(path).status_code for path in ("/above", "/free")] == [500, 200]
    assert "put the guard below" in caplog.text


@pytest.mark.parametrize("is_request_limit", [False, True])
def test_a_cost_that_the_visitor_omits_or_garbles_is_400(box, is_request_limit):
    app = Flask(__name__)
    if is_request_limit:
        limit = RequestLimit("9/hour", cost=lambda request: request.json.get("n"))
        app.config["LATCHWORK"] = {"request_limit": limit}
        app.post("/")(lambda: "")
    else:
        limit = lw.rate_limit("a", {"rows": "9/hour"}, lambda: {"rows": request.json["n"]})
        app.post("/")(limit(lambda: ""))
    Latchwork(app)
    post = app.test_client().post
    for body in ({}, [1], "n", *({"n": n} for n in (None, -1, 1.5, True, "1", [1]))):
        assert post("/", json=body).status_code == 400, body
    assert post("/", json={"n": 9}).status_code == 200


@pytest.mark.parametrize("cost", [lambda: None, lambda: request.args["n"], lambda: request.jsno])
def test_a_slip_in_a_cost_function_is_500(box, cost):
    app = Flask(__name__)
    app.get("/")(lw.rate_limit("a", "9/hour", cost)(lambda: ""))
    Latchwork(app)
    assert app.test_client().get("/?n=1").status_code == 500
