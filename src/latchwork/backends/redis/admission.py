"""Which commands a client lets one server decide at the moment.

A barred command is not sent. `lua/barred.lua` goes in its place, so that answers stay in order, a
cluster still redirects it, and the other commands on its connection are not disturbed.
"""

from typing import Final

from latchwork.backends.redis.durability import DATA_COMMANDS, Durability
from latchwork.backends.sockets.link import NOT_YET
from latchwork.protocol.commands import Command
from latchwork.protocol.replies import WRONG_KIND, Reply, refusal

_NOTHING: Final[frozenset[type[Command]]] = frozenset()


class Admission:
    def __init__(self, durability: Durability) -> None:
        self._durability = durability

    def barred(self) -> frozenset[type[Command]]:
        return DATA_COMMANDS if self._durability.objection() else _NOTHING

    def explain(self, kind: type[Command]) -> Reply:
        """The reply to a command that was barred when it was sent."""
        if kind in DATA_COMMANDS and (objection := self._durability.objection()):
            return refusal(WRONG_KIND, objection)
        return refusal(NOT_YET, "it was not ready")
