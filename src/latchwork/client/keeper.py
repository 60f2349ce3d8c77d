"""Knows a client's leases, has them renewed, and sounds the alarm when one is lost.

The work is split so that nothing slow stands before the alarm. This worker only reads the clock.
The courier does the I/O, and a third worker logs losses and starts users' callbacks.
"""

import heapq
import itertools
import logging
import math
import threading
from collections import deque
from collections.abc import Callable
from typing import Final

from latchwork.backends.base import Backend
from latchwork.client.courier import Courier
from latchwork.client.lease import GONE, Holder, Lease, trusted_until
from latchwork.client.spot_checks import SPOT_CHECK_SECONDS
from latchwork.common.clock import Clock

_MOST_LOST_REMEMBERED: Final = 1024
_BATCHES_PER_LEASE: Final = 24
_UNWATCHED_SECONDS: Final = 0.5

_log = logging.getLogger("latchwork")


class Keeper:
    def __init__(
        self, backend: Backend, clock: Clock, attempt_timeout: float, watch: Callable[[], None]
    ) -> None:
        """`watch` is called once leases are held for a while, and has `check_all` called after
        each reconnect from then on."""
        self.lock = threading.RLock()
        """Guards the leases and their holders. Re-entrant, for finalizers and signal handlers."""
        self.courier = Courier(backend, clock, attempt_timeout, self.take_renewal, self.leases)
        self._now = clock.now
        # Most leases are released before anybody looks, and reach neither index nor heap.
        self._fresh: dict[Lease, bool] = {}
        self._by_key: dict[str, dict[Lease, None]] = {}
        self._unscheduled: set[Lease] = set()
        self._schedule: list[tuple[float, int, Lease]] = []
        self._scheduled: dict[Lease, int] = {}  # The one entry of each that is not out of date.
        self._entry_numbers = itertools.count()
        self._lost: deque[Lease] = deque()  # Kept a while, so that `release()` can say so.
        self._news: deque[tuple[Lease, list[Holder]]] = deque()
        self._watch = watch
        self._watch_at: float | None = None  # Infinite once there is no more need.
        self._alarm = clock.worker("latchwork-keeper", self._check_leases)
        self._herald = clock.worker("latchwork-losses", self._announce_losses)

    def add(self, lease: Lease, holder: Holder) -> None:
        lease.holders[holder] = None
        self._fresh[lease] = True  # One step, which needs no lock.
        if self._watch_at is None:
            watch_at = self._watch_at = self._now() + _UNWATCHED_SECONDS
            self._alarm.run_by(watch_at)
        self._alarm.run_by(lease.due)

    def check_all(self) -> None:
        """The backend may have lost leases. Ask now, and not at their next renewal."""
        self.courier.check(self.leases())

    def forget(self, lease: Lease) -> None:
        """The caller has the lock."""
        lease.is_kept = False
        if not self._fresh.pop(lease, False):
            self._unindex(lease)

    def leases(self, key: str | None = None) -> list[Lease]:
        """Oldest first, with those that were lost lately and have not been released."""
        with self.lock:
            self._index_fresh()
            if key is not None:
                return list(self._by_key.get(key, ()))
            return [lease for same_key in list(self._by_key.values()) for lease in list(same_key)]

    def is_lost(self, lease: Lease) -> bool:
        """It reads the clock itself: the worker may be late, as after a pause."""
        if lease.cause_of_loss is None and lease.is_kept and self._now() >= lease.deadline:
            self.lose(lease, self._why_overdue(lease))
        return lease.cause_of_loss is not None

    def _prolong(self, lease: Lease, asked_at: float, seconds: float) -> None:
        """The backend has promised `seconds` more. That comes too late for a lease that is lost."""
        with self.lock:
            if not lease.is_kept or self.is_lost(lease):
                return
            lease.deadline = max(lease.deadline, trusted_until(asked_at, seconds))
            # By the promise, if that is shorter: many short ones must not put renewal off.
            rest = min(seconds, lease.seconds) / 4
            lease.due = max(lease.deadline - lease.seconds * 2 / 3, asked_at + rest)
            if seconds >= lease.last_end - asked_at:
                lease.renews = False
            if not lease.renews or lease.due > lease.deadline:
                lease.due = lease.deadline
            if lease not in self._fresh:  # Which `forget` takes to be nowhere else.
                self._unscheduled.add(lease)
        self._alarm.run_by(lease.due)

    def lose(
        self, lease: Lease, cause: str, *, also: Holder | None = None, announce: bool = True
    ) -> None:
        """`also` is a holder that has let go of the lease, and then found that it was gone."""
        with self.lock:
            if lease.cause_of_loss is not None:
                return
            lease.cause_of_loss = cause
            self._scheduled.pop(lease, None)
            holders = [h for h in [*lease.holders, also] if h is not None and h._interrupt(cause)]
            if lease.is_kept:
                self._lost.append(lease)
                if len(self._lost) > _MOST_LOST_REMEMBERED:
                    self.forget(self._lost.popleft())
        if announce:
            self._news.append((lease, holders))
            self._herald.run_by(0)

    def retire(self) -> None:
        self._watch_at = math.inf
        for worker in (self._alarm, self._herald, self.courier):
            worker.retire()

    def take_renewal(self, lease: Lease, asked_at: float, seconds: float, is_held: bool) -> None:
        with self.lock:
            if is_held:
                self._prolong(lease, asked_at, seconds)
            elif lease.is_kept:
                self.lose(lease, GONE)

    def _index_fresh(self) -> None:
        for lease in list(self._fresh):
            self._by_key.setdefault(lease.key, {})[lease] = None
            self._unscheduled.add(lease)
            self._fresh.pop(lease, None)
            if not lease.is_kept:  # A finalizer or a signal handler has released it meanwhile.
                self._unindex(lease)

    def _unindex(self, lease: Lease) -> None:
        self._unscheduled.discard(lease)
        self._scheduled.pop(lease, None)
        same_key = self._by_key.get(lease.key, {})
        same_key.pop(lease, None)
        if not same_key:
            self._by_key.pop(lease.key, None)

    def _why_overdue(self, lease: Lease) -> str:
        if lease.renews:
            return "it could not be renewed in time"
        if not lease.holders:
            return "its owner ended without releasing it"
        is_at_most = lease.last_end - lease.deadline < lease.seconds / 4  # Less the margin.
        return "it reached max_hold" if is_at_most else "its lease ran out"

    def _check_leases(self) -> float:
        to_renew = []
        with self.lock:
            self._index_fresh()
            while self._unscheduled:
                self._plan(self._unscheduled.pop())
            schedule, now = self._schedule, self._now()
            while schedule:
                due, number, lease = schedule[0]
                is_current = self._scheduled.get(lease) == number
                if is_current and due > now:
                    break
                heapq.heappop(schedule)
                if is_current and not self.is_lost(lease):
                    if lease.renews and lease.is_abandoned():
                        lease.renews = False
                    if lease.renews:
                        to_renew.append(lease)
                    lease.due = lease.deadline
                    self._plan(lease)
            if len(schedule) > 4 * len(self._scheduled) + 64:
                schedule[:] = sorted(e for e in schedule if self._scheduled.get(e[2]) == e[1])
            next_due = schedule[0][0] if schedule else math.inf
        if to_renew:
            self.courier.renew(to_renew)
        if self._watch_at is not None and self._watch_at <= now:
            self._watch_at = None
            if self._scheduled or self._fresh:
                spot_checks = self.courier.spot_checks
                self._watch_at = now + SPOT_CHECK_SECONDS if spot_checks else math.inf
                self._watch()
                if spot_checks:
                    spot_checks.check_some()
        return min(next_due, self._watch_at or math.inf)

    def _plan(self, lease: Lease) -> None:
        if lease.is_kept and lease.cause_of_loss is None:
            due = lease.due
            if due < lease.deadline:  # Leases of one length are renewed together.
                due -= due % (lease.seconds / _BATCHES_PER_LEASE)
            number = self._scheduled[lease] = next(self._entry_numbers)
            heapq.heappush(self._schedule, (due, number, lease))

    def _announce_losses(self) -> float:
        while self._news:
            lease, holders = self._news.popleft()
            for holder in holders:
                holder._announce_loss()
            _log.warning("lost %r (token %d): %s", lease.key, lease.token, lease.cause_of_loss)
        return math.inf
