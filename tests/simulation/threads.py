"""A client's background threads, as greenlets: they can block, and still take turns by the seed."""

import math

import greenlet

from latchwork.common.clock import Clock

# Three threads pass an alarm on, within the 2 ms that a lease allows for it.
_LONGEST_WAKING_SECONDS = 0.0005


class ProcessClock(Clock):
    def __init__(self, process):
        self._process = process
        self.now = self.waited = process.time

    def worker(self, name, job):
        return _Worker(self._process, job)

    def spawn(self, name, task):
        self._process.call_later(_waking(self._process), task)


def block_on(future):
    """On a worker: let the rest of the world run until the future is done."""
    thread = greenlet.getcurrent()
    if not future.done():
        future.add_done_callback(thread.switch)
        thread.parent.switch()
    return future.result()


def _waking(process):
    return process.world.random.random() * _LONGEST_WAKING_SECONDS


class _Worker:
    def __init__(self, process, job):
        self._process = process
        self._job = job
        self._due = math.inf
        self._timer = self._thread = None
        process.on_dismantling.append(self._unwind)

    def run_by(self, when):
        if when < self._due:
            self._due = when
            if self._thread is None:
                self._set_timer()

    def retire(self):
        pass

    def _set_timer(self):
        process = self._process
        if self._timer:
            self._timer.cancel()
        if self._due < math.inf:
            delay = max(0, self._due - process.time()) + _waking(process)
            self._timer = process.call_later(delay, self._start)

    def _start(self):
        self._thread = greenlet.greenlet(self._work)
        self._thread.switch()

    def _work(self):
        self._due = math.inf
        next_due = self._job()
        self._due, self._thread = min(self._due, next_due), None
        self._set_timer()

    def _unwind(self):
        if self._thread is not None:
            self._thread.throw()
