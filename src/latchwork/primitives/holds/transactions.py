"""Locks that last until the database transaction in which they were taken has ended.

Released any sooner, a lock would let the next holder read what the last has not yet committed. So
each open transaction puts an anchor on the lease: one more holder, as re-entry would add. The
caller's own hold ends as usual, and the lease ends with its last anchor.
"""

import contextlib
import weakref
from collections.abc import Callable, Sequence
from typing import Final

from latchwork.client.drivers import run_blocking, warn_caller
from latchwork.client.lease import Lease
from latchwork.client.owners import Mark, Owner, current_owner
from latchwork.client.session import Session
from latchwork.client.steps import Backoff, Recipe
from latchwork.errors import Deadlock, LockLostWarning
from latchwork.primitives.holds.hold import Hold
from latchwork.primitives.holds.taking import abandon, take_all, take_one
from latchwork.primitives.holds.terms import Terms
from latchwork.protocol.limits import EXCLUSIVE

_POLL_SECONDS: Final = 0.002


class _Anchor(Hold):
    """It was never granted to anyone, so `owned()`, `release()` and callbacks pass over it."""

    __slots__ = ()

    def let_go(self) -> None:
        self._on_lost = "ignore"
        if (recipe := self._leave(None)) is not None:
            run_blocking(self._granted_by, recipe)

    def is_attached(self) -> bool:
        return not self._is_released and self in self._leases[0].holders


class Transaction:
    """An integration makes one for each of its framework's, and calls `check` and `end`."""

    def __init__(self) -> None:
        self.is_open = True
        self._anchors: dict[tuple[Session, str], list[_Anchor]] = {}
        self._being_taken: set[tuple[Session, str]] = set()

    def check(self) -> None:
        """Before committing: report a lock that has been lost, as its `on_lost` says."""
        for anchor in self._attached():
            anchor._raise_if_lost()
            if anchor._on_lost == "warn" and anchor.lost:
                anchor._on_lost = "ignore"
                warn_caller(LockLostWarning(str(anchor._loss())))

    def end(self) -> None:
        """After the commit or the rollback, when a loss no longer matters."""
        anchors, self._anchors, self.is_open = self._attached(), {}, False
        with contextlib.ExitStack() as all_of_them:  # Even if one is interrupted.
            for anchor in anchors:
                all_of_them.callback(anchor.let_go)

    def keep(self, hold: Hold) -> None:
        session = hold._granted_by
        with session.keeper.lock:
            for lease in hold._leases if self.is_open else ():
                anchors = self._anchors.setdefault((session, lease.key), [])
                if not (anchors and anchors[-1] in lease.holders):
                    anchors.append(_Anchor(session, lease.weight, hold._on_lost))
                    anchors[-1]._in_block, anchors[-1]._leases = True, [lease]
                    lease.holders[anchors[-1]] = None
                if hold._on_lost == "raise":
                    anchors[-1]._on_lost = "raise"

    def _attached(self) -> list[_Anchor]:
        return [a for anchors in list(self._anchors.values()) for a in anchors if a.is_attached()]

    def _lease_on(self, session: Session, key: str) -> Lease | None:
        for anchor in self._anchors.get((session, key), ()):
            if anchor.is_attached() and not anchor.lost:
                return anchor._leases[0]
        return None


find_open: Callable[[], Sequence[Transaction]] | None = None
"""An integration sets this. Each lock then asks it for the transactions that its caller is in."""


class Taking:
    """One acquire. What the transactions have already is joined, and the rest is asked for."""

    def __init__(
        self,
        transactions: Sequence[Transaction],
        terms: Terms,
        session: Session,
        caller: Owner,
        generator: Mark | None,
    ) -> None:
        self._transactions = transactions
        self._terms = terms
        self._session = session
        self._caller = caller
        self._generator = generator

    def run(self, keys: Sequence[str], wait: float, must: bool) -> Recipe[Hold | None]:
        terms, session = self._terms, self._session
        # The backend would never grant what the transaction keeps, so its tasks take turns here.
        ends_at = session.clock.waited() + wait
        while any(map(self._is_in_use, keys)) and wait:
            yield Backoff(min(wait, _POLL_SECONDS))
            wait = max(0.0, ends_at - session.clock.waited())
        hold = Hold(session, terms.weight, terms.on_lost)
        claims: set[tuple[Session, str]] = set()
        try:
            missing = [key for key in keys if not self._join(hold, key)]
            claims = {(session, key) for key in missing if not self._is_in_use(key)}
            for transaction in self._transactions:
                transaction._being_taken |= claims
            how = wait, must, self._caller, self._generator
            taken = yield from (
                take_one(terms, session, keys[0], *how)
                if missing and len(keys) == 1
                else take_all(terms, session, missing, *how, hold)
            )
        except BaseException as error:
            yield from abandon(hold, error)
            raise
        finally:
            for transaction in self._transactions:
                transaction._being_taken -= claims
        if taken is not None:
            taken._leases.sort(key=lambda lease: keys.index(lease.key))
            for transaction in self._transactions:
                transaction.keep(taken)
        return taken

    def _owner(self) -> Owner:
        return self._generator or current_owner()

    def _kept(self, key: str) -> Lease | None:
        leases = (transaction._lease_on(self._session, key) for transaction in self._transactions)
        return next(filter(None, leases), None)

    def _is_in_use(self, key: str) -> bool:
        if any((self._session, key) in other._being_taken for other in self._transactions):
            return True
        lease, terms = self._kept(key), self._terms
        if lease is None:
            return False
        if lease.weight < terms.weight:
            raise Deadlock(
                f"{key!r} was read earlier in this transaction and stays held until it ends, so a "
                "write lock would wait for ever; take the write lock first",
                key,
            )
        if terms.is_reentrant and lease.is_reentrant and lease.owner() is self._owner():
            return False
        weights = [hold._weight for hold in list(lease.holders) if type(hold) is not _Anchor]
        return bool(weights) and EXCLUSIVE in (terms.weight, *weights)

    def _join(self, hold: Hold, key: str) -> bool:
        with self._session.keeper.lock:
            if self._is_in_use(key) or (lease := self._kept(key)) is None:
                return False
            if all(type(other) is _Anchor for other in lease.holders):
                lease.owner, lease.caller = weakref.ref(self._owner()), weakref.ref(self._caller)
                lease.is_reentrant = self._terms.is_reentrant
            lease.holders[hold] = None
            hold._leases.append(lease)
            return True
