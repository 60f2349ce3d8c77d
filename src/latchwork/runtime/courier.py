"""Sends what no caller is waiting for: renewals, and clean-ups that could not be done at once."""

import logging
import math
from collections import deque
from collections.abc import Callable, Iterable
from typing import Final, TypeVar

from latchwork.backends.base import Backend, LinkError
from latchwork.clock import Clock
from latchwork.errors import LatchworkError
from latchwork.protocol.commands import Command
from latchwork.protocol.limits import RECEIPT_US
from latchwork.protocol.replies import DONE, NO
from latchwork.runtime.lease import Lease

_FIRST_RETRY_SECONDS: Final = 0.005
_LAST_RETRY_SECONDS: Final = 0.5
_SHORTEST_TIMEOUT_SECONDS: Final = 0.1
# Renewals share the batch, and must not wait behind a backlog.
_MOST_ERRANDS_PER_BATCH: Final = 500

_log = logging.getLogger("latchwork")

T = TypeVar("T")


class Courier:
    def __init__(
        self,
        backend: Backend,
        clock: Clock,
        attempt_timeout: float,
        on_renewal: Callable[[Lease, float, float, bool], None],
    ) -> None:
        self._backend = backend
        self._now = clock.now
        self._attempt_timeout = attempt_timeout
        self._on_renewal = on_renewal
        self._leases: deque[Lease] = deque()
        self._errands: deque[tuple[Command, float]] = deque()
        self._carrying: list[tuple[Command, float]] = []
        self._retry_seconds = 0.0
        self.worker = clock.worker("latchwork-courier", self._deliver)

    def renew(self, leases: Iterable[Lease]) -> None:
        self._leases += leases
        self.worker.run_by(0)

    def send_later(self, command: Command, until: float = 0) -> None:
        """Keep trying for as long as receipts last, or `until` then if that is later."""
        self._errands.append((command, max(until, self._now() + RECEIPT_US / 1e6)))
        self.worker.run_by(self._now() + self._retry_seconds)

    def undelivered(self) -> list[Command]:
        return [command for command, _ in [*self._carrying, *self._errands.copy()]]

    def _deliver(self) -> float:
        now = self._now()
        leases = [
            lease
            for lease in dict.fromkeys(_take(self._leases, len(self._leases)))
            if lease.is_kept and lease.renews and now < min(lease.deadline, lease.last_end)
            if lease.cause_of_loss is None
        ]
        while self._errands and self._errands[0][1] <= now:
            self._errands.popleft()
        errands = self._carrying = _take(self._errands, _MOST_ERRANDS_PER_BATCH)
        errands = [errand for errand in errands if errand[1] > now]
        lengths = [min(lease.seconds, lease.last_end - now) for lease in leases]
        commands = [lease.renewal(seconds) for lease, seconds in zip(leases, lengths, strict=True)]
        commands += (command for command, _ in errands)
        # Half of what is left, so that a connection gone silent leaves time to try another.
        patience = min((lease.deadline - now for lease in leases), default=math.inf) / 2
        timeout = min(self._attempt_timeout, max(patience, _SHORTEST_TIMEOUT_SECONDS))
        try:
            replies = self._backend.call_urgently(commands, timeout) if commands else []
        except (LinkError, LatchworkError) as error:
            _log.debug("cannot reach %s to renew or release: %s", self._backend.name, error)
            self._leases += leases
            self._errands.extendleft(reversed(errands))
            return self._retry(patience)
        finally:
            self._carrying = []
        is_refused = False
        for lease, seconds, reply in zip(leases, lengths, replies, strict=False):
            if reply.status in (DONE, NO):
                self._on_renewal(lease, now, seconds, reply.status == DONE)
            else:
                self._leases.append(lease)
                is_refused = True
        if is_refused:
            return self._retry(patience)
        self._retry_seconds = 0.0
        return now if self._errands else math.inf

    def _retry(self, patience: float) -> float:
        longest = min(_LAST_RETRY_SECONDS, patience / 2)
        self._retry_seconds = max(_FIRST_RETRY_SECONDS, min(2 * self._retry_seconds, longest))
        return self._now() + self._retry_seconds


def _take(waiting: deque[T], most: int) -> list[T]:
    return [waiting.popleft() for _ in range(min(most, len(waiting)))]
