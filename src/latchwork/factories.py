"""The factories, which are methods of a `Client` and also functions of the package."""

from collections.abc import Callable
from typing import Unpack

from latchwork.primitives.guard import GuardOptions
from latchwork.primitives.hold import Hold
from latchwork.primitives.leased import LeaseOptions, release_ticket
from latchwork.primitives.lock import Lock, LockOptions, ReadWriteLock
from latchwork.primitives.rate_limit import RateLimit, ShapeOptions
from latchwork.primitives.rates import Counts, Rates
from latchwork.primitives.semaphore import Semaphore
from latchwork.primitives.templates import Name
from latchwork.primitives.tickets import read_ticket
from latchwork.runtime.operation import operation
from latchwork.runtime.owners import current_owner
from latchwork.runtime.session import Session
from latchwork.runtime.steps import Recipe


class Factories:
    def _session(self) -> Session:
        raise NotImplementedError

    def lock(self, name: Name | None = None, *more: Name, **options: Unpack[LockOptions]) -> Lock:
        """A fair, leased lock. Several names are taken all or none."""
        return Lock(self._session, _names(name, more, options), options)

    def rwlock(
        self, name: Name | None = None, *more: Name, **options: Unpack[LockOptions]
    ) -> ReadWriteLock:
        """A `.read` lock that many may hold, and a `.write` lock that excludes all."""
        return ReadWriteLock(self._session, _names(name, more, options), options)

    def semaphore(
        self,
        name: Name | None = None,
        permits: int | None = None,
        weight: int = 1,
        **options: Unpack[LeaseOptions],
    ) -> Semaphore:
        """Up to `permits` at once, of which each hold takes `weight`."""
        given = {"permits": permits, "weight": weight, **options}
        return Semaphore(self._session, _names(name, (), options), given)

    def rate_limit(
        self,
        name: Name | None = None,
        limit: Rates = "10/second",
        cost: Counts | Callable[..., Counts] = 1,
        **options: Unpack[ShapeOptions],
    ) -> RateLimit:
        """Up to `limit`, such as "10/second; 1000/day", of which each call takes `cost`."""
        given = {"limit": limit, "cost": cost, **options}
        return RateLimit(self._session, _names(name, (), options), given)

    @operation
    def resume(
        self, session: Session, ticket: str, **options: Unpack[LeaseOptions]
    ) -> Recipe[Hold]:
        """Take over the hold that `detach()` gave this ticket for. A ticket works once."""
        keys, detached_id = read_ticket(ticket)
        guard = Lock(self._session, keys, options)
        return guard._resume(session, keys, detached_id, current_owner())

    @operation
    def release(self, session: Session, ticket: str) -> Recipe[None]:
        """End the hold that `detach()` gave this ticket for."""
        return release_ticket(session, *read_ticket(ticket))


def _names(name: Name | None, more: tuple[Name, ...], options: GuardOptions) -> tuple[Name, ...]:
    if name is not None:
        return (name, *more)
    if more or options.get("scene") is None:
        raise TypeError("a guard needs a name, or else a scene")
    return ()
