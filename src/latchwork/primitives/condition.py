"""Conditions, which let the holder of a lock wait for another holder's word."""

import contextlib
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from msgspec.structs import replace

from latchwork.client.lease import Lease
from latchwork.client.operation import operation
from latchwork.client.owners import Owner, current_owner
from latchwork.client.primitive import check_count
from latchwork.client.requests import apply_once, ask, clean_up, outcome_of
from latchwork.client.session import Session
from latchwork.client.steps import Recipe
from latchwork.client.waiting import wait_in_line
from latchwork.common.callbacks import check_function
from latchwork.common.durations import FOREVER, Duration
from latchwork.errors import LatchworkError, LimitExceeded, NotHeld
from latchwork.primitives.base.named import Named, caller_label, timed_out
from latchwork.primitives.holds.hold import Hold
from latchwork.protocol.commands import AwaitSignal, Enlist, LeaveSignal, Notify, Request
from latchwork.protocol.limits import MAX_COUNT, MAX_KEY_BYTES
from latchwork.protocol.replies import WAIT, Reply

if TYPE_CHECKING:
    from latchwork.primitives.lock import Lock

T = TypeVar("T")


def leaving(request: Request) -> LeaveSignal:
    return LeaveSignal(request.key, request.id)


def signal_key(owning_key: str, name: str) -> str:
    """It starts as the key that it belongs to does, and so falls under the same rights."""
    key = f"{owning_key}#condition:{name.replace('%', '%25').replace('#', '%23')}"
    if len(key.encode()) > MAX_KEY_BYTES:
        raise LimitExceeded(
            f"the key {key[:40]!r}… is longer than {MAX_KEY_BYTES:,} bytes", key[:200], is_name=True
        )
    return key


class Condition(Named):
    """Each method needs the lock. A waiter may also wake without a signal, so use `wait_for`."""

    KIND = "condition"
    OPTIONS = frozenset({"wait"})

    def __init__(self, lock: "Lock", name: str, options: dict[str, Any]) -> None:
        super().__init__(lock._session, name, options)
        self.lock = lock

    def _arguments(self) -> tuple[Any, ...]:
        return self.lock, self.name, self._options

    def __enter__(self) -> Hold:
        """`with condition:` is `with condition.lock:`."""
        return self.lock.__enter__()

    def __exit__(self, *outcome: Any) -> None:
        self.lock.__exit__(*outcome)

    def __aenter__(self) -> Awaitable[Hold]:
        return self.lock.__aenter__()

    def __aexit__(self, *outcome: Any) -> Awaitable[None]:
        return self.lock.__aexit__(*outcome)

    @operation
    def wait(self, session: Session, timeout: Duration | None = None) -> Recipe[Literal[True]]:
        """Give the lock up until notified. It is held again even when this raises `Timeout`."""
        return self._wait_once(session, self._timeout(session, timeout), current_owner())

    @operation
    def wait_for(
        self,
        session: Session,
        predicate: Callable[[], Awaitable[T]] | Callable[[], T],
        timeout: Duration | None = None,
    ) -> Recipe[T]:
        """Wait until `predicate()`, which is called with the lock held, gives something true."""
        check_function(predicate, "the predicate")
        return self._wait_for(session, predicate, self._timeout(session, timeout), current_owner())

    @operation
    def notify(self, session: Session, n: int = 1) -> Recipe[int]:
        """Wake the `n` that have waited longest. Gives how many there were."""
        return self._notify(session, check_count(n, "n", 0, MAX_COUNT), current_owner())

    @operation
    def notify_all(self, session: Session) -> Recipe[int]:
        return self._notify(session, None, current_owner())

    def _key(self, session: Session, name: str) -> str:
        super()._key(session, name)
        return signal_key(self.lock._keys(session)[0], name)

    def _notify(self, session: Session, count: int | None, caller: Owner) -> Recipe[int]:
        key = self._key(session, self.name)
        self._callers_lease(session, caller)
        if count == 0:
            return 0
        return (yield from apply_once(session, Notify(key, session.ids.take(), count or 0))).number

    def _wait_once(self, session: Session, wait: float, caller: Owner) -> Recipe[Literal[True]]:
        if not (yield from self._await_signal(session, wait, caller)):
            raise timed_out(self._key(session, self.name), "was not notified", wait)
        return True

    def _wait_for(
        self, session: Session, predicate: Callable[[], Any], wait: float, caller: Owner
    ) -> Recipe[Any]:
        self._callers_lease(session, caller)
        ends_at = session.clock.waited() + wait
        while not (result := (yield from outcome_of(predicate()))):
            if (left := ends_at - session.clock.waited()) <= 0:
                raise timed_out(self._key(session, self.name), "is still not met", wait)
            yield from self._await_signal(session, left, caller)
        return result

    def _await_signal(self, session: Session, wait: float, caller: Owner) -> Recipe[bool]:
        key, started_at = self._key(session, self.name), session.clock.waited()
        lease = self._callers_lease(session, caller)
        # The seat is taken before the lock is given up, so no signal can fall in between.
        request = Enlist(
            key, session.ids.take(), caller_label(session), session.settings.max_waiters
        )
        yield from ask(session, request, 0, leaving, concludes=False)
        absence = _Absence(session, self.lock, lease)
        is_seated = True
        try:
            yield from absence.begin()
            awaited = AwaitSignal(key, request.id)
            reply = yield from wait_in_line(session, awaited, Reply(WAIT), started_at, wait)
            if reply.status == WAIT:
                yield from clean_up(session, [leaving(request)], None, request.id)
                is_seated = False
            yield from absence.end(FOREVER)
        except BaseException as error:
            yield from absence.end_after(error, [leaving(request)] * is_seated)
            raise
        if is_seated:
            session.ids.finish(request.id)
        return is_seated

    def _callers_lease(self, session: Session, caller: Owner) -> Lease:
        key, owners = self.lock._keys(session)[0], (caller, current_owner())
        for lease in reversed(session.keeper.leases(key)):
            is_callers = any(owner in owners for owner in (lease.owner(), lease.caller()))
            if is_callers and lease.weight == self.lock._terms.weight:
                for hold in list(lease.holders):
                    hold.check()
                    return lease
        raise NotHeld(
            f"a condition needs its lock, and this thread or task does not hold {key!r}", key
        )


