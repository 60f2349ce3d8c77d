"""Logs losses and starts the program's callbacks, on a thread that nothing urgent waits for."""

import functools
import logging
import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import TypeAlias

from latchwork.client.leases.records import Holder, Lease, no_evidence
from latchwork.common.clock import Clock

LostCallback: TypeAlias = Callable[[Holder], object]

_log = logging.getLogger("latchwork")


class LossAnnouncer:
    def __init__(
        self, clock: Clock, callbacks_of: Callable[[Holder], Sequence[LostCallback]]
    ) -> None:
        self._clock = clock
        self._callbacks_of = callbacks_of
        self._losses: deque[tuple[Lease, list[Holder], str]] = deque()
        self._worker = clock.worker("latchwork-losses", self._announce_all)

    def announce(self, lease: Lease, holders: list[Holder], cause: str) -> None:
        self._losses.append((lease, holders, cause))
        self._worker.run_by(0)

    def call_back(self, holder: Holder, callback: LostCallback) -> None:
        self._clock.spawn("latchwork-callback", functools.partial(_call, callback, holder))

    def retire(self) -> None:
        self._worker.retire()

    def _announce_all(self) -> float:
        while self._losses:
            lease, holders, cause = self._losses.popleft()
            for holder in holders:
                callbacks = [*self._callbacks_of(holder), *holder.session.lost_callbacks]
                for callback in callbacks if holder.handle is not no_evidence else ():  # Or unseen.
                    self.call_back(holder, callback)
                if holder.on_end is not None:
                    holder.on_end("lost")
            token = f" (token {lease.token})" if lease.token else ""
            _log.warning("lost %r%s: %s", lease.key, token, cause)
        return math.inf


def _call(callback: LostCallback, holder: Holder) -> None:
    try:
        callback(holder)
    except Exception:
        _log.exception("a lost callback of %r failed", holder.key)
