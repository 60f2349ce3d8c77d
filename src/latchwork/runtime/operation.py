"""Turns a recipe into a method with two forms: `x.get()` and `await x.get.aio()`."""

import asyncio
import functools
import inspect
from collections.abc import Callable, Coroutine, Generator
from types import CoroutineType
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Generic,
    NoReturn,
    ParamSpec,
    Protocol,
    Self,
    TypeVar,
    overload,
)

import msgspec

from latchwork.runtime.drivers import run_async, run_blocking
from latchwork.runtime.session import Session
from latchwork.runtime.steps import Recipe

P = ParamSpec("P")
T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class HasSession(Protocol):
    def _session(self) -> Session: ...


class AsyncScope(Protocol[T_co]):
    async def __aenter__(self) -> T_co: ...


class Pending(Coroutine[Any, Any, T_co]):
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

    def __bool__(self) -> NoReturn:
        raise TypeError(f"{self._coroutine.__qualname__}() has no truth value until it is awaited")

    if not TYPE_CHECKING:  # Or a checker would pass any attribute of a call that lacks its await.

        def __getattr__(self, name: str) -> Any:
            return getattr(object.__getattribute__(self, "_coroutine"), name)  # Such as cr_frame.


class BoundOperation(msgspec.Struct, Generic[P, T_co], eq=False):
    _instance: HasSession
    _recipe: Callable[..., Recipe[T_co]]
    _async_name: str

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> T_co:
        instance, make_recipe = self._instance, self._recipe
        session = instance._session()
        recipe = make_recipe(instance, session, *args, **kwargs)
        if session.observer is not None:
            recipe = session.observer.follow(recipe, instance, make_recipe.__name__)
        return run_blocking(session, recipe)

    def aio(self, *args: P.args, **kwargs: P.kwargs) -> Pending[T_co]:
        """The same call, for asyncio."""
        instance, make_recipe = self._instance, self._recipe
        session = instance._session()
        recipe = make_recipe(instance, session, *args, **kwargs)
        if session.observer is not None:
            recipe = session.observer.follow(recipe, instance, make_recipe.__name__)
        return Pending(run_async(session, recipe), self._async_name)

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(functools.partial(self._recipe, None, None))

    def __repr__(self) -> str:
        return f"<{self._recipe.__name__} of {self._instance!r}>"


class operation(Generic[P, T_co]):  # noqa: N801 - It is used as a decorator, like `property`.
    """The recipe takes the session after `self`. Callers do not."""

    def __init__(self, recipe: Callable[Concatenate[Any, Session, P], Recipe[T_co]]) -> None:
        self.recipe = recipe
        self.async_name = f"{recipe.__qualname__}.aio"
        self.__doc__ = recipe.__doc__
        self._bind: type[BoundOperation[P, Any]] = BoundOperation

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: HasSession, owner: type) -> BoundOperation[P, T_co]: ...
    def __get__(self, instance: HasSession | None, owner: type) -> Any:
        return self if instance is None else self._bind(instance, self.recipe, self.async_name)


class scoped_operation(operation[P, T_co]):  # noqa: N801
    """For one that may wait, and gives a context manager: `async with x.claim()` must not block.

    So on an event loop's thread, the call is put off until its result is entered or used.
    """

    def __init__(self, recipe: Callable[Concatenate[Any, Session, P], Recipe[T_co]]) -> None:
        super().__init__(recipe)
        self._bind = _BoundScopedOperation


class _BoundScopedOperation(BoundOperation[P, Any]):
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Any:
        call = functools.partial(super().__call__, *args, **kwargs)
        if asyncio._get_running_loop() is None:
            return call()
        return _PutOff(call, functools.partial(self.aio, *args, **kwargs))


class _PutOff:
    def __init__(self, call: Callable[[], Any], call_async: Callable[[], Pending[Any]]) -> None:
        self._call = call
        self._call_async = call_async
        self._result: Any = None

    def __enter__(self) -> Any:
        return self._blocking_result().__enter__()

    def __exit__(self, *outcome: object) -> None:
        self._result.__exit__(*outcome)

    def __await__(self) -> Generator[Any, None, Any]:
        self._result = self._result or (yield from self._call_async().__await__())
        return self._result

    async def __aenter__(self) -> Any:
        return await (await self).__aenter__()

    async def __aexit__(self, *outcome: object) -> None:
        await self._result.__aexit__(*outcome)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._blocking_result(), name)

    def __bool__(self) -> bool:
        return bool(self._blocking_result())

    def _blocking_result(self) -> Any:
        self._result = self._result or self._call()
        return self._result
