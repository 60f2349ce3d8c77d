"""The recipe that acquires a lock or a semaphore."""

import contextlib
import logging
import math
from collections.abc import Sequence
from typing import Final

import msgspec
from msgspec.structs import replace

from latchwork.client.leases.records import IN_BLOCK, PINNED, REFUSED, Grant, Holder, Lease
from latchwork.client.leases.releasing import abandon, check_held, prolong
from latchwork.client.leases.terms import Terms
from latchwork.client.leases.transactions import Transaction, open_transactions
from latchwork.client.owners import Owner, current_owner, label_of, without_number
from latchwork.client.requests import ask, clean_up
from latchwork.client.session import Session
from latchwork.client.spellings import make
from latchwork.client.steps import Backoff, Recipe
from latchwork.common.durations import describe, to_micros
from latchwork.errors import Busy, Deadlock, Unavailable
from latchwork.guards.block import is_visible
from latchwork.guards.handles import hand_over
from latchwork.guards.statements import RunningStatement
from latchwork.primitives.holds.hold import Hold
from latchwork.protocol.candidates import Claimant
from latchwork.protocol.commands import Acquire, Renew, Request, Withdraw, granted_token
from latchwork.protocol.limits import EXCLUSIVE
from latchwork.protocol.replies import NO, WAIT, Reply

_MOST_FRESH_STARTS: Final = 3
_POLL_SECONDS: Final = 0.002
_NO_LONGER: Final = 1e-6  # A renewal for this long only raises the token.

_log = logging.getLogger("latchwork")


def withdrawal(request: Request) -> Withdraw:
    return Withdraw(request.key, request.id)


