"""The stretch of code that a guard covers, from a grant to its release."""

import asyncio
import contextlib
import weakref
from contextvars import ContextVar
from types import TracebackType
from typing import Any, Final, Protocol, Self, TypeVar, cast

import msgspec

from latchwork.client.drivers import run_async, run_blocking
from latchwork.client.session import Session
from latchwork.client.steps import Recipe
from latchwork.errors import NotHeld

T = TypeVar("T")

CLOSED: Final = Exception()
"""Stands in for the GeneratorExit of a generator, which unlike a coroutine can still wait."""

_innermost: ContextVar["Block | None"] = ContextVar("latchwork", default=None)


class Grant(Protocol):
    """A hold, or a rate limit's decision."""

    _granted_by: Session

    def _attach(self, block: "Block") -> None: ...

    def _leave(self, error: BaseException | None) -> Recipe[None] | None:
        """The recipe that ends it, if there is anything to do. `error` is the body's."""

    def _raise_if_lost(self) -> None: ...


class Block(msgspec.Struct, eq=False):
    """As a context manager it shows its grant to `current()` on entry, and ends it on exit."""

    grant: Any
    """None once it has been left, for a context may refer to the block for long."""
    is_open: bool = False
    outer: "Block | None" = None
    _task: "weakref.ref[asyncio.Task[Any]] | None" = None
    """Weak, or a task that was left behind in a closed loop would keep its hold for ever."""
    _cancellations: int = 0
    """Ours that the task has not yet been told to discount."""

    def show(self) -> None:
        outer = _innermost.get()
        while outer is not None and not outer.is_open:
            outer = outer.outer
        self.outer, self.is_open = outer, True
        _innermost.set(self)
        self.grant._attach(self)

    def close(self) -> Grant:
        """It may be left out of order, or in another context, so contexts just pass it over."""
        grant: Grant = self.grant
        self.grant, self.is_open = None, False
        while self.outer is not None and self.outer.grant is None:  # Or overlaps would add up.
            self.outer = self.outer.outer
        return grant

    def suspend(self) -> "Block | None":
        """Hide a generator's block, and those open within it, from its consumer."""
        inner = _innermost.get()
        self.is_open = False
        _innermost.set(self.outer)
        return inner

    def resume(self, inner: "Block | None") -> None:
        """`inner` is what `suspend` gave."""
        outer = around = _innermost.get()
        while around is not None and around is not self:
            around = around.outer
        if around is None:  # Or the consumer's context was copied from the generator's own.
            self.outer = outer
        self.is_open = True
        _innermost.set(inner)

    def arm(self) -> None:
        """From now on a loss cancels the current task."""
        task = asyncio.current_task()
        self._task = None if task is None else weakref.ref(task)
        self.grant._attach(self)

    def disarm(self, error: BaseException | None) -> BaseException | None:
        """Gives the body's own error, which our cancellation is not."""
        armed, self._task = self._task, None
        if self._cancellations and armed and (task := armed()) is not None:
            self._cancellations = 0
            if not task.uncancel() and isinstance(error, asyncio.CancelledError):
                return None
        return error

    def interrupt(self) -> None:
        """From any thread."""
        if (armed := self._task) and (task := armed()) is not None:
            with contextlib.suppress(RuntimeError):  # Its loop has closed.
                task.get_loop().call_soon_threadsafe(self._cancel)

    def _cancel(self) -> None:
        task = self._task() if self._task else None
        if task is not None and not self._cancellations and task.cancel():
            self._cancellations = 1

    def leave(self, error: BaseException | None) -> None:
        grant = self.close()
        if (recipe := grant._leave(CLOSED if type(error) is GeneratorExit else error)) is not None:
            run_blocking(grant._granted_by, recipe)

    async def leave_async(self, error: BaseException | None) -> None:
        own_error = self.disarm(error)
        grant = self.close()
        if (recipe := grant._leave(own_error)) is not None:
            await run_async(grant._granted_by, recipe)
        if own_error is not error:
            grant._raise_if_lost()

    def __enter__(self) -> None:
        self.show()

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.leave(error)

    async def __aenter__(self) -> None:
        self.show()
        self.arm()

    async def __aexit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        await self.leave_async(error)


class Scoped:
    """Makes a grant that has been acquired by hand a context manager, which ends it."""

    __slots__ = ("_scope",)

    _scope: Block

    def __enter__(self) -> Self:
        self._new_scope().show()
        return self

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._take_scope().leave(error)

    async def __aenter__(self) -> Self:
        await self._new_scope().__aenter__()
        return self

    async def __aexit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        await self._take_scope().leave_async(error)

    def _new_scope(self) -> Block:
        self._check_unentered()
        self._scope = Block(cast(Grant, self))
        return self._scope

    def _take_scope(self) -> Block:
        scope = self._scope
        del self._scope  # It refers back to us.
        return scope

    def _check_unentered(self) -> None:
        raise NotImplementedError


def is_visible(grant: Grant) -> bool:
    """Whether the current context lies within the grant's block."""
    block = _innermost.get()
    while block is not None and block.grant is not grant:
        block = block.outer
    return block is not None and block.is_open


def innermost(kind: type[T]) -> T:
    block = _innermost.get()
    while block is not None:
        if block.is_open and isinstance(block.grant, kind):
            return block.grant
        block = block.outer
    raise NotHeld(
        f"no guard around this code has given a {kind.__name__}: locks and semaphores give "
        "current(), and rate limits current(Decision)"
    )
