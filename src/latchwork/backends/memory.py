"""`memory://`: an engine inside the process."""

import asyncio
import os
import threading
from collections.abc import Callable, Sequence
from typing import Any, Final

from latchwork.backends.base import OnWakeups
from latchwork.common.clock import BackendClock
from latchwork.common.signals import raise_if_from_handler, synchronized
from latchwork.engine.engine import Engine, decode_rows, encode_row
from latchwork.engine.state import RowId
from latchwork.engine.tables import LeasedRow
from latchwork.errors import Unavailable
from latchwork.protocol.commands import Command, Refund, Release, Reweigh, Withdraw
from latchwork.protocol.ids import INBOX_LENGTH
from latchwork.protocol.replies import Reply

_COMMANDS_PER_SWEEP: Final = 64


class MemoryStore:
    """An engine that several clients and threads can share.

    An exception from a signal handler can stop the engine half way through a command. So the store
    keeps the rows as the last whole command left them, and then starts a new engine from those, as
    a server does after a crash.
    """

    def __init__(self, engine: Engine, now_us: Callable[[], int]) -> None:
        self.engine = engine
        self.now_us = now_us
        self.listeners: dict[str, OnWakeups] = {}
        self.is_down = False
        # Re-entrant, since a finalizer or a signal handler may release in mid-command.
        self._mutex = threading.RLock()
        self._is_in_command = False
        self._postponed: list[Command] = []
        self._applied = 0
        self._committed: dict[RowId, bytes | None] = {}
        self._is_torn = False

    def apply(self, command: Command) -> Reply:
        if self.is_down:
            raise Unavailable(f"{command.key!r}: the backend is in a simulated outage", command.key)
        return self.apply_even_if_down(command)

    def apply_even_if_down(self, command: Command) -> Reply:
        reply, wakeups = self._decide(command)
        for wakeup in wakeups:
            if on_wakeups := self.listeners.get(wakeup[:INBOX_LENGTH]):
                on_wakeups((wakeup,))
        return reply

    @synchronized
    def _decide(self, command: Command) -> tuple[Reply, Sequence[str]]:
        if self._is_in_command:
            return self._postpone(command), ()
        try:
            self._is_in_command = True
            now_us = self.now_us()
            if self._is_torn:
                self._restart(now_us)
            engine, self._is_torn = self.engine, True
            reply = engine.apply(command, now_us)
            self._applied += 1
            if not self._applied % _COMMANDS_PER_SWEEP:
                # Faster than commands can add names, so that no thread is needed for it.
                engine.sweep(now_us, 2 * _COMMANDS_PER_SWEEP)
            self._commit()
            wakeups = engine.take_wakeups()
        except Exception as error:
            raise_if_from_handler(error.__context__ or error)  # The engine knows of no signals.
            raise
        finally:
            self._is_in_command = False
        while self._postponed:
            wakeups += self._decide(self._postponed.pop(0))[1]
        return reply, wakeups

    def _commit(self) -> None:
        changes: dict[RowId, Any] = self.engine.take_changes()
        for row_id, row in changes.items():
            if row is not None:
                changes[row_id] = encode_row(row)
        self._committed |= changes  # In one step, deletions included.
        self._is_torn = False
        for row_id, data in changes.items():
            if data is None:
                del self._committed[row_id]

    def _restart(self, now_us: int) -> None:
        """A restore starts each lease afresh, so each is given just the time that it had left.

        Only the former engine knows of renewals. A lease that it no longer has was ending anyway.
        """
        stored = ((row_id, data) for row_id, data in self._committed.items() if data is not None)
        rows, former = decode_rows(stored), dict(self.engine.leases())
        leases = [(row, former.get(i, row)) for i, row in rows if isinstance(row, LeasedRow)]
        lengths = [row.lease_us for row, _ in leases]
        for row, latest in leases:
            row.lease_us = latest.at - now_us
        engine = Engine(waiter_us=self.engine.state.waiter_us)
        engine.restore(rows, now_us)
        for (row, _), length in zip(leases, lengths, strict=True):
            row.lease_us = length
        self.engine = engine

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

    def listen(self, on_wakeups: OnWakeups) -> None:
        self._store.listeners[self._inbox] = on_wakeups
        on_wakeups(None)

    def close(self) -> None:
        self._store.listeners.pop(self._inbox, None)

    def detach_after_fork(self) -> None:
        pass