class Acquisition(msgspec.Struct):
    """One call of `acquire`, or one entry of a guard."""

    session: Session
    kind: str
    terms: Terms
    timeout: float
    raises_if_busy: bool
    caller: Owner
    generator: "Owner | None" = None
    """A decorated generator is its own owner."""
    value: str | None = None
    """What a candidate in an election stands for."""
    started_at: float = 0.0

    def run(self, keys: Sequence[str]) -> Recipe[Grant[Hold | None]]:
        return self.run_within(open_transactions() if self.kind == "lock" else (), keys)

    def run_within(
        self, transactions: Sequence[Transaction], keys: Sequence[str]
    ) -> Recipe[Grant[Hold | None]]:
        session, terms, owner = self.session, self.terms, self.generator or current_owner()
        self.started_at = session.clock.waited()
        if len(keys) > 1:  # Each key is renewed for as long as it takes to get the rest.
            terms = replace(terms, lease=self._seconds(), renews=True, max_hold=math.inf)
        holder = Holder.new(session, terms, self.caller, owner)
        try:
            if transactions:
                is_granted = yield from self._take_within(transactions, holder, keys, owner)
            elif len(keys) > 1:
                is_granted = yield from self._take_all(holder, keys, keys, owner)
            else:
                is_granted = yield from self._take(holder, keys[0], self.timeout, owner)
            if not is_granted:
                yield from abandon(holder, None)
                return REFUSED
            grant = hand_over(holder, make(Hold, holder))
            if _log.isEnabledFor(logging.DEBUG):
                waited = describe(session.clock.waited() - self.started_at)
                _log.debug("acquired %r (token %d), waited %s", holder.key, holder.token, waited)
        except BaseException as error:
            yield from abandon(holder, error)
            raise
        return grant

    def _take(self, holder: Holder, key: str, timeout: float, owner: Owner) -> Recipe[bool]:
        session, terms, seconds = self.session, self.terms, self._seconds()
        if terms.is_reentrant and session.leases.reenter(holder, key, _may_reenter):
            return True
        label = session.label + label_of(owner)
        request = Acquire(
            key,
            session.ids.take(),
            label if self.value is None else Claimant(label, self.value).as_owner(),
            to_micros(seconds),
            terms.weight,
            terms.permits,
            session.settings.max_waiters if timeout else 0,
        )
        reply = yield from ask(session, request, timeout, withdrawal)
        if reply.status != WAIT and session.clock.now() - reply.asked_at > seconds / 2:
            request, reply = yield from self._start_afresh(request, reply)
        if reply.status != WAIT:
            session.leases.grant(holder, key, request.id, reply, seconds, granted_token(reply))
            return True
        if self.raises_if_busy:
            raise self._busy(request, reply, owner)
        _log.debug("%r is busy", key)
        return False

    def _take_all(
        self, holder: Holder, keys: Sequence[str], missing: Sequence[str], owner: Owner
    ) -> Recipe[bool]:
        """One after another. Their leases then start together, under the highest token."""
        table = self.session.leases
        with RunningStatement() as is_running:
            table.keep_while(holder, is_running)
            for key in missing:
                if not (yield from self._take(holder, key, self._time_left(), owner)):
                    return False
            if len(keys) > 1:
                table.unite(holder, keys, self.terms)
                token = max(lease.token for lease in holder.leases)
                seconds = {
                    lease: lease.seconds if len(lease.holders) == 1 else _NO_LONGER
                    for lease in holder.leases
                    if len(lease.holders) == 1 or lease.token < token
                }
                yield from prolong(holder, seconds, token)
                check_held(holder)
                table.raise_token(holder, token)
        return True

    def _take_within(
        self, transactions: Sequence[Transaction], holder: Holder, keys: Sequence[str], owner: Owner
    ) -> Recipe[bool]:
        """What the transactions have already is shared, and the rest is asked for."""
        session = self.session

        def is_taken(key: str) -> bool:
            return any(_is_taken_within(one, holder, key) for one in transactions)

        def may_share(_: Holder, lease: Lease) -> bool:
            is_pinned = any(one.lease_on(session, lease.key) is lease for one in transactions)
            return is_pinned and not is_taken(lease.key)

        # The backend would never grant what a transaction keeps, so its tasks take turns here.
        while any(map(is_taken, keys)) and (left := self._time_left()):
            yield Backoff(min(left, _POLL_SECONDS))
        missing = [key for key in keys if not session.leases.reenter(holder, key, may_share)]
        with contextlib.ExitStack() as stack:
            for transaction in transactions:
                stack.enter_context(transaction.taking(session, missing))
            if not (yield from self._take_all(holder, keys, missing, owner)):
                return False
        for transaction in transactions:
            transaction.keep(holder)
        return True

    def _start_afresh(self, request: Acquire, grant: Reply) -> Recipe[tuple[Acquire, Reply]]:
        """Most of the lease went by before the grant reached us, so the body must not start."""
        session, seconds = self.session, self._seconds()
        try:
            for _ in range(_MOST_FRESH_STARTS):
                renewal: Reply = yield Renew(request.key, request.id, request.lease_us, 0)
                grant.asked_at = renewal.asked_at
                if renewal.status == NO:
                    left = self._time_left()
                    max_waiters = request.max_waiters if left else 0
                    request = replace(request, id=session.ids.take(), max_waiters=max_waiters)
                    grant = yield from ask(session, request, left, withdrawal)
                if grant.status == WAIT or session.clock.now() - grant.asked_at <= seconds / 2:
                    return request, grant
            raise Unavailable(
                f"{request.key!r}: {session.backend.name} answers too slowly for a lease of "
                f"{describe(seconds)}",
                request.key,
            )
        except BaseException as error:
            yield from clean_up(session, [withdrawal(request)], error)
            raise

    def _seconds(self) -> float:
        return self.terms.lease_seconds(self.session.settings.kinds[self.kind].lease)

    def _time_left(self) -> float:
        return max(0.0, self.started_at + self.timeout - self.session.clock.waited())

    def _busy(self, request: Acquire, reply: Reply, owner: Owner) -> Busy:
        key, table, timeout = request.key, self.session.leases, self.timeout
        result = request.result(reply)
        holder = (result.holder and without_number(result.holder.label)) or None
        message = f"was not granted within {describe(timeout)}" if timeout else "is busy"
        live = [lease for lease in table.leases(key) if not table.is_lost(lease)]
        if any(one.owner() is owner for lease in live for one in lease.holders):
            message += f": it is held by the caller's own {without_number(label_of(owner))}"
            if self.kind == "lock" and not self.terms.is_reentrant:
                message += " (reentrant=True lets it enter again)"
        elif holder:
            message += f": it is held by {holder}"
        if (ahead := result.waiters - (request.max_waiters > 0)) > 0:
            message += f", with {ahead} more waiting"
        _log.debug("%r %s", key, message)
        return Busy(f"{key!r} {message}", key, holder)


def _is_own_reentrant(holder: Holder, other: Holder) -> bool:
    is_own = other.terms.is_reentrant and other.owner() is holder.owner() and other.is_in_use()
    # A pool thread may be serving another request while that one's block is open.
    return bool(is_own) and (other.state is not IN_BLOCK or is_visible(other))


def _may_reenter(holder: Holder, lease: Lease) -> bool:
    if not any(_is_own_reentrant(holder, other) for other in lease.holders):
        return False
    if lease.weight < holder.weight:
        raise Deadlock(
            f"{lease.key!r} is held for reading by the caller, so a write lock would wait for "
            "ever; release it first",
            lease.key,
        )
    return True


def _is_taken_within(transaction: Transaction, holder: Holder, key: str) -> bool:
    """Whether other code in the transaction has the key, or is asking for it."""
    if transaction.is_taking(holder.session, key):
        return True
    if (lease := transaction.lease_on(holder.session, key)) is None:
        return False
    if lease.weight < holder.weight:
        raise Deadlock(
            f"{key!r} was read earlier in this transaction and stays held until it ends, so a "
            "write lock would wait for ever; take the write lock first",
            key,
        )
    if holder.terms.is_reentrant and _may_reenter(holder, lease):
        return False
    weights = [one.weight for one in lease.holders if one.state is not PINNED and one.counts()]
    return bool(weights) and EXCLUSIVE in (holder.weight, *weights)
