"""Surveys the backend on one thread, so that its load does not grow with the number of viewers."""

import logging
import threading
import time
from typing import Final, NamedTuple, Self

from latchwork.errors import LatchworkError
from latchwork.inspection.inspector import Inspector
from latchwork.inspection.survey import Survey

_HISTORY_SECONDS: Final = 15 * 60
_REST_SECONDS: Final = 1.0
_REST_PER_SECOND_OF_WORK: Final = 9
_UNWATCHED_AFTER_SECONDS: Final = 60.0
_UNWATCHED_SLOWNESS: Final = 10
_FIRST_TIMEOUT_SECONDS: Final = 1.0

_log = logging.getLogger("latchwork.console")


class Sample(NamedTuple):
    """A figure is None where it is unknown, as in an outage."""

    at: float
    holders: float | None = None
    waiters: float | None = None
    keys: float | None = None
    calls: float | None = None
    """In a second."""


class Surveyor:
    def __init__(self, inspector: Inspector) -> None:
        self._inspector = inspector
        self._latest: Survey | None = None
        self.problem = ""
        """Why the last attempt failed, if it did."""
        self.history: tuple[Sample, ...] = ()
        self._watched_at = time.monotonic()
        self._has_tried = threading.Event()
        self._is_stopped = threading.Event()

    def look(self) -> Survey | None:
        """The latest survey, if there has been one. They come less often while nobody looks."""
        self._watched_at = time.monotonic()
        self._has_tried.wait(_FIRST_TIMEOUT_SECONDS)
        return self._latest

    def __enter__(self) -> Self:
        threading.Thread(target=self._run, name="latchwork-surveyor", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_stopped.set()

    def _run(self) -> None:
        while not self._is_stopped.is_set():
            rest = max(_REST_SECONDS, self._survey() * _REST_PER_SECOND_OF_WORK)
            self._has_tried.set()
            ended_at = time.monotonic()
            while not self._is_stopped.wait(0.1):
                now = time.monotonic()
                is_watched = now < self._watched_at + _UNWATCHED_AFTER_SECONDS
                if now >= ended_at + rest * (1 if is_watched else _UNWATCHED_SLOWNESS):
                    break

    def _survey(self) -> float:
        """Gives how long the backend was kept at work."""
        try:
            survey = Survey(self._inspector)
        except LatchworkError as error:
            self._fail(str(error))
        except Exception:
            _log.exception("a survey failed")
            self._fail("The console failed; its log has the details.")
        else:
            totals, calls = survey.totals, _calls_per_second(self._latest, survey)
            self._record(
                Sample(survey.taken_at, totals.holders, totals.waiters, totals.keys, calls)
            )
            self._latest, self.problem = survey, ""
            return 0 if survey.gaps else survey.seconds  # With gaps, it has mostly been waiting.
        return 0

    def _fail(self, problem: str) -> None:
        self.problem = problem
        self._record(Sample(time.time()))

    def _record(self, sample: Sample) -> None:
        recent = (old for old in self.history if old.at > sample.at - _HISTORY_SECONDS)
        self.history = (*recent, sample)


def _calls_per_second(old: Survey | None, new: Survey) -> float | None:
    """Of the nodes that have counted without a break."""
    if old is None or new.taken_at <= old.taken_at:
        return None
    before = {node.address: node.calls for node in old.nodes if node.calls is not None}
    rises = [
        node.calls - before[node.address]
        for node in new.nodes
        if node.calls is not None and node.address in before
    ]
    return sum(rises) / (new.taken_at - old.taken_at) if rises and min(rises) >= 0 else None
