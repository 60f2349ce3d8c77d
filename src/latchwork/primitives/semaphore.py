"""Semaphores."""

from typing import Any, Self, Unpack

from msgspec.structs import replace

from latchwork.client.leases.records import Grant
from latchwork.client.operation import query
from latchwork.client.session import Session
from latchwork.client.steps import Recipe
from latchwork.common.checks import check_count, whole_number
from latchwork.common.durations import Duration, to_wait
from latchwork.errors import CostTooHigh
from latchwork.guards.granting import granting
from latchwork.primitives.holds.hold import Hold
from latchwork.primitives.holds.leased import LeasedGuard, LeaseOptions
from latchwork.protocol.limits import MAX_COUNT


class SemaphoreOptions(LeaseOptions, total=False):
    permits: int
    weight: int


class Semaphore(LeasedGuard):
    """Leased permits, in order of arrival. Each request is judged by the `permits` it states."""

    KIND = "semaphore"
    OPTIONS = SemaphoreOptions.__optional_keys__

    def _read_share(self, *, permits: Any = None, weight: int = 1, **_: Any) -> tuple[int, int]:
        permits = check_count(permits, "permits", 1, MAX_COUNT)
        if whole_number(weight, "weight") > permits:
            raise CostTooHigh(f"a weight of {weight} can never fit into {permits} permits")
        return check_count(weight, "weight", 1, MAX_COUNT), permits

    def with_options(self, **changes: Unpack[SemaphoreOptions]) -> Self:
        """A copy with these options changed."""
        return self._changed(changes)

    @granting
    def acquire(
        self, session: Session, wait: Duration | None = None, *, weight: int | None = None
    ) -> Recipe[Grant[Hold]]:
        """Raises `Busy` when the wait runs out."""
        return self._request(session, self._wait_seconds(session, wait), True, weight)  # type: ignore[return-value]

    @granting
    def try_acquire(
        self, session: Session, wait: Duration = 0, *, weight: int | None = None
    ) -> Recipe[Grant[Hold | None]]:
        """Gives None when too few permits are free."""
        return self._request(session, to_wait(wait), False, weight)

    @query
    def available(self, session: Session) -> Recipe[int]:
        """How many permits are free."""
        return max(0, self._terms.permits - (yield from self._weight_in_use(session)))

    def _request(
        self, session: Session, wait: float, raises_if_busy: bool, weight: int | None
    ) -> Recipe[Grant[Hold | None]]:
        acquisition = self._acquisition(session, wait, raises_if_busy)
        if weight is not None:
            weight, _ = self._read_share(permits=self._terms.permits, weight=weight)
            acquisition.terms = replace(self._terms, weight=weight)
        return acquisition.run(self._keys(session))
