"""The commands of conditions. Enlist, AwaitSignal and LeaveSignal share an id."""

from latchwork.protocol import results as r
from latchwork.protocol.commands.base import USE, Label, Natural, Positive, Request


class Enlist(Request, tag="signal_enlist"):
    """Join the wait queue."""

    owner: Label
    max_waiters: Positive

    RIGHT = USE


class AwaitSignal(Request, tag="signal_collect"):
    """Go on waiting. DONE: there was a signal, or the waiter lapsed and may have missed one."""

    RIGHT = USE
    NEEDS_DEDUP = False


class LeaveSignal(Request, tag="signal_leave"):
    """Leave the wait queue, and pass on any signal that the waiter has had."""

    RIGHT = USE


class NotifyResult(r.Result):
    woken = r.number()


class Notify(Request, tag="signal_notify"):
    """Signal the first `count` waiters, or with 0 all."""

    count: Natural

    RIGHT = USE
    result = NotifyResult
