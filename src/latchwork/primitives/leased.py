"""What locks and semaphores share: the recipe that takes leases and makes a hold of them."""

import logging
import math
from collections.abc import Sequence
from typing import Any, Final, Literal

from msgspec.structs import replace

from latchwork.durations import Duration, describe, to_lease
from latchwork.errors import Busy, Deadlock, NotHeld, Unavailable
from latchwork.primitives.block import is_visible
from latchwork.primitives.calls import Call
from latchwork.primitives.guard import Guard, GuardOptions
from latchwork.primitives.hold import Hold
from latchwork.primitives.primitive import check_choice, check_flag
from latchwork.primitives.tickets import read_ticket
from latchwork.protocol.commands import Acquire, InspectGrant, Renew, Request, Transfer, Withdraw
from latchwork.protocol.limits import EXCLUSIVE
from latchwork.protocol.replies import NO, WAIT, Reply
from latchwork.runtime.lease import Lease
from latchwork.runtime.operation import operation
from latchwork.runtime.owners import Owner, current_owner, label_of, without_number
from latchwork.runtime.requests import ask, clean_up
from latchwork.runtime.session import Session
from latchwork.runtime.steps import Recipe

_MOST_FRESH_STARTS: Final = 3

_log = logging.getLogger("latchwork")


class LeaseOptions(GuardOptions, total=False):
    lease: Duration | None
    renew: bool
    max_hold: Duration | None
    on_lost: Literal["raise", "warn", "ignore"]


def withdrawal(request: Request) -> Withdraw:
    return Withdraw(request.key, request.id)


