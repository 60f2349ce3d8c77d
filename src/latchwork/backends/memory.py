"""`memory://`: an engine inside the process."""

import asyncio
import os
import threading
from collections.abc import Callable, Sequence
from typing import Final

from latchwork.backends.base import OnHints
from latchwork.common.clock import BackendClock
from latchwork.engine.engine import Engine
from latchwork.errors import Unavailable
from latchwork.protocol.commands import Command, Refund, Release, Reweigh, Withdraw
from latchwork.protocol.ids import INBOX_LENGTH
from latchwork.protocol.replies import Reply

_COMMANDS_PER_SWEEP: Final = 64


class MemoryStore:
    """An engine that several clients and threads can share."""

    def __init__(self, engine: Engine, now_us: Callable[[], int]) -> None:
        self.engine = engine
        self.now_us = now_us
        self.listeners: dict[str, OnHints] = {}
        self.is_down = False
        # Re-entrant, since a finalizer or a signal handler may release in mid-command.
        self._lock = threading.RLock()
        self._is_in_command = False
        self._postponed: list[Command] = []
        self._applied = 0

    def apply(self, command: Command) -> Reply:
        if self.is_down:
            raise Unavailable(f"{command.key!r}: the backend is in a simulated outage", command.key)
        return self.apply_even_if_down(command)

    def apply_even_if_down(self, command: Command) -> Reply:
        with self._lock:
            if self._is_in_command:
                return self._postpone(command)
            try:
                self._is_in_command = True
                now_us = self.now_us()
                reply = self.engine.apply(command, now_us)
                self._applied += 1
                if not self._applied % _COMMANDS_PER_SWEEP:
                    # Faster than commands can add names, so that no thread is needed for it.
                    self.engine.sweep(now_us, 2 * _COMMANDS_PER_SWEEP)
                self.engine.take_changes()
                hints = self.engine.take_hints()
            finally:
                self._is_in_command = False
            while self._postponed:
                self.apply_even_if_down(self._postponed.pop(0))
        for hint in hints:
            if on_hints := self.listeners.get(hint[:INBOX_LENGTH]):
                on_hints((hint,))
        return reply

    def _postpone(self, command: Command) -> Reply:
        """The engine is half way through another command, and cannot be entered."""
        if not isinstance(command, Release | Withdraw | Reweigh | Refund):
            raise Unavailable(
                f"{command.key!r}: a finalizer or signal handler that has interrupted a call to "
                "memory:// can only release",
                command.key,
            )
        self._postponed.append(command)
        return Reply()


_stores: dict[str, MemoryStore] = {}
os.register_at_fork(after_in_child=_stores.clear)


def shared_store(name: str) -> MemoryStore:
    """All clients of `memory://NAME` in a process meet in one engine."""
    return _stores.setdefault(name, MemoryStore(Engine(), BackendClock().now_us))


class MemoryBackend:
    name = "memory://"

    def __init__(self, store: MemoryStore, inbox: str) -> None:
        self._store = store
        self._inbox = inbox

    def call(self, command: Command, timeout: float) -> Reply:
        return self._store.apply(command)

    async def submit(self, command: Command, timeout: float) -> Reply:
        await asyncio.sleep(0)  # Other tasks get their turn here, as on any other backend.
        return self._store.apply(command)

    def call_all(
        self, commands: Sequence[Command], timeout: float, is_urgent: bool = False
    ) -> list[Reply]:
        return [self._store.apply(command) for command in commands]

    def listen(self, on_hints: OnHints) -> None:
        self._store.listeners[self._inbox] = on_hints
        on_hints(None)

    def close(self) -> None:
        self._store.listeners.pop(self._inbox, None)

    def forsake(self) -> None:
        pass
