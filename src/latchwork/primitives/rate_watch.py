"""Lets the code around a request hear of the rate limits that were entered within it."""

from contextvars import ContextVar
from typing import Self

from latchwork.primitives.block import Block
from latchwork.primitives.decision import Decision

_watch: ContextVar["RateWatch | None"] = ContextVar("latchwork-rates", default=None)


class RateWatch:
    """A context manager. Tasks and pool threads that inherit the context report to it too."""

    tightest: Decision | None = None

    def __enter__(self) -> Self:
        self._outer = _watch.get()
        _watch.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _watch.set(self._outer)  # Not `reset`: a framework may end a request in another context.


def _report(decision: Decision, block: Block) -> None:
    watch = _watch.get()
    if watch is not None and not decision.degraded:
        so_far = watch.tightest
        if so_far is None or decision.remaining <= so_far.remaining:
            watch.tightest = decision


# Only the web integrations import this module, so no other program pays for the report.
Decision._attach = _report  # type: ignore[assignment, method-assign]
