"""The recipes that take leases, and make a hold of them."""

import logging
import math
from collections.abc import Sequence
from typing import Final

from msgspec.structs import replace

from latchwork.client.lease import Lease
from latchwork.client.owners import Mark, Owner, current_owner, label_of, without_number
from latchwork.client.requests import ask, await_turn, clean_up, take_back
from latchwork.client.session import Session
from latchwork.client.steps import Recipe
from latchwork.common.durations import describe, to_micros
from latchwork.errors import Busy, Deadlock, Unavailable
from latchwork.guards.block import is_visible
from latchwork.primitives.holds.hold import Hold
from latchwork.primitives.holds.terms import Terms
from latchwork.protocol.commands import Acquire, Renew, Request, Withdraw
from latchwork.protocol.replies import NO, WAIT, Reply

_MOST_FRESH_STARTS: Final = 3

_log = logging.getLogger("latchwork")


def withdrawal(request: Request) -> Withdraw:
    return Withdraw(request.key, request.id)


def take_one(
    terms: Terms,
    session: Session,
    key: str,
    wait: float,
    must: bool,
    caller: Owner,
    generator: Mark | None,
    whole: Hold | None = None,
    spent: float = 0.0,
) -> Recipe[Hold | None]:
    """For a multi-lock it adds the key to the `whole`, which has `spent` part of the wait."""
    owner = generator or current_owner()
    hold, now = whole or Hold(session, terms.weight, terms.on_lost), session.clock.now
    try:
        if terms.is_reentrant and _reenter(session, key, hold, owner):
            return whole or _hand_over(hold, now())
        seconds, left = terms.lease_seconds(session), wait - spent
        request = Acquire(
            key,
            session.ids.take(),
            f"{session.label}{label_of(owner)}{terms.statement}",
            to_micros(seconds),
            terms.weight,
            terms.permits,
            session.settings.max_waiters if left else 0,
        )
        try:  # This is `ask`, without a generator of its own for a lock that is free.
            reply: Reply = yield request
        except BaseException as error:
            yield from take_back(session, request, withdrawal, error)
            raise
        started_at = reply.asked_at
        if reply.status == WAIT:
            reply = yield from await_turn(session, request, reply, left, withdrawal)
        else:
            session.ids.finish(request.id)
        granted_at = now()
        if granted_at - reply.asked_at > seconds / 2 and reply.status != WAIT:
            ends_at = session.clock.waited_at(started_at) + left
            request, reply = yield from _start_afresh(session, request, reply, ends_at)
            granted_at = now()
        if reply.status == WAIT:
            if must:
                raise _busy(terms, session, request, reply, wait, owner)
            _log.debug("%r is busy", key)
            return None
        lease = Lease.granted(
            key, request.id, reply, terms.weight, seconds, owner, generator or caller
        )
        if terms.is_reentrant or not terms.renews or terms.max_hold < math.inf:
            terms.impose(lease, reply.asked_at)
        hold._leases.append(lease)
        session.keeper.add(lease, hold)
    except BaseException as error:
        yield from abandon(hold, error)
        raise
    if whole is None:  # This is `_hand_over`, with no call and no reading of the clock.
        hold.token, hold._granted_at = reply.number, granted_at
        if _log.isEnabledFor(logging.DEBUG):
            _log_grant(hold, started_at)
    return hold


def take_all(
    terms: Terms,
    session: Session,
    keys: Sequence[str],
    wait: float,
    must: bool,
    caller: Owner,
    generator: Mark | None,
    begun: Hold | None = None,
) -> Recipe[Hold | None]:
    """One after another, each renewed for as long as it takes to get the rest.

    They are added to `begun`, if some keys are held already.
    """
    patient = replace(terms, lease=terms.lease_seconds(session), renews=True, max_hold=math.inf)
    hold, fresh, clock = begun or Hold(session, terms.weight, terms.on_lost), [], session.clock
    asked_at, started_at, spent = clock.now(), clock.waited(), 0.0
    try:
        for key in keys:
            taking = take_one(patient, session, key, wait, must, caller, generator, hold, spent)
            if not (yield from taking):
                yield from abandon(hold, None)
                return None
            if len(hold._leases[-1].holders) == 1:  # Or it has been re-entered.
                fresh.append(hold._leases[-1])
            spent = min(wait, clock.waited() - started_at)
        if len(hold._leases) > 1:
            yield from _unite(terms, hold, fresh)
        return _hand_over(hold, asked_at)
    except BaseException as error:
        yield from abandon(hold, error)
        raise


def _unite(terms: Terms, hold: Hold, fresh: Sequence[Lease]) -> Recipe[None]:
    """Several leases start together once all are there, under the highest of their tokens."""
    token, now = _highest_token(hold), hold._granted_by.clock.now()
    seconds = {lease: 1e-6 for lease in hold._leases if lease.token < token}
    for lease in fresh:
        lease.last_end, seconds[lease] = now + terms.max_hold, lease.seconds
    yield from hold._prolong(seconds, token)
    for lease in fresh:
        terms.impose(lease, now)
    hold.check()


def _highest_token(hold: Hold) -> int:
    return max(lease.token for lease in hold._leases)


def _hand_over(hold: Hold, asked_at: float) -> Hold:
    """From now on it counts as its owner's, for `owned()` and for callbacks."""
    hold.token, hold._granted_at = _highest_token(hold), hold._granted_by.clock.now()
    if _log.isEnabledFor(logging.DEBUG):
        _log_grant(hold, asked_at)
    return hold


def _log_grant(hold: Hold, asked_at: float) -> None:
    waited = describe(hold._granted_at - asked_at)
    _log.debug("acquired %r (token %d), waited %s", hold.key, hold.token, waited)


def abandon(
    hold: Hold, reason: BaseException | None, also: Sequence[Withdraw] = ()
) -> Recipe[None]:
    """Give back the keys that a multi-lock had got before it failed."""
    session = hold._granted_by
    if hold._leases and not hold._is_released:
        with session.keeper.lock:
            commands = hold._drop()
        yield from clean_up(session, [*commands, *also], reason)


def _reenter(session: Session, key: str, hold: Hold, owner: Owner) -> bool:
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


def _busy(
    terms: Terms, session: Session, request: Acquire, reply: Reply, wait: float, owner: Owner
) -> Busy:
    key, is_seated = request.key, request.max_waiters > 0
    label = reply.values[0].partition(b"\n")[0] if reply.values else b""
    holder = without_number(label.decode(errors="replace")) or None
    message = f"{key!r} was not granted within {describe(wait)}" if wait else f"{key!r} is busy"
    keeper = session.keeper
    if any(mine.owner() is owner and not keeper.is_lost(mine) for mine in keeper.leases(key)):
        message += f": it is held by the caller's own {without_number(label_of(owner))}"
        if terms.kind == "lock" and not terms.is_reentrant:
            message += " (reentrant=True lets it enter again)"
    elif holder:
        message += f": it is held by {holder}"
    if (ahead := reply.numbers[1] - is_seated) > 0:
        message += f", with {ahead} more waiting"
    _log.debug("%s", message)
    return Busy(message, key, holder)


def _start_afresh(
    session: Session, request: Acquire, grant: Reply, ends_at: float
) -> Recipe[tuple[Acquire, Reply]]:
    """Most of the lease went by before the grant reached us, so the body must not start on it."""
    clock, seconds = session.clock, request.lease_us / 1e6
    try:
        for _ in range(_MOST_FRESH_STARTS):
            renewal: Reply = yield Renew(request.key, request.id, request.lease_us, 0)
            grant.asked_at = renewal.asked_at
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
