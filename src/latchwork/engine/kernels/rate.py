"""Sliding windows and token buckets, several at once, with waiters served in order."""

from collections.abc import Sequence
from typing import ClassVar

from latchwork.engine.kernel import Kernel
from latchwork.engine.kernels import meters
from latchwork.engine.kernels.meters import Meter
from latchwork.engine.receipts import Receipts
from latchwork.engine.tables import Table
from latchwork.engine.world import Refused, Row, World
from latchwork.protocol.commands import Charge, Limit, PeekRate, Refund, ResetRate, Settle
from latchwork.protocol.limits import MAX_NUMBER
from latchwork.protocol.replies import DONE, INVALID, WAIT, Reply


class Rate(Kernel):
    __slots__ = ("meters",)

    KIND = "rate"
    ROWS: ClassVar[dict[str, type[Row]]] = {**Kernel.ROWS, "meters": Meter}

    def __init__(self, world: World, receipts: Receipts, key: str) -> None:
        super().__init__(world, receipts, key)
        self.meters: Table[Meter] = Table(world, "rate.meters", key)

    def charge(self, command: Charge) -> Reply:
        now, limits = self.world.now, command.limits
        receipt = self.receipts.recall(command.id)
        current = self._read(limits)
        if receipt is not None:
            return self._describe(DONE, receipt.number, limits, current)
        delay_us = self._until_all_fit(limits, current)
        head = self.line.head() if self.line else None
        if head is not None and head != command.id:
            wake_us = self.line.until_head_lapses()
        elif delay_us:
            wake_us = delay_us
        else:
            self.world.require_room()
            for limit, meter in zip(limits, current, strict=True):
                meters.add(meter, limit.cost, now)
            self._write(limits, current)
            self.receipts.remember(command.id, now)
            if head is not None:
                self.line.drop(head)
                self.line.hint_head()
            return self._describe(DONE, now, limits, current)
        if command.max_waiters:
            self.open_line().sit(command.id, command.owner, command.max_waiters)
        return self._describe(WAIT, delay_us, limits, current, wake_us)

    def refund(self, command: Refund) -> Reply:
        receipt = self.receipts.void(command.id)
        was_head = self.line.head() == command.id
        self.line.drop(command.id)
        if receipt is not None:
            self._correct(command.limits, -1, receipt.number)
        elif was_head:
            self.line.hint_head()
        return Reply(DONE)

    def settle(self, command: Settle) -> Reply:
        if self.receipts.recall(command.id) is None:
            self._correct(command.limits, 1, command.charged_us)
            self.receipts.remember(command.id)
        return self._describe(DONE, 0, command.limits, self._read(command.limits))

    def peek(self, command: PeekRate) -> Reply:
        current = self._read(command.limits)
        delay_us = self._until_all_fit(command.limits, current)
        status = WAIT if self.line.head() is not None or delay_us else DONE
        return self._describe(status, delay_us, command.limits, current)

    def reset(self, command: ResetRate) -> Reply:
        if self.receipts.recall(command.id) is None:
            self.meters.drop_all()
            self.receipts.remember(command.id)
            self.line.hint_head()
        return Reply(DONE)

    def tidy(self) -> None:
        if self.line and (head := self.line.first()) != self.line.head() and head is not None:
            self.line.hint_head()
        self._drop_idle_meters()

    def is_empty(self) -> bool:
        return not self.meters and not self.line

    def _read(self, limits: Sequence[Limit]) -> list[Meter]:
        now, current = self.world.now, []
        for limit in limits:
            stored = self.meters.get(meters.meter_id(limit))
            if stored is None:
                meter = meters.new_meter(limit, self._donor(limit, limits), now)
            else:
                meter = meters.advanced(stored, now)
                meter.amount = limit.amount
            current.append(meter)
        return current

    def _donor(self, limit: Limit, limits: Sequence[Limit]) -> Meter | None:
        """Of the meters with this label, the one with most in use.

        Not that of a longer limit in the same stack: it outlasts this limit's own, idle meter.
        """
        now, label = self.world.now, limit.label
        longer = {x.period_us for x in limits if x.label == label and x.period_us > limit.period_us}
        return max(
            (
                stored
                for stored in self.meters.values()
                if stored.label == label and stored.period_us not in longer
                if meters.advanced(stored, now).level
            ),
            key=lambda old: (meters.used(meters.advanced(old, now)), old.period_us, old.is_bucket),
            default=None,
        )

    def _write(self, limits: Sequence[Limit], current: list[Meter]) -> None:
        known = len(self.meters)
        for limit, meter in zip(limits, current, strict=True):
            self.meters.put(meters.meter_id(limit), meter)
        if known and len(self.meters) > known:  # So that former limits do not pile up.
            self._drop_idle_meters()
        self.world.note_time()

    def _drop_idle_meters(self) -> None:
        for meter_id, stored in list(self.meters.items()):
            if not meters.advanced(stored, self.world.now).level:
                self.meters.drop(meter_id)

    def _until_all_fit(self, limits: Sequence[Limit], current: list[Meter]) -> int:
        delay_us = 0
        for limit, meter in zip(limits, current, strict=True):
            if not 0 <= limit.cost <= (limit.burst or limit.amount):
                raise Refused(INVALID, "the cost can never fit")
            delay_us = max(delay_us, meters.until_fits(meter, limit, self.world.now))
        return min(delay_us, MAX_NUMBER)

    def _correct(self, limits: Sequence[Limit], sign: int, charged_us: int) -> None:
        now, current = self.world.now, self._read(limits)
        for limit, meter in zip(limits, current, strict=True):
            change = sign * limit.cost
            if change < 0:
                meters.give_back(meter, -change, charged_us, now)
            else:
                meters.add(meter, min(change, max(0, MAX_NUMBER - meters.used(meter))), now)
        self._write(limits, current)
        self.line.hint_head()

    def _describe(
        self,
        status: int,
        number: int,
        limits: Sequence[Limit],
        current: list[Meter],
        wake_us: int = 0,
    ) -> Reply:
        numbers: list[int] = []
        for limit, meter in zip(limits, current, strict=True):
            remaining = max(0, (limit.burst or limit.amount) - meters.used(meter))
            numbers += remaining, min(meters.until_idle(meter, self.world.now), MAX_NUMBER)
        return Reply(status, number, numbers, (), wake_us)
