"""Which commands a client lets one server decide at the moment.

A barred command is not sent. `lua/barred.lua` goes in its place, so that answers stay in order, a
cluster still redirects it, and the other commands on its connection are not disturbed.
"""

from collections.abc import Iterator
from typing import Final, TypeAlias

from latchwork.backends.redis.clearance import Clearance
from latchwork.backends.redis.durability import DATA_COMMANDS, Durability
from latchwork.backends.redis.grace import GRANTS, RedisGrace
from latchwork.backends.redis.replicas import UNCONFIRMED
from latchwork.backends.transport.link import NOT_YET
from latchwork.protocol import commands
from latchwork.protocol.commands import TAGS, Command
from latchwork.protocol.replies import WRONG_KIND, Reply, refusal

Kinds: TypeAlias = frozenset[type[Command]]

_CONFIRMED: Final = frozenset(TAGS) - UNCONFIRMED
# A straggler may take minutes to catch up, which would cost every hold. If it is promoted instead,
# the holders are told within its grace.
_CONFIRMED_BUT_RENEWALS: Final = _CONFIRMED - {
    commands.Renew,
    commands.RenewArrival,
    commands.RenewClaim,
    commands.RenewParty,
}


class Admission:
    def __init__(
        self, durability: Durability, grace: RedisGrace, clearance: Clearance | None
    ) -> None:
        self._durability = durability
        self._grace = grace
        self._clearance = clearance

    def barred(self) -> Kinds:
        return frozenset().union(*(kinds for kinds, _ in self._bars()))

    def explain(self, kind: type[Command]) -> Reply:
        """The reply to a command that was barred when it was sent."""
        replies = (reply for kinds, reply in self._bars() if kind in kinds)
        return next(replies, refusal(NOT_YET, "it was not ready"))

    def _bars(self) -> Iterator[tuple[Kinds, Reply]]:
        if self._grace.is_running:
            cause = "it has just started or been promoted, and former holders may not know yet"
            yield GRANTS, refusal(NOT_YET, cause)
        if objection := self._durability.objection():
            # After a start, its replica may be about to connect.
            status = NOT_YET if self._grace.is_running else WRONG_KIND
            yield DATA_COMMANDS, refusal(status, objection)
        if self._clearance:
            is_primary, straggler = self._clearance.verdict()
            if straggler:
                cause = f"its replica at {straggler} gets no writes, and could be promoted"
                yield _CONFIRMED_BUT_RENEWALS, refusal(NOT_YET, cause)
            if not is_primary:
                yield _CONFIRMED, refusal(NOT_YET, "it lacks a replica, and may be being replaced")
