"""How many replicas must have a write before it is acknowledged.

Any replica may be the one that is promoted, so all that keep up must confirm. The number rises at
once. It falls only after a pause, and only if those who decide on failovers vouch for the primary:
a replica that has left may be the new primary. It stays above 0 for as long as the primary lists a
replica, since a silent one is just what a primary that is cut off would see.

A replica can also come and be promoted between two looks, and leave the number as it was. So the
primary's count of all that have ever joined is watched too.
"""

import logging
import math
import threading
import time
from collections.abc import Callable
from typing import Final, NamedTuple, Self

from latchwork.backends.base import LinkError
from latchwork.backends.redis.connections import read_replicas

PAUSE_SECONDS: Final = 1.5
"""Replicas report to their primary, and sentinels ping it, once a second."""

_SILENT_SECONDS: Final = 3

_log = logging.getLogger("latchwork")


class Replica(NamedTuple):
    offset: float
    silent_seconds: int


class Census(NamedTuple):
    """A primary's position in its stream of writes, and the replicas that it lists."""

    offset: int
    replicas: list[Replica]
    joins: int = 0

    @classmethod
    def of_info(cls, info: dict[str, str]) -> Self:
        listed = read_replicas(info)
        replicas = [
            Replica(int(found.get("offset", 0)), int(found.get("lag", 0)))
            for found in listed
            if found.get("state") == "online"
        ]
        syncs = int(info.get("sync_full", 0)) + int(info.get("sync_partial_ok", 0))
        joins = syncs - (len(listed) - len(replicas))  # Less those that are not done yet.
        return cls(int(info.get("master_repl_offset", 0)), replicas, joins)

    @classmethod
    def of_count(cls, count: int) -> Self:
        return cls(0, [Replica(math.inf, 0)] * count)

    def count(self, mark: int) -> int:
        """Those that have not reached `mark` have fallen behind."""
        if mark > self.offset:  # The stream has started anew.
            mark = 0
        keeping_up = sum(at >= mark and silent < _SILENT_SECONDS for at, silent in self.replicas)
        # One that is still loading its first copy shows signs of life, and confirms nothing.
        loading = sum(at == 0 < mark and silent <= 1 for at, silent in self.replicas)
        return max(keeping_up, min(1, len(self.replicas) - loading))


class Replicas:
    """Shared by all connections to one primary."""

    def __init__(self, name: str, vouch: Callable[[float], bool], expected: int) -> None:
        """`vouch(timeout)` says if it is still the primary. `expected` is what others know of."""
        self.needed: int | None = None
        self._name = name
        self._vouch = vouch
        self._expected = expected
        self._mark = self._joins = 0
        self._has_fallen_short = False
        self._doubt: tuple[float, int] | None = None  # Since when, and the offset then.
        self._lock = threading.Lock()

    @property
    def is_settled(self) -> bool:
        return self.needed is not None and not self._has_fallen_short and self._doubt is None

    def note(self, is_confirmed: bool) -> None:
        self._has_fallen_short = not is_confirmed
        if is_confirmed:
            self._doubt = None

    def have_outgrown(self, needed: int, census: Census) -> bool:
        return census.count(self._mark) > needed

    def settle(self, census: Census, timeout: float) -> int:
        """Gives the number for a new connection."""
        if self.needed is not None and census.joins != self._joins:
            is_explained = census.joins - self._joins == census.count(self._mark) - self.needed
            if not is_explained and not self._vouch(timeout):
                raise _in_question()
        self._joins = census.joins
        with self._lock:
            now, count = time.monotonic(), census.count(self._mark)
            needed, doubt = self.needed, self._doubt
            if needed is not None and (doubt is None or now < doubt[0] + PAUSE_SECONDS):
                if doubt is None and (self._has_fallen_short or count < needed):
                    self._doubt = now, census.offset
                self.needed = max(needed, count)
                return self.needed
        mark = doubt[1] if doubt else 0
        count = census.count(mark)
        if count < (self._expected if needed is None else needed) and not self._vouch(timeout):
            if needed is None:
                raise _in_question()
            return needed
        with self._lock:
            if self.needed is not None and count < self.needed:
                outcome = "the others confirm" if count else "nothing confirms"
                _log.warning("%s has lost a replica, and %s writes now", self._name, outcome)
            self.needed, self._mark = count, mark
            self._doubt, self._has_fallen_short = None, False
        return count


def _in_question() -> LinkError:
    return LinkError("it lacks a replica, and may be being replaced", sent=False)
