"""What all the web integrations do alike: refusals, headers and options."""

import json
import logging
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Final, NamedTuple, TypedDict

import latchwork as lw
from latchwork.integrations.proxies import Proxies
from latchwork.integrations.request_limit import RequestLimit
from latchwork.primitives.rate_limits.rates import Rates
from latchwork.primitives.rate_limits.watch import RateWatch

REFUSALS: Final = (
    lw.RateLimited,
    lw.Busy,
    lw.Unavailable,
    lw.LimitExceeded,
    lw.CostTooHigh,
    lw.MissingValue,
)

_log = logging.getLogger("latchwork")


class Refusal(NamedTuple):
    """In the order in which Starlette's and Flask's responses take their arguments."""

    body: bytes
    status: int
    headers: dict[str, str]


def refusal_for(error: lw.LatchworkError) -> Refusal:
    """The error's own text names keys, hosts and holders, so none of it goes to the client."""
    headers = {"Content-Type": "application/json"}
    if isinstance(error, lw.RateLimited):
        status, detail = 429, "Too many requests. Try again later."
        headers |= error.decision.headers()
    elif isinstance(error, lw.Busy):
        status, detail = 409, "Another request is using this resource. Try again later."
    elif isinstance(error, lw.LimitExceeded) and error.is_name:
        status, detail = 400, "A value in the request is too long."
    elif isinstance(error, lw.MissingValue):
        status, detail = 400, "A value in the request is missing or invalid."
    elif isinstance(error, lw.CostTooHigh):
        status, detail = 400, "The request asks for more than its limit can ever allow."
    else:
        status, detail = 503, "The service is unavailable. Try again later."
    if status in (400, 503):
        level = logging.ERROR if status == 503 else logging.WARNING
        _log.log(level, "a request got %d: %s", status, error)
    return Refusal(json.dumps({"detail": detail}).encode(), status, headers)


def is_handled(error: type[Exception], handled: Iterable[Any]) -> bool:
    """Whether an application with handlers for these classes has one that is meant for `error`.

    A handler for `Exception`, `ValueError` or `TimeoutError` is not meant for our errors.
    """
    return any(kind in error.__mro__ and lw.LatchworkError in kind.__mro__ for kind in handled)


def rate_headers(watch: RateWatch, is_present: Callable[[str], bool]) -> dict[str, str]:
    """None, if a refusal or the view itself has given the response such headers."""
    if watch.tightest is None or is_present("X-RateLimit-Limit"):
        return {}
    return watch.tightest.headers()


class HttpOptions(TypedDict, total=False):
    trusted_proxies: str | Iterable[str] | None
    request_limit: RequestLimit | Rates | None


class HttpPolicy:
    """The HTTP options, checked."""

    def __init__(
        self,
        trusted_proxies: str | Iterable[str] | None = None,
        request_limit: RequestLimit | Rates | None = None,
    ) -> None:
        self.proxies = Proxies(trusted_proxies)
        if request_limit and not isinstance(request_limit, RequestLimit):
            try:
                request_limit = RequestLimit(request_limit)
            except (TypeError, ValueError) as error:
                raise lw.ConfigError(f"request_limit is unusable: {error}") from None
        self.limit = request_limit if isinstance(request_limit, RequestLimit) else None

    def wsgi_address(self, environ: Mapping[str, Any]) -> str:
        forwarded_for = environ.get("HTTP_X_FORWARDED_FOR", "")
        return self.proxies.client_address(environ.get("REMOTE_ADDR"), forwarded_for)


def read_setting(setting: object) -> tuple[dict[str, Any], HttpPolicy]:
    """Django's and Flask's `LATCHWORK`, as the client's settings and the HTTP options."""
    if setting is None or isinstance(setting, str):
        setting = {"url": setting} if setting else {}
    if not isinstance(setting, Mapping):
        raise lw.ConfigError(f"LATCHWORK must be a URL or a dict, not {type(setting).__name__}")
    given = {str(name).lower(): value for name, value in setting.items()}
    return given, HttpPolicy(given.pop("trusted_proxies", None), given.pop("request_limit", None))
