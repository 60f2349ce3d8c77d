"""What all of a listener's connections share, so that no few of them can use it up.

A connection is unauthenticated until it has said who it is. Such connections have a deadline and a
bound of their own, so they can never take the places of those that have been let in.
"""

import asyncio
import contextlib
import logging
import resource
from collections import Counter, deque
from collections.abc import Callable
from typing import Final, Generic, TypeVar

from latchwork.server.access.tokens import Tokens
from latchwork.server.rationed_log import RationedLog

GREETING_SECONDS: Final = 10
FAREWELL_SECONDS: Final = 1
MOST_UNAUTHENTICATED: Final = 1024
MOST_CONNECTIONS: Final = 50_000

REASONS: Final = ("token", "tls", "protocol", "slow", "overload")

_SPARE_FILES: Final = 64

_log = logging.getLogger("latchwork.server")

T = TypeVar("T")


class GroupedSet(Generic[T]):
    """Members in groups, each group in order of arrival."""

    def __init__(self) -> None:
        self._groups: dict[object, dict[T, None]] = {}
        self.group_of: dict[T, object] = {}

    def __len__(self) -> int:
        return len(self.group_of)

    def add(self, member: T, group: object) -> None:
        self.group_of[member] = group
        self._groups.setdefault(group, {})[member] = None

    def discard(self, member: T) -> None:
        if member in self.group_of:
            group = self.group_of.pop(member)
            del self._groups[group][member]
            if not self._groups[group]:
                del self._groups[group]

    def size_of(self, group: object) -> int:
        return len(self._groups.get(group, ()))

    def oldest_of(self, group: object) -> T:
        return next(iter(self._groups[group]))

    def send_to_the_back(self, member: T) -> None:
        group = self._groups[self.group_of[member]]
        group[member] = group.pop(member)

    def oldest_of_the_largest(self) -> T:
        return next(iter(max(self._groups.values(), key=len)))


class ConnectionLimits:
    def __init__(self, most_unauthenticated: int = MOST_UNAUTHENTICATED) -> None:
        self.tokens: Tokens | None = None
        self.most_unauthenticated = most_unauthenticated
        self.most_connections = MOST_CONNECTIONS
        self.unauthenticated: GroupedSet[asyncio.Transport] = GroupedSet()
        """By host: the connections that have not been let in."""
        self.waiting_bytes = 0
        """What connections have sent, and has not been applied."""
        self.dropped = Counter(dict.fromkeys(REASONS, 0))
        self._log = RationedLog()
        self._turns: deque[Callable[[], None]] = deque()

    def fit_to_open_files(self, max_connections: int | None = None, for_probes: int = 0) -> None:
        """Connections must never take the descriptors that the journal and the probes need."""
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        others = for_probes + _SPARE_FILES
        wanted = (max_connections or MOST_CONNECTIONS) + MOST_UNAUTHENTICATED + others
        for attempt in (wanted, hard, 10_240):  # The last is all that macOS may give.
            if 0 <= soft < attempt <= wanted:
                with contextlib.suppress(ValueError, OSError):
                    resource.setrlimit(resource.RLIMIT_NOFILE, (attempt, hard))
                    soft = attempt
        room = max(8, (wanted if soft < 0 else min(soft, wanted)) - others)
        self.most_unauthenticated = min(MOST_UNAUTHENTICATED, room // 4)
        self.most_connections = min(
            max_connections or MOST_CONNECTIONS, room - self.most_unauthenticated
        )
        if max_connections and self.most_connections < max_connections:
            _log.warning("`ulimit -n` leaves room for only %d connections", self.most_connections)

    def receive(self, transport: asyncio.Transport) -> None:
        """When it is crowded, the host with most unauthenticated connections loses its oldest."""
        address = transport.get_extra_info("peername")
        self.unauthenticated.add(transport, address[0] if isinstance(address, tuple) else "")
        if len(self.unauthenticated) > self.most_unauthenticated:
            oldest = self.unauthenticated.oldest_of_the_largest()
            self.unauthenticated.discard(oldest)
            self.note_drop(oldest, "overload", "too many connections have yet to say who they are")
            oldest.abort()

    def note_drop(self, transport: asyncio.Transport, reason: str, message: str) -> None:
        self.dropped[reason] += 1
        address = transport.get_extra_info("peername") or "a local client"
        self._log.write(logging.WARNING, "dropped %s: %s", address, message)

    def take_turn(self, work: Callable[[], None]) -> None:
        """Handshakes are costly, so one runs in each turn of the loop, and calls go between."""
        if not self._turns:
            asyncio.get_running_loop().call_soon(self._run_turn)
        self._turns.append(work)

    def _run_turn(self) -> None:
        work = self._turns.popleft()
        if self._turns:
            asyncio.get_running_loop().call_soon(self._run_turn)
        work()
