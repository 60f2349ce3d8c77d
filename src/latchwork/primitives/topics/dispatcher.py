"""Passes a subscription's messages to a function: on a thread, or if it is async in a task."""

import asyncio
import contextlib
import inspect
import logging
import threading
import time
from asyncio import _get_running_loop
from collections.abc import Callable
from typing import Any

from latchwork.client.session import Session
from latchwork.common.callbacks import awaited, check_function, is_async
from latchwork.errors import Lagged, LatchworkError, Undecodable
from latchwork.primitives.topics.subscription import Subscription

_log = logging.getLogger("latchwork")
_tasks: "set[asyncio.Task[None]]" = set()  # A loop refers to its tasks only weakly.


class Dispatcher:
    def __init__(
        self,
        session: Session,
        callback: Callable[[Any], object],
        on_error: Callable[[Exception], object] | None,
    ) -> None:
        check_function(callback, "a callback", "message")
        if on_error is not None:
            check_function(on_error, "on_error", "error")
        self._session = session
        self._callback = callback
        self._on_error = on_error
        self._is_async = is_async(callback) or is_async(on_error)
        self._loop = _get_running_loop()
        if self._is_async and self._loop is None:
            raise TypeError("an async callback needs a running event loop")

    def start(self, subscription: Subscription[Any]) -> None:
        if self._is_async:
            task = asyncio.create_task(self._run(subscription), name="latchwork-subscriber")
            _tasks.add(task)
            task.add_done_callback(_tasks.discard)
        else:
            threading.Thread(
                target=self._run_blocking,
                args=(subscription,),
                name="latchwork-subscriber",
                daemon=True,
            ).start()

    def _run_blocking(self, subscription: Subscription[Any]) -> None:
        with contextlib.suppress(StopIteration):
            self._run(subscription).send(None)  # Nothing in it suspends, so it needs no loop.

    async def _run(self, subscription: Subscription[Any]) -> None:
        while True:
            try:
                message = await anext(subscription) if self._is_async else next(subscription)
            except (StopIteration, StopAsyncIteration):
                return
            except (Lagged, Undecodable) as error:
                await self._report(subscription, error)
            except LatchworkError as error:
                if self._session.is_closed:
                    return
                # Such as a full wait queue or a refused login, which may pass.
                await self._report(subscription, error)
                await asyncio.sleep(1) if self._is_async else time.sleep(1)
            else:
                try:
                    await self._call(self._callback, message)
                except Exception as error:
                    await self._report(subscription, error)

    async def _call(self, function: Callable[[Any], object], argument: object) -> None:
        result = function(argument)
        if self._is_async:
            await awaited(result)
        elif inspect.isawaitable(result):  # As from a lambda around an async function.
            if self._loop is None or self._loop.is_closed():
                asyncio.run(awaited(result))
            else:
                asyncio.run_coroutine_threadsafe(awaited(result), self._loop).result()

    async def _report(self, subscription: Subscription[Any], error: Exception) -> None:
        try:
            if self._on_error is None:
                raise error
            await self._call(self._on_error, error)
        except Exception:
            _log.exception("a subscriber to %r has missed or failed on a message", subscription.key)
