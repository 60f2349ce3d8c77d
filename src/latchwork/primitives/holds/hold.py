"""What a lock or a semaphore gives to whoever has acquired it."""

import asyncio
import inspect
import logging
import math
import os
from collections import deque
from collections.abc import Callable, Mapping, Sequence

from latchwork.client.drivers import warn_caller
from latchwork.client.forks import is_ours, known_pid
from latchwork.client.lease import GONE, Lease
from latchwork.client.operation import operation
from latchwork.client.requests import clean_up, send_together
from latchwork.client.session import Session
from latchwork.client.steps import Pause, Recipe
from latchwork.common.callbacks import awaited, check_function, is_async
from latchwork.common.durations import FOREVER, Duration, describe, to_lease, to_micros, to_wait
from latchwork.errors import LatchworkError, LockLost, LockLostWarning, NotHeld
from latchwork.guards.block import Block, Scoped
from latchwork.primitives.holds.tickets import write_ticket
from latchwork.protocol.commands import Acknowledge, Command, Reweigh, Transfer, Withdraw
from latchwork.protocol.ids import unattached_id
from latchwork.protocol.limits import EXCLUSIVE
from latchwork.protocol.replies import NO, Reply

_log = logging.getLogger("latchwork")


class Hold(Scoped):
    """It may be used from any thread or task. A forked child's copy holds nothing."""

    __slots__ = (
        "__weakref__",
        "_block",
        "_callbacks",
        "_cause_of_loss",
        "_granted_at",
        "_granted_by",
        "_in_block",
        "_is_announced",
        "_is_released",
        "_leases",
        "_on_end",
        "_on_lost",
        "_watchers",
        "_weight",
        "token",
    )

    def __init__(self, session: Session, weight: int, on_lost: str) -> None:
        self.token = 0
        """The fencing token. It is above that of every earlier hold on the key."""
        self._granted_by = session
        self._weight = weight
        self._on_lost = on_lost
        self._leases: list[Lease] = []  # One for each key.
        self._block: Block | None = None
        self._in_block = self._is_released = self._is_announced = False
        self._cause_of_loss: str | None = None
        self._callbacks: tuple[Callable[[Hold], object], ...] = ()
        self._watchers: tuple[str, ...] = ()
        self._granted_at = 0.0
        self._on_end: Callable[[str], None] | None = None  # An observer's, which hears how.

    @property
    def id(self) -> str:
        return self._leases[0].id

    @property
    def key(self) -> str:
        return self._leases[0].key

    @property
    def lost(self) -> bool:
        """Whether it ended before it was released. Once true, it stays true."""
        session = self._granted_by
        if session.pid != os.getpid():
            return True
        if not self._is_released:
            for lease in self._leases:
                session.keeper.is_lost(lease)
        return self._cause_of_loss is not None

    @property
    def remaining(self) -> float:
        """The seconds for which it is safe even if no renewal succeeds."""
        if self._is_released or self.lost:
            return 0.0
        deadline = min(lease.deadline for lease in self._leases)
        return max(0.0, deadline - self._granted_by.clock.now())

    def check(self) -> None:
        """Raise unless it is still held. This makes no round trip."""
        self._check_process()
        if self.lost:
            raise self._loss()
        if self._is_released:
            raise NotHeld(f"{self.key!r} has been released", self.key)

    def add_lost_callback(self, callback: "Callable[[Hold], object]") -> None:
        """Have `callback(hold)` called on another thread when it is lost, or now if it was."""
        check_callback(callback)
        self._check_process()
        with self._granted_by.keeper.lock:
            self._callbacks += (callback,)
            is_late = self._is_announced
        if is_late:
            self._call_back(callback)

    @operation
    def release(self, session: Session) -> Recipe[None]:
        self._check_process()
        return self._end(None, is_explicit=True)

    @operation
    def extend(self, session: Session, lease: Duration) -> Recipe[None]:
        """Make it last `lease` from now at least, though not past `max_hold`."""
        seconds = to_lease(lease)
        self.check()
        yield from self._prolong(dict.fromkeys(self._leases, seconds), 0)
        self.check()

    @operation
    def wait_lost(self, session: Session, timeout: Duration = FOREVER) -> Recipe[bool]:
        """True once it is lost. False if it is released, or the time runs out, first."""
        waited = session.clock.waited
        ends_at = waited() + to_wait(timeout, "timeout")
        if self.lost:
            return True
        watcher = unattached_id()
        with session.keeper.lock:
            self._watchers += (watcher,)
        try:
            while (now := waited()) < ends_at and not (self.lost or self._is_released):
                yield Pause(watcher, min(ends_at - now, 1), now)
        finally:
            with session.keeper.lock:
                self._watchers = tuple(other for other in self._watchers if other != watcher)
        return self.lost

    @operation
    def downgrade(self, session: Session) -> Recipe[None]:
        """Turn a write lock into a read lock, with no moment in which a writer could enter."""
        self.check()
        if self._weight != EXCLUSIVE:
            raise NotHeld(f"{self.key!r} is not held for writing", self.key)
        with session.keeper.lock:
            self._weight = 1
            commands = [command for lease in self._leases for command in _lighten(lease)]
        yield from self._send_all(commands)
        self.check()

    @operation
    def detach(self, session: Session, lease: Duration | None = None) -> Recipe[str]:
        """Give the hold up for `lease`, as a ticket that any process can `resume` or `release`."""
        seconds = None if lease is None else to_lease(lease)
        self._check_process()  # A forked child may find the lock taken for good.
        with session.keeper.lock:
            self.check()
            holders = {holder for kept in self._leases for holder in kept.holders}
            if any(holder is not self and holder._granted_at for holder in holders):
                raise ValueError(f"{self.key!r} cannot be detached while it is entered twice")
            for holder in holders:  # Any other is a transaction's anchor.
                holder._drop()
        now, new_id, owner = session.clock.now(), unattached_id(), f"{session.label}(detached)"
        try:
            for kept in self._leases:
                lease_us = max(1, to_micros(min(seconds or kept.seconds, kept.last_end - now)))
                reply: Reply = yield Transfer(kept.key, kept.id, new_id, owner, lease_us)
                if reply.status == NO:
                    self._lose(GONE, kept.key)
                    raise self._loss()
        except BaseException as error:
            self._lose("detaching it failed", self.key)
            both = [Withdraw(k.key, held_as) for k in self._leases for held_as in (k.id, new_id)]
            yield from clean_up(session, both, error)
            raise
        for kept in self._leases:
            if kept.resent:
                session.keeper.courier.send_later(kept.ending())
        if self._on_end is not None:
            self._on_end("detached")
        _log.debug("detached %r (token %d)", self.key, self.token)
        return write_ticket([kept.key for kept in self._leases], new_id)

    def __repr__(self) -> str:
        state = "lost" if self.lost else "released" if self._is_released else "held"
        return f"<Hold {self.key!r} token={self.token} {state}>"

    def __reduce__(self) -> str:
        raise TypeError("a Hold cannot be pickled or copied; detach() gives a ticket that can")

    # For blocks

    def _session(self) -> Session:
        return self._granted_by

    def _check_unentered(self) -> None:
        self.check()
        if self._in_block:
            raise NotHeld(f"{self.key!r} is in a block already, which will release it", self.key)

    def _attach(self, block: Block) -> None:
        self._in_block = True
        if self._on_lost == "raise":
            self._block = block
            if self._cause_of_loss is not None:
                block.interrupt()

    def _leave(self, error: BaseException | None) -> Recipe[None] | None:
        self._block, pid = None, self._granted_by.pid
        if self._is_released or (pid != known_pid[0] and not is_ours(pid)):
            return None
        return self._end(error, is_explicit=False)

    def _raise_if_lost(self) -> None:
        if self._on_lost == "raise" and self.lost:
            self.check()

    # For the keeper

    def _interrupt(self, cause: str) -> bool:
        if self._cause_of_loss is not None:
            return False
        self._cause_of_loss = cause
        if (block := self._block) is not None:
            block.interrupt()
        self._granted_by.inbox.deliver(self._watchers)
        return True

    def _announce_loss(self) -> None:
        with self._granted_by.keeper.lock:
            self._is_announced = True
            callbacks = [*self._callbacks, *self._granted_by.lost_callbacks]
        if self._granted_at:  # Or its owner has never seen it.
            for callback in callbacks:
                self._call_back(callback)
        if self._on_end is not None:
            self._on_end("lost")

    def _call_back(self, callback: "Callable[[Hold], object]") -> None:
        def call() -> None:
            try:
                if inspect.isawaitable(result := callback(self)):
                    asyncio.run(awaited(result))
            except Exception:
                _log.exception("a lost callback of %r failed", self.key)

        self._granted_by.clock.spawn("latchwork-callback", call)

    # Inner workings

    def _end(self, error: BaseException | None, is_explicit: bool) -> Recipe[None]:
        """`error` is the body's, and wins over any of ours."""
        session = self._granted_by
        with session.keeper.lock:
            if self._is_released:
                if is_explicit:
                    raise NotHeld(f"{self.key!r} has been released already", self.key)
                return
            commands = self._drop()
        is_hurried = error is not None and not isinstance(error, Exception)
        try:
            if is_hurried or self._cause_of_loss is not None:
                yield from self._clean_up(commands, error)
            elif len(commands) != 1:
                yield from self._send_all(commands)
            else:  # The same, without the cost of two more generators.
                try:
                    reply: Reply = yield commands[0]
                except BaseException as failure:
                    yield from self._clean_up(commands, failure)
                    raise
                if reply.status == NO:
                    self._found_gone(commands[0], reply)
        except LatchworkError as failure:
            if is_explicit:
                raise
            # The work is done and was safe. Failing now would only invite doing it again.
            _log.warning("releasing %r is left to the background: %s", self.key, failure)
        finally:
            if self._on_end is not None:
                self._on_end("released" if self._cause_of_loss is None else "lost")
        if self._cause_of_loss is None:
            if _log.isEnabledFor(logging.DEBUG):
                held = describe(session.clock.now() - self._granted_at)
                _log.debug("released %r (token %d), held for %s", self.key, self.token, held)
        elif error is None and self._on_lost == "raise":
            raise self._loss()
        elif error is None and self._on_lost == "warn":
            warn_caller(LockLostWarning(str(self._loss())))

    def _drop(self) -> list[Command]:
        """Let go on our side, under the keeper's lock. Gives what the backend must be told."""
        keeper, commands = self._granted_by.keeper, []
        for lease in self._leases:
            keeper.is_lost(lease)
            del lease.holders[self]
            if lease.holders:
                commands += _lighten(lease)
            else:
                keeper.forget(lease)
                commands.append(lease.ending())
        self._is_released = True
        self._block = None
        if self._watchers:
            self._granted_by.inbox.deliver(self._watchers)
        return commands

    def _send_all(self, commands: Sequence[Command]) -> Recipe[None]:
        unanswered = deque(commands)

        def take(command: Command, reply: Reply) -> None:
            unanswered.popleft()
            if reply.status == NO:
                self._found_gone(command, reply)

        try:
            yield from send_together(self._granted_by, commands, take)
        except BaseException as error:
            # A lost hold that is still open needs only its release, and its body must hear first.
            if self._is_released or self._cause_of_loss is None:
                yield from self._clean_up(list(unanswered), error)
            raise

    def _clean_up(self, commands: Sequence[Command], reason: BaseException | None) -> Recipe[None]:
        return clean_up(self._granted_by, commands, reason, until=self._last_deadline())

    def _found_gone(self, command: Command, reply: Reply) -> None:
        """A resend that finds nothing may take it that its first copy did the job.

        A lease that ran out has ended just as well, except that a claimed item has come back.
        """
        is_over = self._granted_by.clock.now() >= self._last_deadline()
        if not reply.resent or (is_over and isinstance(command, Acknowledge)):
            self._lose(GONE, command.key)

    def _prolong(self, seconds_by_lease: Mapping[Lease, float], token: int) -> Recipe[None]:
        session = self._granted_by
        asked_at = session.clock.now()
        wishes = {
            lease.key: (lease, min(seconds, lease.last_end - asked_at))
            for lease, seconds in seconds_by_lease.items()
            if lease.last_end > asked_at
        }

        def take(renewal: Command, reply: Reply) -> None:
            lease, seconds = wishes[renewal.key]
            session.keeper.take_renewal(lease, asked_at, seconds, reply.status != NO)

        renewals = [lease.renewal(seconds, token) for lease, seconds in wishes.values()]
        return send_together(session, renewals, take)

    def _lose(self, cause: str, key: str) -> None:
        lease = next(lease for lease in self._leases if lease.key == key)
        self._granted_by.keeper.lose(lease, cause, also=self)

    def _last_deadline(self) -> float:
        return max((lease.deadline for lease in self._leases), default=-math.inf)

    def _loss(self) -> LockLost:
        return LockLost(f"{self.key!r} was lost while held: {self._cause_of_loss}", self.key)

    def _check_process(self) -> None:
        if self._granted_by.pid != os.getpid():
            raise NotHeld(f"{self.key!r} is held by the process that forked this one", self.key)


def _lighten(lease: Lease) -> list[Command]:
    """A lease is as heavy as the heaviest of its holds."""
    weight = max(hold._weight for hold in lease.holders)
    if weight == lease.weight:
        return []
    lease.weight = weight
    return [Reweigh(lease.key, lease.id, weight)]


def check_callback(callback: object) -> None:
    check_function(callback, "a lost callback", "hold")
    if is_async(callback):
        raise TypeError("a lost callback must be a plain function: it runs on a thread of its own")
