"""Calls that find the only connection in use, and go along with another."""

import contextlib
import itertools
import queue
import sys
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import pytest

from latchwork.backends.base import LinkError
from latchwork.backends.transport import link as link_module
from latchwork.backends.transport import pool as pool_module
from latchwork.backends.transport.pool import Pool
from latchwork.protocol.commands import InspectGrant, Publish
from latchwork.protocol.ids import unattached_id
from tests.support.servers import eventually


class ManualLock:
    """A borrower's, whose waits end when and how the test says."""

    def __init__(self):
        self._endings = queue.SimpleQueue()
        self.waits = 0

    def acquire(self, timeout=None):
        if timeout is None:  # It is new.
            return True
        self.waits += 1
        if (ending := self._endings.get(timeout=30)) is KeyboardInterrupt:
            raise ending
        return ending

    def release(self):
        self._endings.put(True)

    def time_out(self):
        self._endings.put(False)

    def interrupt(self):
        self._endings.put(KeyboardInterrupt)


class Crowd:
    """Call 0 has the only place, and the others queue up behind it."""

    def __init__(self, dialer, threads):
        self.pool = Pool(dialer, 1)
        self._threads = threads
        self._first = threads.submit(self.call, 0)
        self.peer = dialer.peer(0)
        assert self.peer.read(1) == [0]

    def call(self, number, timeout=30, values=None):
        key = str(number)
        command = Publish(key, unattached_id(), 0, 1, values) if values else InspectGrant(key)
        return self.pool.call(command, timeout).number

    def queue_up(self, *args, **kwargs):
        borrowers = self.pool._borrowers
        before, call = len(borrowers), self._threads.submit(self.call, *args, **kwargs)
        eventually(lambda: len(borrowers) > before, "a place in the queue")
        call.lock = borrowers[-1].served
        return call

    def move_on(self):
        self.peer.answer(0)
        assert self._first.result() == 0


@pytest.fixture
def threads():
    with ThreadPoolExecutor(5) as threads:
        yield threads


@pytest.fixture
def crowd(dialer, threads, monkeypatch):
    stand_in = types.SimpleNamespace(Lock=ManualLock, RLock=threading.RLock)
    monkeypatch.setattr(pool_module, "threading", stand_in)
    yield (crowd := Crowd(dialer, threads))
    crowd.peer.link.interrupt()


def test_passengers_go_in_one_batch_and_get_their_own_replies(crowd):
    calls = [crowd.queue_up(number) for number in (1, 2, 3)]
    crowd.move_on()
    assert crowd.peer.read(1) == [1, 2, 3]
    crowd.peer.answer(1, 2, 3)
    assert [call.result() for call in calls] == [1, 2, 3]


@pytest.mark.parametrize(
    "unlike", [{"values": (bytes(40_000),)}, {"timeout": 60}], ids=["heavy", "longer timeout"]
)
def test_a_call_that_the_batch_would_not_suit_waits_for_the_place(crowd, unlike):
    calls = [crowd.queue_up(1), crowd.queue_up(2, **unlike)]
    crowd.move_on()
    for number, call in enumerate(calls, 1):
        assert crowd.peer.read(1) == [number]
        crowd.peer.answer(number)
        assert call.result() == number


@pytest.mark.parametrize(
    "answer",
    [b"", b":1\r\n", b":1\r\n:2\r\n:3\r\n", b"-NOSCRIPT No matching script.\r\n:2\r\n"],
    ids=["none", "half", "surplus", "a missing script"],
)
def test_a_batch_that_fails_leaves_each_call_in_doubt(crowd, dialer, answer):
    calls = [crowd.queue_up(1), crowd.queue_up(2)]
    crowd.move_on()
    assert crowd.peer.read(2) == [1, 2]
    dialer.answers_all = True
    crowd.peer.sock.sendall(answer)
    crowd.peer.sock.close()
    errors = [call.exception() for call in calls]
    assert [(type(error), error.sent) for error in errors] == [(LinkError, True)] * 2
    assert errors[0] is not errors[1]
    assert crowd.call(3) == 3


def test_a_batch_that_finds_its_link_closed_leaves_none_in_doubt(crowd, monkeypatch):
    calls, link = [crowd.queue_up(1), crowd.queue_up(2)], crowd.peer.link
    encode_all = link.codec.encode_all

    def close_meanwhile(commands):
        crowd.peer.sock.close()
        link._idle_at = 0
        return encode_all(commands)

    monkeypatch.setattr(link.codec, "encode_all", close_meanwhile)
    crowd.move_on()
    assert [call.exception().sent for call in calls] == [False, False]


