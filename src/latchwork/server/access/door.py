"""What all of a listener's connections share, so that no few of them can use it up.

A connection is a stranger until it has said who it is. Strangers have a deadline and a bound of
their own, so they can never take the places of those who have been let in.
"""

import asyncio
import logging
from collections import Counter, deque
from collections.abc import Callable
from typing import Final, Generic, TypeVar

from latchwork.server.access.tokens import Tokens

GREETING_SECONDS: Final = 10
FAREWELL_SECONDS: Final = 1
MOST_STRANGERS: Final = 1024
MOST_CONNECTIONS: Final = 50_000

REASONS: Final = ("token", "tls", "protocol", "slow", "overload")

_LINES_PER_SPELL: Final = 20
_SPELL_SECONDS: Final = 60

_log = logging.getLogger("latchwork.server")

T = TypeVar("T")


class Crowd(Generic[T]):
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


class RationedLog:
    """For lines that a client can cause at will."""

    def __init__(self) -> None:
        self._lines = 0

    def write(self, level: int, message: str, *args: object, exc_info: bool = False) -> None:
        if not self._lines:
            asyncio.get_running_loop().call_later(_SPELL_SECONDS, self._end_spell)
        self._lines += 1
        if self._lines <= _LINES_PER_SPELL:
            _log.log(level, message, *args, exc_info=exc_info)

    def _end_spell(self) -> None:
        if (left_out := self._lines - _LINES_PER_SPELL) > 0:
            _log.warning("left out %d more such lines in %d seconds", left_out, _SPELL_SECONDS)
        self._lines = 0


class Door:
    def __init__(self) -> None:
        self.tokens: Tokens | None = None
        self.most_strangers = MOST_STRANGERS
        self.most_connections = MOST_CONNECTIONS
        self.strangers: Crowd[asyncio.Transport] = Crowd()
        """By host: the connections that have not been let in."""
        self.waiting_bytes = 0
        """What connections have sent, and has not been applied."""
        self.dropped = Counter(dict.fromkeys(REASONS, 0))
        self._log = RationedLog()
        self._turns: deque[Callable[[], None]] = deque()

    def receive(self, transport: asyncio.Transport) -> None:
        """When it is crowded, the host with most strangers loses its oldest."""
        address = transport.get_extra_info("peername")
        self.strangers.add(transport, address[0] if isinstance(address, tuple) else "")
        if len(self.strangers) > self.most_strangers:
            oldest = self.strangers.oldest_of_the_largest()
            self.strangers.discard(oldest)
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
