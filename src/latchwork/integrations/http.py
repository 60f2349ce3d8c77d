"""What all the web integrations do alike: refusals, headers, and a limit for each client."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Final, NamedTuple, TypedDict, Unpack

import latchwork as lw
from latchwork.integrations.proxies import Proxies
from latchwork.primitives.guarding.templates import spell
from latchwork.primitives.rate_limit import ShapeOptions
from latchwork.primitives.rate_watch import RateWatch
from latchwork.primitives.rates import Counts, Rates

REFUSALS: Final = (lw.RateLimited, lw.Busy, lw.Unavailable, lw.LimitExceeded)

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
    else:
        status, detail = 503, "The service is unavailable. Try again later."
        _log.error("a request got 503: %s", error)
    return Refusal(json.dumps({"detail": detail}).encode(), status, headers)


def rate_headers(watch: RateWatch, is_present: Callable[[str], bool]) -> dict[str, str]:
    """None, if a refusal or the view itself has given the response such headers."""
    if watch.tightest is None or is_present("X-RateLimit-Limit"):
        return {}
    return watch.tightest.headers()


class HttpOptions(TypedDict, total=False):
    trusted_proxies: str | Iterable[str] | None
    request_limit: "RequestLimit | Rates | None"


class RequestLimit:
    """A rate limit on all requests, counted for each client by itself.

    `key`, `exempt` and `cost` are given the framework's request. Where `key` gives nothing, the
    client is known by its address.
    """

    def __init__(
        self,
        limit: Rates,
        *,
        key: Callable[[Any], object] | None = None,
        exempt: Callable[[Any], object] | None = None,
        cost: Counts | Callable[[Any], Counts] = 1,
        client: lw.Client | None = None,
        **options: Unpack[ShapeOptions],
    ) -> None:
        for what, function in (("key", key), ("exempt", exempt)):
            if function is not None and not callable(function):
                raise TypeError(f"{what} must be a function of the request, not {function!r:.40}")
        self._key, self._exempt = key, exempt
        options.setdefault("scene", "requests")
        guard = (client or lw).rate_limit(
            lambda request, name: name,
            limit,
            (lambda request, name: cost(request)) if callable(cost) else cost,
            **options,
        )
        self._charge, self._charge_async = guard(_admit), guard(_admit_async)

    def check(self, request: object, address: str) -> None:
        if name := self._name(request, address):
            self._charge(request, name)

    async def check_async(self, request: object, address: str) -> None:
        if name := self._name(request, address):
            await self._charge_async(request, name)

    @property
    def reads_request(self) -> bool:
        return bool(self._key or self._exempt)

    def _name(self, request: object, address: str) -> str | None:
        if self._exempt and self._exempt(request):
            return None
        key = self._key(request) if self._key else None
        if key is None or key == "":
            return address
        # It may be a secret, of any length, and must not be able to pass for an address.
        text = key if isinstance(key, str) else spell(key, "the request limit's key")
        return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:32]


def _admit(request: object, name: str) -> None:
    pass


async def _admit_async(request: object, name: str) -> None:
    pass


class Gate:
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


def read_setting(setting: object) -> tuple[dict[str, Any], Gate]:
    """Django's and Flask's `LATCHWORK`, as the client's settings and the HTTP options."""
    if setting is None or isinstance(setting, str):
        setting = {"url": setting} if setting else {}
    if not isinstance(setting, Mapping):
        raise lw.ConfigError(f"LATCHWORK must be a URL or a dict, not {type(setting).__name__}")
    given = {str(name).lower(): value for name, value in setting.items()}
    return given, Gate(given.pop("trusted_proxies", None), given.pop("request_limit", None))
