"""Whether a primary may acknowledge writes that some of its replicas do not get.

That is up to its overseers: the sentinels, or the other nodes of a cluster. They must still take it
for the primary, and be unable to promote a replica that lacks the writes. Either can change at any
time, so while nothing confirms writes the overseers are asked again and again.
"""

import math
import threading
import time
from collections.abc import Callable, Sequence
from typing import Final, NamedTuple, TypeAlias

from latchwork.backends.redis.connections import run_aside

_ASK_AGAIN_SECONDS: Final = 0.5
_VALID_SECONDS: Final = 1.25  # An overseer that is silent delays the next answer by half a second.


class Verdict(NamedTuple):
    is_primary: bool
    straggler: str = ""
    """The address of a replica that gets no writes, and could be promoted."""


Overseers: TypeAlias = Callable[[Sequence[str], float], Verdict]
"""Takes the addresses of the replicas that confirm, empty where not known, and a timeout."""


class Clearance:
    def __init__(self, overseers: Overseers, timeout: float) -> None:
        self._overseers = overseers
        self._timeout = timeout
        self._confirming: Sequence[str] = ()
        self._is_short = False
        self._latest = -math.inf, Verdict(is_primary=False)
        self._asking = threading.Lock()

    def vouch(self, confirming: Sequence[str], timeout: float) -> bool:
        verdict = self._overseers(confirming, timeout)
        self._latest = time.monotonic(), verdict
        return verdict.is_primary

    def note(self, confirming: Sequence[str], is_short: bool) -> None:
        """`is_short` says that the primary has other replicas, or has had."""
        self._confirming, self._is_short = confirming, is_short

    def verdict(self) -> Verdict:
        """It never blocks. While an answer is awaited, nobody vouches for the primary."""
        given_at, verdict = self._latest
        if not self._is_short or (self._confirming and not verdict.straggler):
            return Verdict(is_primary=True)
        age = time.monotonic() - given_at
        if age > _ASK_AGAIN_SECONDS and self._asking.acquire(blocking=False):
            run_aside("latchwork-replicas", self._ask_again)
        return verdict if age < _VALID_SECONDS else verdict._replace(is_primary=False)

    def _ask_again(self) -> None:
        try:
            self.vouch(self._confirming, self._timeout)
        finally:
            self._asking.release()
