import pytest
from flask import Flask

import latchwork as lw
from latchwork.integrations.flask import Latchwork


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
