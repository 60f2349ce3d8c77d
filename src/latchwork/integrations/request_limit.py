"""A rate limit on all of an application's requests."""

import contextlib
import hashlib
import inspect
import sys
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeAlias, Unpack

import latchwork as lw
from latchwork.common.callbacks import awaited, check_function, refuse_awaitable
from latchwork.guards import omissions
from latchwork.guards.templates import spell
from latchwork.primitives.rate_limits.rate_limit import RateOptions
from latchwork.primitives.rate_limits.rates import Counts, Rates

AsyncToSync: TypeAlias = Callable[[Callable[..., Coroutine[Any, Any, Any]]], Callable[..., Any]]
"""A framework's own way to call an async function from blocking code."""


class RequestLimit:
    """A rate limit on all requests, counted for each client by itself.

    `key`, `exempt` and `cost` are given the framework's request, and may be async. Where `key`
    gives nothing, the client is known by its address.
    """

    def __init__(
        self,
        limit: Rates,
        *,
        key: Callable[[Any], object] | None = None,
        exempt: Callable[[Any], object] | None = None,
        cost: Counts | Callable[[Any], Counts | Awaitable[Counts]] = 1,
        client: lw.Client | None = None,
        **options: Unpack[RateOptions],
    ) -> None:
        given = {"key": key, "exempt": exempt, "cost": cost if callable(cost) else None}
        self._functions = {name: each for name, each in given.items() if each is not None}
        for name, function in self._functions.items():
            check_function(function, name, "request")
        self.client = client
        options.setdefault("scene", "requests")
        guard = (client or lw).rate_limit(
            lambda name: name, limit, (lambda cost: cost) if callable(cost) else cost, **options
        )
        self._charge, self._charge_async = guard(_admit), guard(_admit_async)

    @property
    def reads_request(self) -> bool:
        return bool(self._functions)

    def check(self, request: object, address: str, async_to_sync: AsyncToSync) -> None:
        async def settle(result: Any) -> Any:
            if not inspect.isawaitable(result):
                return result
            if _is_under_gevent():  # A loop would work for one request, and fail for two at once.
                refuse_awaitable(result, "under gevent a request limit's functions cannot be async")
            return async_to_sync(awaited)(result)

        async def charge() -> None:
            if name_and_cost := await self._assess(request, address, settle):
                self._charge(*name_and_cost)

        with contextlib.suppress(StopIteration):
            charge().send(None)  # Nothing in it suspends, so it needs no loop.

    async def check_async(self, request: object, address: str) -> None:
        if name_and_cost := await self._assess(request, address, awaited):
            await self._charge_async(*name_and_cost)

    async def _assess(
        self, request: object, address: str, settle: Callable[[Any], Awaitable[Any]]
    ) -> tuple[str, Counts] | None:
        """None for a request that is exempt."""
        if not self._functions:
            return address, 1

        async def ask(name: str) -> Any:
            try:
                return await settle(self._functions[name](request))
            except Exception as error:
                omissions.raise_if_not_sent(error, f"the request limit's {name}")
                raise

        if "exempt" in self._functions and _is_true(await ask("exempt")):
            return None
        key = await ask("key") if "key" in self._functions else None
        if isinstance(key, list | dict) and omissions.is_from_body(self._functions["key"], request):
            raise lw.MissingValue(f"the request limit's key is a {type(key).__name__}")
        name = address if key is None or key == "" else _digest(key)
        if (cost_of := self._functions.get("cost")) is None:
            return name, 1
        cost = await ask("cost")
        omissions.check_cost(cost, "the request limit's cost", cost_of, {}, (request,), {})
        return name, cost


def _is_under_gevent() -> bool:
    monkey = sys.modules.get("gevent.monkey")
    return monkey is not None and bool(monkey.is_module_patched("threading"))


def _is_true(answer: object) -> bool:
    if inspect.isroutine(answer) or inspect.isgenerator(answer) or inspect.isasyncgen(answer):
        raise TypeError(f"exempt gave {answer!r:.60}, which is always true; give True or False")
    return bool(answer)


def _digest(key: object) -> str:
    """A key may be a secret, of any length, and must not be able to pass for an address."""
    text = key if isinstance(key, str) else spell(key, "the request limit's key")
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:32]


def _admit(name: str, cost: Counts) -> None:
    pass


async def _admit_async(name: str, cost: Counts) -> None:
    pass