class _Absence:
    """The time for which all levels of re-entry have given up their lease."""

    def __init__(self, session: Session, lock: "Lock", lease: Lease) -> None:
        self._session = session
        self._lock = lock
        self._lease = lease
        self._holds: list[Hold] = []

    def begin(self) -> Recipe[None]:
        keeper, lease = self._session.keeper, self._lease
        with keeper.lock:
            holds = list(lease.holders)
            if not holds:
                raise NotHeld(f"{lease.key!r} was released by another thread or task", lease.key)
            for hold in holds:
                hold.check()
            keeper.forget(lease)
            self._holds = holds
            for hold in holds:
                hold._is_released = True
        yield from holds[0]._send_all([lease.ending()])
        holds[0]._raise_if_lost()

    def end(self, wait: float) -> Recipe[None]:
        session, old = self._session, self._lease
        lock, caller = self._lock, current_owner()
        terms = replace(lock._terms, lease=old.seconds, is_reentrant=False)
        fresh = yield from lock._take(session, [old.key], wait, True, caller, None, terms)
        assert fresh is not None
        [new] = fresh._leases
        with session.keeper.lock:
            new.owner, new.caller, new.is_reentrant = old.owner, old.caller, old.is_reentrant
            new.holders = dict.fromkeys(self._holds)
            for hold in self._take_holds():
                hold._leases[hold._leases.index(old)] = new
                hold.token = max(hold.token, new.token)
                if new.cause_of_loss is not None:
                    hold._interrupt(new.cause_of_loss)

    def end_after(self, error: BaseException, undoings: list[LeaveSignal]) -> Recipe[None]:
        """The caller may catch its error and go on, so it gets the lock back or hears of a loss."""
        session = self._session
        try:
            yield from clean_up(session, undoings, error)
            is_hopeless = isinstance(error, GeneratorExit | LatchworkError)
            if self._holds and not is_hopeless:
                with contextlib.suppress(LatchworkError):
                    yield from self.end(self._lock._patience(session, None))
        finally:
            with session.keeper.lock:
                if self._take_holds():
                    session.keeper.lose(self._lease, "it could not be taken again after a wait")

    def _take_holds(self) -> list[Hold]:
        holds, self._holds = self._holds, []
        for hold in holds:
            hold._is_released = False
        return holds
