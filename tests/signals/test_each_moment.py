"""Interrupts a call at each moment at which Python could run a signal handler, in turn."""

import asyncio
import contextlib
import functools
import itertools
import signal
import sys
import threading

import pytest

import latchwork as lw
from latchwork.common.clock import Clock
from latchwork.common.signals import raise_if_from_handler


def plain(number, frame):
    raise TimeoutError


def forgetful(number, frame):
    del number, frame
    raise TimeoutError


def one_shot(*_):
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    raise TimeoutError


class Limit:
    def __call__(self, seconds, number, frame):
        self.expire()

    def expire(self):
        raise TimeoutError


@pytest.mark.parametrize("handler", [plain, forgetful, one_shot, functools.partial(Limit(), 5)])
def test_a_handlers_exception_is_known_as_such(handler):
    former = signal.signal(signal.SIGUSR1, handler)
    try:
        with pytest.raises(TimeoutError) as caught:
            signal.raise_signal(signal.SIGUSR1)
        with pytest.raises(TimeoutError):
            raise_if_from_handler(caught.value)
    finally:
        signal.signal(signal.SIGUSR1, former)


def test_the_same_exception_from_a_plain_call_is_not():
    with pytest.raises(TimeoutError) as caught:
        plain(signal.SIGUSR1, None)
    assert raise_if_from_handler(caught.value) is None


class Moment:
    """A function of ours starts, or a call from one into C returns."""

    def __init__(self, number, place="latchwork."):
        self.has_struck, self._left, self._place = False, number, place

    @contextlib.contextmanager
    def striking(self):
        sys.setprofile(self._count)
        try:
            with contextlib.suppress(KeyboardInterrupt):
                yield
        finally:
            sys.setprofile(None)

    def _count(self, frame, event, _):
        if event in ("call", "c_return") and frame.f_globals["__name__"].startswith(self._place):
            self._left -= 1
            if self._left < 0:
                self.has_struck = True
                raise KeyboardInterrupt


def moments(place):
    for number in itertools.count():
        yield (moment := Moment(number, place))
        if not moment.has_struck:
            assert number > 3
            return


def test_memory_keeps_no_half_of_a_command(box):
    for number, moment in enumerate(moments("latchwork.engine")):
        queue, lock = lw.queue(f"q{number}", lease=1), lw.lock(f"l{number}", lease=1)
        queue.put("item")
        with moment.striking():
            with lock:
                pass
            queue.claim().nack()
        box.clock.advance(2)
        assert (queue.drain(), lock.locked()) == (["item"], False)
        lock.acquire(0).release()


def test_memory_neither_shortens_nor_prolongs_a_lease_when_it_recovers(box):
    renewed, _ = lw.lock("renewed", lease=3).acquire(), lw.lock("left").acquire().detach(10)
    box.clock.advance(9)
    with Moment(3, "latchwork.engine").striking():
        lw.lock("other").locked()
    assert lw.lock("left").locked()
    box.clock.advance(2)
    assert not lw.lock("left").locked()
    renewed.release()


def test_a_worker_whose_start_was_interrupted_still_runs():
    for moment in moments("latchwork.common"):
        has_run = threading.Event()
        worker = Clock().worker("test", lambda has_run=has_run: has_run.set() or float("inf"))
        with moment.striking():
            worker.run_by(0)
        worker.run_by(0)
        assert has_run.wait(30)
        worker.retire()


def test_no_task_gets_anothers_reply(memory_server_url, connect):
    client = connect(memory_server_url, io_timeout=1)
    cells = [client.atomic_int(f"cell{number}") for number in range(3)]
    for number, cell in enumerate(cells):
        cell.set(number)

    async def check(number):
        with contextlib.suppress(KeyboardInterrupt, lw.Unavailable):
            assert await cells[number].get.aio() == number

    async def check_all():
        await asyncio.wait_for(asyncio.gather(*map(check, range(3))), 30)

    with contextlib.closing(asyncio.new_event_loop()) as loop:
        for moment in moments("latchwork.backends.transport.channel"):
            loop.run_until_complete(check_all())
            task = loop.create_task(check_all())
            with moment.striking():
                loop.run_until_complete(task)
            loop.run_until_complete(task)


def test_a_holder_that_was_dropped_does_not_end_the_lease_of_another(box):
    lock = lw.lock("shared", reentrant=True)
    first, second = lock.acquire(), lock.acquire()
    table, holder = first.__session__().leases, first.__holder__()
    pin = table.pin(holder, holder.leases[0], lambda: False)  # Just committed.
    second.release()
    assert table.release(pin) == []
    first.release()
