"""Raises exceptions from a real signal handler, and notes what becomes of each."""

import collections
import errno
import functools
import gc
import signal
import sys
import traceback


class SoftLimit(Exception):
    pass


KINDS = (
    SoftLimit,
    KeyboardInterrupt,
    TimeoutError,
    ConnectionResetError,
    functools.partial(BlockingIOError, errno.EAGAIN, "from a handler"),
    OSError,
    ValueError,
    KeyError,
    RuntimeError,
)


class Faults(collections.Counter):
    """How often each has occurred, with an example."""

    def __init__(self):
        super().__init__()
        self.examples = {}

    def note(self, fault, *evidence):
        self[fault] += 1
        if fault not in self.examples:
            self.examples[fault] = "".join(map(_describe, evidence))

    def summary(self):
        return {fault: [count, self.examples[fault]] for fault, count in self.items()}


def _describe(evidence):
    if isinstance(evidence, BaseException):
        return "".join(traceback.format_exception(evidence))
    return f"{evidence}\n"


class Alarm:
    def __init__(self, random):
        self.raised = []
        """With their tracebacks, and so with every frame that they passed, as a log keeps them."""
        self._random = random
        self._pending = None
        self._spared = ()
        signal.signal(signal.SIGALRM, self._ring)

    def is_set(self):
        return self._pending is not None

    def interrupt(self, work, seconds, spared=()):
        """Repeats `work` until the alarm has rung. Gives the exception raised, and that caught.

        The alarm is put off while the running code is that of a package in `spared`.
        """
        error, self._spared = self._random.choice(KINDS)(), spared
        self.raised.append(error)
        gc.disable()  # Python drops an exception that lands in anybody's finalizer.
        try:
            self._repeat(work, error, self._random.uniform(1e-6, seconds))
        except BaseException as caught:
            self._pending = None
            signal.setitimer(signal.ITIMER_REAL, 0)
            return error, caught
        finally:
            gc.enable()
        return error, None

    def _repeat(self, work, error, seconds):
        self._pending = error
        signal.setitimer(signal.ITIMER_REAL, seconds)
        while self._pending is not None:
            work()

    def _ring(self, number, frame):
        if self._pending is None:
            return
        if self._spared and not _is_in_our_code(frame, self._spared):
            signal.setitimer(signal.ITIMER_REAL, self._random.uniform(5e-5, 3e-4))
            return
        error, self._pending = self._pending, None
        raise error


def _is_in_our_code(frame, spared):
    """Whether Latchwork is nearer to the top of the stack than any of those packages."""
    while frame is not None:
        package = frame.f_globals["__name__"].partition(".")[0]
        if package == "latchwork" or package in spared:
            return package == "latchwork"
        frame = frame.f_back
    return False


def note_unraisable(faults):
    """Python drops an exception that is raised in a finalizer or a weak reference's callback."""
    sys.unraisablehook = lambda dropped: faults.note("dropped by Python", dropped.exc_value)
