"""What each lane's latest request did, so that a resend is not applied again.

Its twin is `dedup.lua`. `protocol/ids.py` explains lanes.
"""

from typing import Final

from latchwork.engine.tables import LeasedRow, OrderedTable
from latchwork.engine.world import Refused, World
from latchwork.protocol.ids import REQUEST_SLOT_LENGTH
from latchwork.protocol.limits import DEDUP_US
from latchwork.protocol.replies import STALE

RECEIPTS: Final = "receipts"


class Receipt(LeasedRow):
    id: str
    void: bool
    number: int
    values: tuple[bytes, ...]

    def payload_bytes(self) -> int:
        return sum(map(len, self.values))


class Receipts(OrderedTable[Receipt]):
    __slots__ = ()

    def __init__(self, world: World) -> None:
        super().__init__(world, RECEIPTS, "")

    def recall(self, request_id: str) -> Receipt | None:
        """The receipt of an earlier copy of this request. Refuses one that nobody waits for."""
        receipt = self.get(request_id[:REQUEST_SLOT_LENGTH])
        if receipt is None or receipt.id < request_id or receipt.at <= self._world.now:
            return None
        if receipt.void or receipt.id != request_id:
            raise Refused(STALE, "the request was withdrawn or overtaken")
        return receipt

    def remember(self, request_id: str, number: int = 0, values: tuple[bytes, ...] = ()) -> None:
        self._write(request_id, False, number, values)

    def leave_for(self, request_id: str, number: int, values: tuple[bytes, ...] = ()) -> None:
        """Remember an outcome for a request whose lane may have moved on since."""
        receipt = self.get(request_id[:REQUEST_SLOT_LENGTH])
        if receipt is None or receipt.id <= request_id or receipt.at <= self._world.now:
            self._write(request_id, False, number, values)

    def find(self, request_id: str) -> Receipt | None:
        """As `recall`, but it refuses nothing."""
        receipt = self.get(request_id[:REQUEST_SLOT_LENGTH])
        if receipt is None or receipt.void or receipt.at <= self._world.now:
            return None
        return receipt if receipt.id == request_id else None

    def void(self, request_id: str) -> Receipt | None:
        """Bar this request from now on. Gives its receipt if it was applied and not yet undone."""
        receipt = self.get(request_id[:REQUEST_SLOT_LENGTH])
        if receipt is not None and receipt.at <= self._world.now:
            receipt = None
        if receipt is not None and receipt.id > request_id:
            return None
        self._write(request_id, True, 0, ())
        return receipt if receipt and receipt.id == request_id and not receipt.void else None

    def tidy(self) -> None:
        while (lane := self.first()) is not None and self[lane].at <= self._world.now:
            self.drop(lane)

    def _write(self, request_id: str, void: bool, number: int, values: tuple[bytes, ...]) -> None:
        lane = request_id[:REQUEST_SLOT_LENGTH]
        forget_at = self._world.now + DEDUP_US
        self.put(lane, Receipt(forget_at, 0, DEDUP_US, request_id, void, number, values))
        self.move_to_end(lane)
