"""The commands of conditions. Enlist, AwaitSignal and LeaveSignal share an id."""

from latchwork.protocol import results as r
from latchwork.protocol.commands.base import USE, Label, Natural, Positive, Request


class Enlist(Request, tag="signal_enlist"):
    """Take a seat."""

    owner: Label
    max_waiters: Positive

    RIGHT = USE


class AwaitSignal(Request, tag="signal_collect"):
    """Keep the seat. DONE: there was a signal, or the seat is gone and one may have been missed."""

    RIGHT = USE
    NEEDS_DEDUP = False


class LeaveSignal(Request, tag="signal_leave"):
    """Give up the seat, and pass on any signal that it has had."""

    RIGHT = USE


class NotifyResult(r.Result):
    woken = r.number()


class Notify(Request, tag="signal_notify"):
    """Signal the first `count` waiters, or with 0 all."""

    count: Natural

    RIGHT = USE
    result = NotifyResult
