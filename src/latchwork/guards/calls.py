"""Calling a function, coroutine or generator under a guard."""

import contextlib
import functools
import inspect
import types
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar

from latchwork.client.drivers import run_async, run_blocking
from latchwork.client.operation import Pending
from latchwork.client.owners import Mark, current_owner
from latchwork.client.session import Session
from latchwork.client.steps import Recipe
from latchwork.common.callbacks import awaited, is_async, refuse_awaitable
from latchwork.guards.arguments import Parameters
from latchwork.guards.block import CLOSED, Block
from latchwork.guards.misplaced import note_decoration
from latchwork.guards.templates import Arguments, Keywords, Namer, compile_name

if TYPE_CHECKING:
    from latchwork.guards.guard import Guard

H = TypeVar("H")

Function: TypeAlias = Callable[..., Any]
Handler: TypeAlias = Callable[[str, Function, Arguments, dict[str, Any]], H]

_LAZY = frozenset({types.CoroutineType, Pending, types.GeneratorType, types.AsyncGeneratorType})


class Call(NamedTuple):
    args: Arguments
    kwargs: Keywords
    generator: Mark | None
    """A generator is its own owner: whoever runs it does other things between its steps."""


class GuardedFunction:
    """Its ways of calling take the arguments as a tuple and a dict."""

    def __init__(
        self,
        guard: "Guard[Any]",
        function: Function,
        handler: Handler[Any] | None,
        namers: Sequence[Namer] | None = None,
    ) -> None:
        if not callable(function):
            raise TypeError(f"a guard needs a function, not {type(function).__name__}")
        self._guard = guard
        self._function = function
        self._handler = handler
        self._namers = namers
        self._title = getattr(function, "__qualname__", type(function).__name__)

    def matching_call(self) -> Callable[[Arguments, dict[str, Any]], Any]:
        if is_async(self._function):
            return self.call_async
        functions = self._function, type(self._function).__call__
        if any(map(inspect.isasyncgenfunction, functions)):
            return self.iterate_async
        if self._handler is not None and is_async(self._handler):
            raise TypeError(self._cannot_await_handler())
        if any(map(inspect.isgeneratorfunction, functions)):
            return self.iterate
        return self.dispatch if self._title.endswith(".dispatch") else self.call

    def dispatch(self, args: Arguments, kwargs: dict[str, Any]) -> Any:
        """The `dispatch` of Django's views is a plain method, even where the view is async."""
        view = self._bound_to or (args[0] if args else None)
        is_async_view = getattr(view, "view_is_async", False) is True
        return self.call_async(args, kwargs) if is_async_view else self.call(args, kwargs)

    @functools.cached_property
    def _bound_to(self) -> object:
        return Parameters(self._function).bound_to

    def call(self, args: Arguments, kwargs: dict[str, Any]) -> Any:
        session, key, recipe = self._prepare(args, kwargs, None)
        grant = run_blocking(session, recipe)
        if not grant:
            return self._fall_back_blocking(key, args, kwargs)
        with Block(grant):
            result = self._function(*args, **kwargs)
            if type(result) in _LAZY:
                self._refuse_unguarded(result)
            return result

    def _refuse_unguarded(self, result: Any) -> None:
        if isinstance(result, Coroutine):
            result.close()
            raise TypeError(
                f"{self._title} is not async but gave a coroutine, which would run after the "
                "guard has been left; put the guard on the async function itself"
            )
        # Any function may return a generator over what it has found, so that alone is no slip.
        inner = inspect.unwrap(self._function)
        if inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner):
            raise TypeError(
                f"another decorator hides that {self._title} is a generator, so its body would run "
                "after the guard has been left; put the guard below that decorator"
            )

    async def call_async(self, args: Arguments, kwargs: dict[str, Any]) -> Any:
        session, key, recipe = self._prepare(args, kwargs, None)
        grant = await run_async(session, recipe)
        if not grant:
            return await awaited(self._fall_back(key, args, kwargs))
        async with Block(grant):
            return await _settled(self._function(*args, **kwargs))

    def iterate(self, args: Arguments, kwargs: dict[str, Any]) -> Generator[Any, Any, Any]:
        mark = Mark("generator", self._title)
        session, key, recipe = self._prepare(args, kwargs, mark)
        grant = run_blocking(session, recipe)
        if not grant:
            return (yield from self._fall_back_blocking(key, args, kwargs) or ())
        block = Block(grant)
        with block, contextlib.closing(self._function(*args, **kwargs)) as steps:
            resume, value = steps.send, None
            while True:
                mark.note_runner()
                try:
                    item = resume(value)
                except StopIteration as stop:
                    return stop.value
                inner = block.suspend()
                try:
                    resume, value = steps.send, (yield item)
                except GeneratorExit:
                    raise
                except BaseException as error:
                    resume, value = steps.throw, error
                else:
                    grant._raise_if_lost()
                finally:
                    block.resume(inner)

    def iterate_async(self, args: Arguments, kwargs: dict[str, Any]) -> AsyncGenerator[Any, Any]:
        return self.async_generator_function()(*args, **kwargs)

    def async_generator_function(self) -> Callable[..., AsyncGenerator[Any, Any]]:
        # Async generators cannot delegate, so this is itself the decorator's wrapper.
        async def iterate(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
            mark = Mark("generator", self._title)
            session, key, recipe = self._prepare(args, kwargs, mark)
            grant = await run_async(session, recipe)
            if not grant:
                async for item in _items(await awaited(self._fall_back(key, args, kwargs))):
                    yield item
                return
            block, outcome = Block(grant), None
            await block.__aenter__()
            try:
                async with contextlib.aclosing(self._function(*args, **kwargs)) as steps:
                    resume, value = steps.asend, None
                    while True:
                        mark.note_runner()
                        try:
                            item = await resume(value)
                        except StopAsyncIteration:
                            return
                        block.disarm(None)  # The task is not ours to cancel between steps.
                        inner = block.suspend()
                        try:
                            resume, value = steps.asend, (yield item)
                        except GeneratorExit:
                            raise
                        except BaseException as error:
                            resume, value = steps.athrow, error
                        finally:
                            block.resume(inner)
                            block.arm()
                        if resume == steps.asend:
                            grant._raise_if_lost()
            except BaseException as error:
                outcome = CLOSED if isinstance(error, GeneratorExit) else error
                raise
            finally:
                await block.leave_async(outcome)

        return iterate

    def _prepare(
        self, args: Arguments, kwargs: Keywords, generator: Mark | None
    ) -> tuple[Session, str, Recipe[Any]]:
        guard, namers = self._guard, self._namers
        session = guard._session()
        if namers:
            keys = guard._keys_for(session, [namer(args, kwargs) for namer in namers])
        else:
            keys = guard._keys(session)
        must = self._handler is None
        wait = guard._patience(session, None) if must else guard._wait or 0
        call = Call(args, kwargs, generator)
        recipe = guard._take(session, keys, wait, must, current_owner(), call)
        if session.observer is not None:
            # Only a decorator's names are templates. Any other may well be a whole key.
            names = guard._names if namers else ()
            template = ", ".join(name if isinstance(name, str) else self._title for name in names)
            recipe = session.observer.follow(recipe, guard, "acquire", template)
        return session, keys[0], recipe

    def _fall_back(self, key: str, args: Arguments, kwargs: dict[str, Any]) -> Any:
        assert self._handler is not None
        return self._handler(key, self._function, args, kwargs)

    def _fall_back_blocking(self, key: str, args: Arguments, kwargs: dict[str, Any]) -> Any:
        result = self._fall_back(key, args, kwargs)
        return result if result is None else refuse_awaitable(result, self._cannot_await_handler())

    def _cannot_await_handler(self) -> str:
        return f"{self._title} is not async, so nothing would await the handler of or_else"


async def _settled(result: Any) -> Any:
    return await result if inspect.isawaitable(result) else result


async def _items(iterable: Any) -> AsyncGenerator[Any, None]:
    if hasattr(iterable, "__aiter__"):
        async for item in iterable:
            yield item
    else:
        for item in iterable or ():
            yield item


def decorate(guard: "Guard[Any]", function: Any, handler: Handler[Any] | None) -> Any:
    """The wrapper is the same kind of function, since frameworks look at that."""
    if isinstance(function, staticmethod | classmethod):
        return type(function)(decorate(guard, function.__func__, handler))
    if inspect.isclass(function) or not callable(function):
        raise TypeError(f"a guard can decorate only a function, not {function!r:.60}")
    if inspect.unwrap(function) is not function:
        _refuse_hidden_generator(function)
    note_decoration(function)
    namers = None if guard._is_literal else [compile_name(name, function) for name in guard._names]
    guarded = GuardedFunction(guard._fitted_to(function), function, handler, namers)
    call = guarded.matching_call()

    def plain(*args: Any, **kwargs: Any) -> Any:
        return call(args, kwargs)

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await call(args, kwargs)

    def generator(*args: Any, **kwargs: Any) -> Any:
        return (yield from call(args, kwargs))

    wrappers: dict[object, Function] = {
        guarded.call_async: coroutine,
        guarded.iterate: generator,
        guarded.iterate_async: guarded.async_generator_function(),
    }
    return functools.wraps(function)(wrappers.get(call, plain))


def _refuse_hidden_generator(function: Function) -> None:
    if getattr(function, "__code__", None) in _CONTEXT_MANAGER_FACTORIES:
        raise TypeError(
            f"{function.__qualname__} only makes a context manager, so the guard would not cover "
            "its block; put the guard below @contextmanager"
        )


_CONTEXT_MANAGER_FACTORIES = {
    factory(_items).__code__  # type: ignore[arg-type]
    for factory in (contextlib.contextmanager, contextlib.asynccontextmanager)
}
