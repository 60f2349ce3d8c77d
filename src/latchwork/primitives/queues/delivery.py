"""An item that has been claimed from a queue."""

import asyncio
import contextlib
import sys
from typing import Generic, TypeVar

from latchwork.client.lease import Lease
from latchwork.client.operation import operation
from latchwork.client.owners import has_ended
from latchwork.client.session import Session
from latchwork.client.steps import Recipe
from latchwork.common.durations import Duration, to_micros, to_seconds
from latchwork.errors import LockLost
from latchwork.guards.block import CLOSED
from latchwork.primitives.holds.kept import Kept
from latchwork.protocol.commands import Acknowledge, Command, GiveBack, RenewClaim

T_co = TypeVar("T_co", covariant=True)


def is_failure(error: BaseException | None) -> bool:
    """Whether the job is to blame, as it is not for a cancellation or a shutdown."""
    stops = asyncio.CancelledError | KeyboardInterrupt | SystemExit | GeneratorExit
    if isinstance(error, BaseExceptionGroup):
        return any(map(is_failure, error.exceptions))
    return not (error is None or isinstance(error, stops) or type(error).__name__ == "GreenletExit")


class ClaimLease(Lease):
    is_done: bool = False
    has_failed: bool | None = None
    """None until it is settled."""
    is_read: bool = False
    """Work on an item whose value nobody has read cannot have failed."""
    max_attempts: int = 0
    retry_delay_us: int = 0

    def renewal(self, seconds: float, token: int = 0) -> Command:
        return RenewClaim(self.key, self.id, to_micros(seconds))

    def ending(self) -> Command:
        if self.is_done:
            return Acknowledge(self.key, self.id)
        has_failed = self._has_crashed() if self.has_failed is None else self.has_failed
        return GiveBack(self.key, self.id, int(has_failed), self.max_attempts, self.retry_delay_us)

    def _has_crashed(self) -> bool:
        """Whether it was lost, or the client is closing because the work on it has raised."""
        if self.cause_of_loss is not None:
            return True
        error = sys.exception() or getattr(sys, "last_value", None)
        return self.is_read and (is_failure(error) if error else has_ended(self.caller))


class Delivery(Kept, Generic[T_co]):
    """As a context manager it is acknowledged if the block succeeds, and put back if not."""

    def __init__(self, session: Session, lease: ClaimLease, value: T_co) -> None:
        super().__init__(session, lease)
        self.attempts = lease.token
        """The number of this attempt, counted from 1."""
        self._value = value
        self._lease = lease

    @property
    def value(self) -> T_co:
        self._lease.is_read = True
        return self._value

    @operation
    def ack(self, session: Session) -> Recipe[None]:
        """Remove the item for good. Raises `LockLost` if it may have gone to another."""
        self._lease.is_done = True
        return self._end(session)

    @operation
    def nack(self, session: Session, delay: Duration | None = None) -> Recipe[None]:
        """Put the item back, as a failed attempt. `delay` replaces the queue's `retry_delay`."""
        if delay is not None:
            self._lease.retry_delay_us = to_micros(to_seconds(delay, "delay"))
        self._lease.is_done, self._lease.has_failed = False, True
        return self._end(session)

    def __repr__(self) -> str:
        return f"<Delivery from {self.key!r}, attempt {self.attempts}>"

    def _is_unattended(self) -> bool:
        """Whether nothing has settled it, and no block is going to."""
        return not (self._hold._is_released or self._hold._in_block)

    def _put_back(self, may_have_failed: bool) -> Recipe[None]:
        """For the loop that gave it out."""
        self._lease.has_failed = may_have_failed and self._lease.is_read
        with contextlib.suppress(LockLost):  # That has been logged, and the item comes back.
            yield from self._hold._leave(None) or ()

    def _leave(self, error: BaseException | None) -> Recipe[None] | None:
        lease = self._lease
        # After a loss, we may ourselves have cancelled the body half way.
        lease.is_done = error is None and not self.lost
        # A generator is closed alike by a `break` and by an exception.
        lease.has_failed = lease.is_read if error is CLOSED else self.lost or is_failure(error)
        return self._hold._leave(error)
