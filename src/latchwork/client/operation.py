"""Turns a recipe into a method with two forms: `x.get()` and `await x.get.aio()`."""

import functools
import inspect
from asyncio import _get_running_loop
from collections.abc import Callable, Coroutine, Generator
from sys import _getframe
from types import CoroutineType
from typing import (
    TYPE_CHECKING,
    Any,
    ClassVar,
    Concatenate,
    Generic,
    ParamSpec,
    Protocol,
    Self,
    TypeVar,
    get_args,
    get_origin,
    overload,
)

import msgspec

from latchwork.client.call_sites import Use, use_of_result
from latchwork.client.drivers import run_async, run_blocking
from latchwork.client.leases.records import Grant
from latchwork.client.placeholders import Placeholder
from latchwork.client.session import Session
from latchwork.client.spellings import wrong_arguments
from latchwork.client.steps import Recipe

P = ParamSpec("P")
T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class HasSession(Protocol):
    def __session__(self) -> Session: ...


class AsyncScope(Protocol[T_co]):
    async def __aenter__(self) -> T_co: ...


class Pending(Placeholder, Coroutine[Any, Any, T_co]):
    """A coroutine that cannot be mistaken for its result."""

    __slots__ = ("_coroutine", "_scope")

    _scope: Any

    def __init__(self, coroutine: Any, name: str) -> None:
        coroutine.__qualname__ = name  # For "was never awaited".
        self._coroutine: CoroutineType[Any, Any, T_co] = coroutine

    def __await__(self) -> Generator[Any, None, T_co]:
        return self._coroutine.__await__()

    def send(self, value: Any, /) -> Any:
        return self._coroutine.send(value)

    def throw(self, *error: Any) -> Any:
        return self._coroutine.throw(*error)

    def close(self) -> None:
        self._coroutine.close()

    async def __aenter__(self: "Pending[AsyncScope[T]]") -> T:
        """`async with x.aio()` is short for `async with await x.aio()`."""
        scope = self._scope = await self
        return await scope.__aenter__()

    async def __aexit__(self, *outcome: Any) -> None:
        await self._scope.__aexit__(*outcome)

    def _misuse(self, lack: str) -> str:
        return f"{self._coroutine.__qualname__}() {lack} until it is awaited"

    if not TYPE_CHECKING:  # Or a checker would pass any attribute of a call that lacks its await.

        def __getattr__(self, name: str) -> Any:
            return getattr(object.__getattribute__(self, "_coroutine"), name)  # Such as cr_frame.


def _public_signature(recipe: Callable[..., Any]) -> inspect.Signature:
    """Without the session, and with what the caller gets in place of the recipe."""
    signature = inspect.signature(functools.partial(recipe, None, None))
    result = signature.return_annotation
    while get_origin(result) in (Generator, Grant):
        result = get_args(result)[-1]
    return signature.replace(return_annotation=result)


class BoundOperation(msgspec.Struct, Generic[P, T_co], eq=False):
    _instance: HasSession
    _recipe: Callable[..., Recipe[T_co]]
    _async_name: str

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> T_co:
        if _get_running_loop() is not None and use_of_result(_getframe().f_back) is Use.AWAITED:
            raise self._forgotten_aio()
        return run_blocking(*self._start(args, kwargs))

    def aio(self, *args: P.args, **kwargs: P.kwargs) -> Pending[T_co]:
        """The same call, for asyncio."""
        return Pending(run_async(*self._start(args, kwargs)), self._async_name)

    def _start(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Session, Recipe[T_co]]:
        session = self._instance.__session__()
        try:
            recipe = self._recipe(self._instance, session, *args, **kwargs)
        except TypeError:
            name, signature = self._recipe.__name__, self.__signature__
            if slip := wrong_arguments(self._instance, name, signature, args, kwargs):
                raise slip from None
            raise
        return session, session.observed(recipe, self._instance, self._recipe.__name__)

    def _forgotten_aio(self) -> TypeError:
        name = self._recipe.__name__
        return TypeError(
            f"{name}() blocks, and gives nothing to await; write `await ….{name}.aio()`. "
            "The call was not made."
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self._instance, self._recipe.__name__)

    @property
    def __signature__(self) -> inspect.Signature:
        return _public_signature(self._recipe)

    def __repr__(self) -> str:
        return f"<{self._recipe.__name__} of {self._instance!r}>"


class operation(Generic[P, T_co]):  # noqa: N801 - It is used as a decorator, like `property`.
    """The recipe takes the session after `self`. Callers do not."""

    _BOUND: ClassVar[type[BoundOperation[Any, Any]]] = BoundOperation

    def __init__(self, recipe: Callable[Concatenate[Any, Session, P], Recipe[T_co]]) -> None:
        self.recipe = recipe
        self.async_name = f"{recipe.__name__}.aio"
        self.__doc__ = recipe.__doc__
        self._bind = self._BOUND

    @property
    def __signature__(self) -> inspect.Signature:
        return _public_signature(self.recipe)

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: HasSession, owner: type) -> BoundOperation[P, T_co]: ...
    def __get__(self, instance: HasSession | None, owner: type) -> Any:
        return self if instance is None else self._bind(instance, self.recipe, self.async_name)


class BoundQuery(Placeholder, BoundOperation[P, Any]):
    def _misuse(self, lack: str) -> str:
        name = self._recipe.__name__
        return f"the method {name} {lack}; call it: `{name}()`, or `await ….{name}.aio()`"


class query(operation[P, T_co]):  # noqa: N801
    """For one that is called for its answer: `if barrier.broken:` must not be silently true.

    Other operations stay true, since `if target:` is how libraries test for a callback.
    """

    _BOUND = BoundQuery