@pytest.mark.parametrize("ending", ["time_out", "interrupt"])
def test_a_call_that_leaves_the_queue_is_never_sent(crowd, ending):
    first, leaver, last = (crowd.queue_up(number) for number in (1, 2, 3))
    getattr(leaver.lock, ending)()
    assert isinstance(leaver.exception(), KeyboardInterrupt) or not leaver.exception().sent
    crowd.move_on()
    assert crowd.peer.read(2) == [1, 3]
    crowd.peer.answer(1, 3)
    assert (first.result(), last.result()) == (1, 3)


def test_the_time_in_the_queue_does_not_count_against_a_passengers_answer(crowd):
    carrier, passenger = crowd.queue_up(1), crowd.queue_up(2)
    crowd.move_on()
    crowd.peer.read(2)
    passenger.lock.time_out()
    eventually(lambda: passenger.done() or passenger.lock.waits == 2)
    crowd.peer.answer(1, 2)
    assert (carrier.result(), passenger.result()) == (1, 2)


@pytest.mark.parametrize("ending", ["time_out", "interrupt"])
def test_a_passenger_that_gives_up_disturbs_no_other(crowd, ending):
    first, leaver, last = (crowd.queue_up(number) for number in (1, 2, 3))
    crowd.move_on()
    crowd.peer.read(3)
    for _ in range(2):
        getattr(leaver.lock, ending)()
    assert isinstance(leaver.exception(), KeyboardInterrupt) or leaver.exception().sent
    crowd.peer.answer(1, 2, 3)
    assert (first.result(), last.result()) == (1, 3)


def test_a_carriers_interruption_is_only_a_failed_attempt_to_its_passenger(crowd, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    carrier, passenger = crowd.queue_up(1), crowd.queue_up(2)
    monkeypatch.setattr(crowd.peer.link, "exchange", interrupt)
    crowd.move_on()
    assert type(carrier.exception()) is KeyboardInterrupt
    assert passenger.exception().sent


def test_a_closed_pool_still_serves_its_queue_and_keeps_no_link(crowd, dialer):
    calls = [crowd.queue_up(1), crowd.queue_up(2)]
    crowd.pool.keeps_links, dialer.answers_all = False, True
    crowd.move_on()
    assert [call.result() for call in calls] == [1, 2]
    assert [peer.link.sock.fileno() for peer in dialer.peers] == [-1, -1]


@contextlib.contextmanager
def interrupted_at(moment, struck):
    """Python runs a signal's handler when a function starts, and when one in C has returned."""
    moments = itertools.count()

    def profile(frame, event, _):
        is_in_pool = frame.f_code.co_filename == pool_module.__file__
        is_ours = is_in_pool or (event, frame.f_code.co_filename) == ("call", link_module.__file__)
        if is_ours and event in ("call", "c_return") and next(moments) == moment:
            struck.append(moment)
            raise KeyboardInterrupt

    sys.setprofile(profile)
    try:
        with contextlib.suppress(KeyboardInterrupt):
            yield
    finally:
        sys.setprofile(None)


# An interruption in a generator that is being closed is only printed.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("role", ["alone", "carrier", "passenger"])
def test_ctrl_c_at_any_moment_costs_no_place_and_mixes_up_no_reply(dialer, threads, role):
    def call(number, timeout):
        with contextlib.suppress(LinkError):  # It may be left waiting until its time is up.
            assert pool.call(InspectGrant(str(number)), timeout).number == number

    def victim():
        with interrupted_at(moment, struck):
            call(1, 0.05)

    def queue_up(work):
        before, future = len(pool._borrowers), threads.submit(work)
        eventually(lambda: future.done() or len(pool._borrowers) > before)
        return future

    for moment in itertools.count():
        pool, struck, dialed = Pool(dialer, 1), [], len(dialer.peers)
        dialer.answers_all = False
        calls = [threads.submit(call, 0, 30)]
        peer, dialer.answers_all = dialer.peer(dialed), True
        if role != "alone":
            order = [victim, lambda: call(2, 0.05)]
            calls += map(queue_up, order if role == "carrier" else reversed(order))
        peer.answer_all()
        for future in calls:
            future.result()
        if role == "alone":
            victim()
        assert pool.call(InspectGrant("3"), 5).number == 3, moment
        if not struck:
            assert moment > 5
            break
