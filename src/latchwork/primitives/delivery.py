"""An item that has been claimed from a queue."""

from typing import Generic, TypeVar

from latchwork.durations import Duration, to_micros, to_seconds
from latchwork.primitives.holding.kept import Kept
from latchwork.protocol.commands import Acknowledge, Command, GiveBack, RenewClaim
from latchwork.runtime.lease import Lease
from latchwork.runtime.operation import operation
from latchwork.runtime.session import Session
from latchwork.runtime.steps import Recipe

T_co = TypeVar("T_co", covariant=True)


class ClaimLease(Lease):
    is_done: bool = False
    max_attempts: int = 0
    retry_delay_us: int = 0

    def renewal(self, seconds: float, token: int = 0) -> Command:
        return RenewClaim(self.key, self.id, to_micros(seconds))

    def ending(self) -> Command:
        if self.is_done:
            return Acknowledge(self.key, self.id)
        return GiveBack(self.key, self.id, 1, self.max_attempts, self.retry_delay_us)


class Delivery(Kept, Generic[T_co]):
    """As a context manager it is acknowledged if the block succeeds, and put back if not."""

    def __init__(self, session: Session, lease: ClaimLease, value: T_co) -> None:
        super().__init__(session, lease)
        self.value = value
        self.attempts = lease.token
        """How often the item has been claimed, this time included."""
        self._lease = lease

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
        self._lease.is_done = False
        return self._end(session)

    def __repr__(self) -> str:
        return f"<Delivery from {self.key!r}, attempt {self.attempts}>"

    def _leave(self, error: BaseException | None) -> Recipe[None] | None:
        # After a loss, we may ourselves have cancelled the body half way.
        self._lease.is_done = error is None and not self.lost
        return self._hold._leave(error)
