"""A bare wait line. A signal that its waiter does not collect passes to the next one."""

from typing import ClassVar

from latchwork.engine.describing import Describer
from latchwork.engine.kernel import Kernel
from latchwork.engine.receipts import Receipts
from latchwork.engine.tables import LeasedRow, Timetable
from latchwork.engine.world import Row, World
from latchwork.protocol import reports
from latchwork.protocol.commands import signal as c
from latchwork.protocol.replies import DONE, WAIT, Reply


class Wakeup(LeasedRow):
    """It lasts as long as its waiter's seat would have."""

    passes_on: bool
    """Not after a signal to all: those who wait now came later."""


class SignalKernel(Kernel):
    __slots__ = ("wakeups",)

    KIND = "signal"
    ROWS: ClassVar[dict[str, type[Row]]] = {**Kernel.ROWS, "wakeups": Wakeup}

    def __init__(self, world: World, receipts: Receipts, key: str) -> None:
        super().__init__(world, receipts, key)
        self.wakeups: Timetable[Wakeup] = Timetable(world, "signal.wakeups", key)

    def enlist(self, command: c.Enlist) -> Reply:
        is_collected = self.receipts.recall(command.id) is not None
        self.tidy()
        if not is_collected and command.id not in self.wakeups:
            self.open_line().sit(command.id, command.owner, command.max_waiters)
        return Reply(DONE)

    def collect(self, command: c.AwaitSignal) -> Reply:
        self.tidy()
        if command.id in self.line:
            self.line.sit(command.id, "", 0)
            return Reply(WAIT, wake_us=self.wakeups.until_first())
        if (wakeup := self.wakeups.drop(command.id)) is not None:
            self.receipts.leave_for(command.id, int(wakeup.passes_on))
        return Reply(DONE)

    def leave(self, command: c.LeaveSignal) -> Reply:
        receipt = self.receipts.void(command.id)
        self.line.drop(command.id)
        wakeup = self.wakeups.drop(command.id)
        if (wakeup and wakeup.passes_on) or (receipt and receipt.number):
            self._signal_next(passes_on=True)
        self.tidy()
        return Reply(DONE)

    def notify(self, command: c.Notify) -> Reply:
        if (receipt := self.receipts.recall(command.id)) is not None:
            return Reply(DONE, receipt.number)
        self.tidy()
        woken = 0
        while (not command.count or woken < command.count) and self._signal_next(command.count > 0):
            woken += 1
        return self.answer(command.id, woken)

    def fill_report(self, describer: Describer, report: reports.Report) -> bool:
        describer.add_waiters(self.line, report)
        return False

    def tidy(self) -> None:
        while (waiter := self.wakeups.first_due()) is not None:
            if self.wakeups[waiter].passes_on:
                self._signal_next(passes_on=True)
            self.wakeups.drop(waiter)
        if self.line:
            self.line.head()

    def is_empty(self) -> bool:
        return not self.wakeups and not self.line

    def _signal_next(self, passes_on: bool) -> bool:
        if (waiter := self.line.head()) is not None:
            seat = self.line[waiter]
            self.line.drop(waiter)
            self.wakeups.put(
                waiter, Wakeup(seat.at, self.world.next_order(), seat.lease_us, passes_on)
            )
            self.world.hints.append(waiter)
        return waiter is not None