class LeasedGuard(Guard[Hold]):
    _permits = EXCLUSIVE
    _weight = EXCLUSIVE
    _is_reentrant = False
    _lease: float | None = None
    _renews = True
    _max_hold = math.inf
    _on_lost = "raise"
    _statement = ""
    """A second line for the owner's label, which a candidate in an election has."""

    def _configure(
        self,
        *,
        lease: Duration | None = None,
        renew: bool = True,
        max_hold: Duration | None = None,
        on_lost: str = "raise",
        **rest: Any,
    ) -> None:
        super()._configure(**rest)
        self._lease = None if lease is None else to_lease(lease)
        self._renews = check_flag(renew, "renew")
        is_endless = max_hold is None or max_hold == math.inf
        self._max_hold = math.inf if is_endless else to_lease(max_hold or 0, "max_hold")
        self._on_lost = check_choice(on_lost, "on_lost", "raise", "warn", "ignore")

    @operation
    def release(self, session: Session, ticket: str | None = None) -> Recipe[None]:
        """Release the caller's latest hold, or the detached one that `ticket` stands for."""
        if ticket is not None:
            return release_ticket(session, *self._read_own_ticket(session, ticket))
        holds = self._callers_holds(session)
        if not holds:
            key = self._keys(session)[0]
            raise NotHeld(
                f"{key!r} is not held by this thread or task; another's hold is released with "
                "hold.release()",
                key,
            )
        by_hand = [hold for hold in holds if not hold._in_block]
        return (by_hand or holds)[-1]._end(None, is_explicit=True)

    @operation
    def resume(self, session: Session, ticket: str) -> Recipe[Hold]:
        """Take over a detached hold, with this guard's lease. A ticket works once."""
        return self._resume(session, *self._read_own_ticket(session, ticket), current_owner())

    def owned(self) -> bool:
        """Whether the calling thread or task holds it. This makes no round trip."""
        return any(not hold.lost for hold in self._callers_holds(self._session()))

    def _take(
        self,
        session: Session,
        keys: Sequence[str],
        wait: float,
        must: bool,
        caller: Owner,
        call: Call | None,
    ) -> Recipe[Hold | None]:
        owner = current_owner()
        if call is not None and call.generator is not None:
            owner = caller = call.generator
        clock, weight, seconds = session.clock, self._weight, self._lease_seconds(session)
        hold, started_at = Hold(session, weight, self._on_lost), clock.waited()
        label = f"{session.label}{label_of(owner)}{self._statement}"
        lease_us = math.ceil(seconds * 1e6)
        max_waiters = session.settings.max_waiters if wait else 0
        left, ends_at = wait, started_at + wait
        fresh: list[Lease] = []
        try:
            for key in keys:
                if self._is_reentrant and self._reenter(session, key, hold, owner):
                    continue
                if fresh:
                    left = max(0.0, ends_at - clock.waited())
                request_id, seats = session.ids.take(), max_waiters if left else 0
                request = Acquire(key, request_id, label, lease_us, weight, self._permits, seats)
                reply = yield from ask(session, request, left, withdrawal)
                if reply.status != WAIT and clock.now() - reply.asked_at > seconds / 2:
                    request, reply = yield from _start_afresh(session, request, reply, ends_at)
                if reply.status == WAIT:
                    if must:
                        raise self._busy(session, request, reply, wait, owner)
                    _log.debug("%r is busy", key)
                    yield from _abandon(hold, None)
                    return None
                lease = Lease(key, request.id, reply, weight, seconds, owner, caller)
                fresh.append(lease)
                hold._leases.append(lease)
                if len(keys) == 1:
                    self._set_terms(lease, reply.asked_at)
                session.keeper.add(lease, hold)
            hold.token = hold._leases[0].token
            if len(keys) > 1:
                yield from self._unite(hold, fresh)
        except BaseException as error:
            yield from _abandon(hold, error)
            raise
        hold._granted_at = clock.now()
        if _log.isEnabledFor(logging.DEBUG):
            waited = describe(clock.waited() - started_at)
            _log.debug("acquired %r (token %d), waited %s", hold.key, hold.token, waited)
        return hold

    def _lease_seconds(self, session: Session) -> float:
        return min(self._lease or session.settings.kinds[self.KIND].lease, self._max_hold)

    def _set_terms(self, lease: Lease, granted_at: float) -> None:
        lease.is_reentrant = self._is_reentrant
        lease.last_end = granted_at + self._max_hold
        lease.renews = self._renews and lease.seconds < self._max_hold

    def _unite(self, hold: Hold, fresh: Sequence[Lease]) -> Recipe[None]:
        """Several leases start together once all are there, under the highest of their tokens."""
        hold.token = max(lease.token for lease in hold._leases)
        now = hold._granted_by.clock.now()
        for lease in hold._leases:
            if lease in fresh:
                lease.last_end = now + self._max_hold
            if lease in fresh or lease.token < hold.token:
                yield from hold._prolong(
                    lease, lease.seconds if lease in fresh else 1e-6, hold.token
                )
        for lease in fresh:
            self._set_terms(lease, now)
        hold.check()

    def _reenter(self, session: Session, key: str, hold: Hold, owner: Owner) -> bool:
        keeper = session.keeper
        with keeper.lock:
            for lease in keeper.leases(key):
                if lease.is_reentrant and lease.owner() is owner and not keeper.is_lost(lease):
                    # A pool thread may be serving another request while that one's block is open.
                    if all(other._in_block and not is_visible(other) for other in lease.holders):
                        continue
                    if lease.weight < hold._weight:
                        raise Deadlock(
                            f"{key!r} is held for reading by the caller, so a write lock would "
                            "wait for ever; release it first",
                            key,
                        )
                    lease.holders[hold] = None
                    hold._leases.append(lease)
                    return True
        return False

    def _resume(
        self, session: Session, keys: Sequence[str], detached_id: str, caller: Owner
    ) -> Recipe[Hold]:
        owner, seconds = current_owner(), self._lease_seconds(session)
        hold, label = Hold(session, 0, self._on_lost), session.label + label_of(owner)
        try:
            for key in keys:
                new_id, asked_at = session.ids.take(), session.clock.now()
                try:
                    reply: Reply = yield Transfer(
                        key, detached_id, new_id, label, math.ceil(seconds * 1e6)
                    )
                except BaseException as error:
                    yield from clean_up(session, [Withdraw(key, new_id)], error, new_id)
                    raise
                session.ids.finish(new_id)
                if reply.status == NO:
                    raise _spent_ticket(key)
                reply.asked_at, hold._weight = asked_at, reply.numbers[0]
                lease = Lease(key, new_id, reply, hold._weight, seconds, owner, caller)
                self._set_terms(lease, asked_at)
                hold._leases.append(lease)
                session.keeper.add(lease, hold)
            hold.token = max(lease.token for lease in hold._leases)
            hold.check()
        except BaseException as error:
            # A ticket that is partly used is of no use to anyone.
            rest = keys[len(hold._leases) :] if hold._leases else ()
            yield from _abandon(hold, error, [Withdraw(key, detached_id) for key in rest])
            raise
        hold._granted_at = session.clock.now()
        _log.debug("resumed %r (token %d)", hold.key, hold.token)
        return hold

    def _read_own_ticket(self, session: Session, ticket: str) -> tuple[list[str], str]:
        keys, detached_id = read_ticket(ticket)
        if keys != self._keys(session):
            raise ValueError(f"the ticket is for {keys[0]!r}, not {self._keys(session)[0]!r}")
        return keys, detached_id

    def _callers_holds(self, session: Session) -> list[Hold]:
        keys, me = self._keys(session), current_owner()
        with session.keeper.lock:
            return [
                hold
                for lease in session.keeper.leases(keys[0])
                if lease.owner() is me or lease.caller() is me
                for hold in lease.holders
                if hold._granted_at and self._is_same_side(hold)
                if [other.key for other in hold._leases] == keys
            ]

    def _is_same_side(self, hold: Hold) -> bool:
        return True

    def _weight_in_use(self, session: Session) -> Recipe[int]:
        most = 0
        for key in self._keys(session):
            reply: Reply = yield InspectGrant(key)
            most = max(most, reply.numbers[0])
        return most

    def _busy(
        self, session: Session, request: Acquire, reply: Reply, wait: float, owner: Owner
    ) -> Busy:
        key, is_seated = request.key, request.max_waiters > 0
        label = reply.values[0].partition(b"\n")[0] if reply.values else b""
        holder = without_number(label.decode(errors="replace")) or None
        message = f"{key!r} was not granted within {describe(wait)}" if wait else f"{key!r} is busy"
        keeper = session.keeper
        if any(mine.owner() is owner and not keeper.is_lost(mine) for mine in keeper.leases(key)):
            message += f": it is held by the caller's own {without_number(label_of(owner))}"
            if self.KIND == "lock" and not self._is_reentrant:
                message += " (reentrant=True lets it enter again)"
        elif holder:
            message += f": it is held by {holder}"
        if (ahead := reply.numbers[1] - is_seated) > 0:
            message += f", with {ahead} more waiting"
        _log.debug("%s", message)
        return Busy(message, key, holder)


