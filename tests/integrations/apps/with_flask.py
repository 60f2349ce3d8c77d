from flask import Flask

import latchwork as lw
from latchwork.integrations.flask import Latchwork, RequestLimit, client_address
from tests.integrations.apps import common

app = Flask(__name__)
app.config["LATCHWORK"] = {
    "lock": {"lease": "20s"},
    "trusted_proxies": common.PROXIES,
    "request_limit": RequestLimit(
        "2/hour",
        key=lambda request: request.headers.get("X-Key"),
        exempt=lambda request: request.path != "/address",
    ),
}
Latchwork(app)
common.use_before_fork()


@app.get("/count/0")
@lw.lock("count")
def count_decorated():
    return common.add_one()


@app.get("/count/1")
def count_in_a_block():
    with lw.lock("count", reentrant=True):  # Each greenlet is an owner of its own.
        return common.add_one()


@app.get("/orders/<name>")
@lw.lock("order:{name}", wait=0)
def order(name):
    return {}


@app.get("/limited/<name>")
@lw.rate_limit("limited:{name}", "3/hour")
def limited(name):
    return {}


@app.get("/down")
@common.nowhere.lock("down")
def down():
    return {}


@app.get("/address")
def address():
    return {"address": client_address()}
