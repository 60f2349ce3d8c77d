"""For Flask: an extension that reads `app.config["LATCHWORK"]`."""

import latchwork as lw
from latchwork.extras import needing_extra
from latchwork.integrations.http import (
    REFUSALS,
    RequestLimit,
    rate_headers,
    read_setting,
    refusal_for,
)
from latchwork.primitives.rate_watch import RateWatch

with needing_extra("flask", "this integration"):
    from flask import Flask, Response, current_app, request

__all__ = ["Latchwork", "RequestLimit", "client_address"]

_WATCH = "latchwork.watch"


class Latchwork:
    """Configures the default client, answers refusals, and adds rate-limit headers."""

    def __init__(self, app: Flask | None = None) -> None:
        if app is not None:
            self.init_app(app)

    def init_app(self, app: Flask) -> None:
        settings, gate = read_setting(app.config.get("LATCHWORK"))
        if settings:
            lw.configure(**settings)
        app.extensions["latchwork"] = gate
        app.before_request(_begin)
        app.after_request(_add_headers)
        app.teardown_request(_end)
        handled = app.error_handler_spec[None][None]
        for kind in REFUSALS:
            if not any(issubclass(kind, own) for own in handled if _is_about_us(own)):
                app.register_error_handler(kind, lambda error: Response(*refusal_for(error)))


def client_address() -> str:
    """The address of the current request's client, for use in a name."""
    if "latchwork" not in current_app.extensions:
        raise lw.ConfigError("client_address needs the extension: Latchwork(app)")
    return str(current_app.extensions["latchwork"].wsgi_address(request.environ))


def _is_about_us(kind: type[Exception]) -> bool:
    """The application's handlers for our errors stay. One for `Exception` is not meant for them."""
    return issubclass(kind, lw.LatchworkError)


def _begin() -> None:
    request.environ[_WATCH] = RateWatch().__enter__()
    if (limit := current_app.extensions["latchwork"].limit) is not None:
        limit.check(request, client_address())


def _add_headers(response: Response) -> Response:
    watch = request.environ.get(_WATCH)  # There is none if an earlier hook has answered.
    if watch and watch.tightest is not None:
        response.headers.update(rate_headers(watch, response.headers.__contains__))
    return response


def _end(error: BaseException | None) -> None:
    if watch := request.environ.pop(_WATCH, None):
        watch.__exit__()