def release_ticket(session: Session, keys: Sequence[str], detached_id: str) -> Recipe[None]:
    spent = None
    for key in keys:
        # Not a Release: a late copy of the Transfer that made the ticket must not revive it.
        reply: Reply = yield Withdraw(key, detached_id)
        if reply.status == NO and not reply.resent:
            spent = key
    if spent is not None:
        raise _spent_ticket(spent)
    _log.debug("released %r by its ticket", keys[0])


def _spent_ticket(key: str) -> NotHeld:
    return NotHeld(f"{key!r}: the ticket's hold has been resumed or released, or has run out", key)


def _abandon(
    hold: Hold, reason: BaseException | None, also: Sequence[Withdraw] = ()
) -> Recipe[None]:
    """Give back the keys that a multi-lock had got before it failed."""
    session = hold._granted_by
    if hold._leases and not hold._is_released:
        with session.keeper.lock:
            commands = hold._drop()
        yield from clean_up(session, [*commands, *also], reason)


def _start_afresh(
    session: Session, request: Acquire, grant: Reply, ends_at: float
) -> Recipe[tuple[Acquire, Reply]]:
    """Most of the lease went by before the grant reached us, so the body must not start on it."""
    clock, seconds = session.clock, request.lease_us / 1e6
    try:
        for _ in range(_MOST_FRESH_STARTS):
            grant.asked_at = clock.now()
            renewal: Reply = yield Renew(request.key, request.id, request.lease_us, 0)
            if renewal.status == NO:
                left = max(0.0, ends_at - clock.waited())
                seats = request.max_waiters if left else 0
                request = replace(request, id=session.ids.take(), max_waiters=seats)
                grant = yield from ask(session, request, left, withdrawal)
            if grant.status == WAIT or clock.now() - grant.asked_at <= seconds / 2:
                return request, grant
        raise Unavailable(
            f"{request.key!r}: {session.backend.name} answers too slowly for a lease of "
            f"{describe(seconds)}",
            request.key,
        )
    except BaseException as error:
        yield from clean_up(session, [withdrawal(request)], error)
        raise
