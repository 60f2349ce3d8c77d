"""The connections that blocking calls borrow.

When all are in use, calls wait in line. The first to get one takes the others along in one batch,
so that a few connections serve any number of threads.
"""

import threading
import weakref
from collections import deque
from collections.abc import Sequence
from typing import Final

from latchwork.backends.base import LinkError
from latchwork.backends.transport.link import NOT_YET, Dialer, Link, put_off
from latchwork.protocol.commands import Command
from latchwork.protocol.replies import Reply

# A batch must fit into one frame, or both ends could be writing and neither reading.
_MOST_PASSENGERS: Final = 64
_LIGHT_LENGTH: Final = 32 << 10


class _Place:
    """The right to one connection."""

    def __init__(self) -> None:
        self.link: Link | None = None

    def empty(self) -> None:
        link, self.link = self.link, None
        if link is not None:
            link.close()


class _Borrower:
    """It is served with a place, or else with the outcome of its command."""

    def __init__(self, commands: Sequence[Command], timeout: float, may_dial: bool) -> None:
        self.commands = commands
        self.timeout = timeout
        self.may_dial = may_dial
        self.is_light = len(commands) == 1 and _is_light(commands[0])
        self.place: _Place | None = None
        self.outcome: Reply | LinkError | None = None
        self.served = threading.Lock()
        self.served.acquire()

    def can_take(self, other: "_Borrower") -> bool:
        """A hasty call must not cut short a patient one, which a slow server may yet answer."""
        return self.is_light and other.is_light and other.timeout <= self.timeout


class Pool:
    """A fixed number of places, each empty or with a link. The last used is the next used."""

    def __init__(self, dialer: Dialer, size: int) -> None:
        self._dialer = dialer
        self._size = size
        self._free = [_Place() for _ in range(size)]
        # Ctrl-C can strike between any two steps. A place that it makes a call drop is replaced.
        self._places = weakref.WeakSet(self._free)
        self._borrowers: deque[_Borrower] = deque()
        self._lock = threading.RLock()  # A free place is taken and returned without it.
        self.keeps_links = True

    def call(self, command: Command, timeout: float) -> Reply:
        try:
            place = self._free.pop()
        except IndexError:
            place = None  # Not handled here, or each error of the call would show this one too.
        if place is None:
            return self.call_all((command,), timeout)[0]
        try:
            if (link := place.link) is None:
                link = place.link = self._dialer.dial(timeout)
            link.send(link.codec.encode(command), timeout)
            reply = link.receive_one(timeout, len(self._free) == self._size - 1)
        except BaseException as error:
            self._discard(place, error)
            raise
        self._give_back(place)
        if reply.status == NOT_YET:
            raise put_off(reply)
        return reply

    def call_all(
        self, commands: Sequence[Command], timeout: float, may_dial: bool = True
    ) -> list[Reply]:
        """Without `may_dial` it waits for a connection that is open, so long as there is one."""
        me = _Borrower(commands, timeout, may_dial)
        self._wait_to_be_served(me)
        if me.place is not None:
            replies = self._carry(me, me.place)
        elif isinstance(me.outcome, Reply):
            replies = [me.outcome]
        else:
            raise me.outcome or LinkError("timed out", sent=True)
        if unready := [reply for reply in replies if reply.status == NOT_YET]:
            raise put_off(unready[0], sent=len(unready) < len(replies))
        return replies

    def is_connected(self) -> bool:
        with self._lock:
            return any(place.link for place in self._places)

    def close_idle(self) -> None:
        for place in list(iter(self._take_place, None)):
            place.empty()
            self._give_back(place)

    def _wait_to_be_served(self, me: _Borrower) -> None:
        try:
            self._borrowers.append(me)
            self._serve_borrowers()
            if not me.served.acquire(timeout=me.timeout):
                if self._leave_line(me):
                    raise LinkError("all our connections are waiting for answers", sent=False)
                # It has been taken along, and has as long for its answer as its carrier may have.
                me.served.acquire(timeout=me.timeout)
        except BaseException:
            if not self._leave_line(me) and me.place is not None:
                self._give_back(me.place)
            raise

    def _leave_line(self, me: _Borrower) -> bool:
        with self._lock:
            if is_in_line := me in self._borrowers:
                self._borrowers.remove(me)
        return is_in_line

    def _carry(self, me: _Borrower, place: _Place) -> list[Reply]:
        line, passengers = self._borrowers, list[_Borrower]()
        try:
            if (link := place.link) is None:
                link = place.link = self._dialer.dial(me.timeout)
            with self._lock:
                while line and me.can_take(line[0]) and len(passengers) < _MOST_PASSENGERS:
                    passengers.append(line.popleft())
            batch = [command for rider in (me, *passengers) for command in rider.commands]
            replies = link.exchange(link.codec.encode_all(batch), len(batch), me.timeout)
        except BaseException as error:
            self._discard(place, error)
            # Whatever else went wrong is ours, and to them only an attempt without an answer.
            cause = error if isinstance(error, LinkError) else LinkError("it was interrupted")
            _tell(passengers, [LinkError(str(cause), cause.sent) for _ in passengers])
            raise
        self._give_back(place)
        _tell(passengers, replies[len(me.commands) :])
        return replies[: len(me.commands)]

    def _take_place(self) -> _Place | None:
        try:
            return self._free.pop()
        except IndexError:
            return None

    def _give_back(self, place: _Place) -> None:
        if place.link is not None and self.keeps_links:
            self._free.append(place)
        else:
            place.empty()
            self._free.insert(0, place)
        if self._borrowers:
            self._serve_borrowers()

    def _discard(self, place: _Place, error: BaseException) -> None:
        was_connected = place.link is not None
        place.empty()
        # Whatever broke this one has likely broken the others. But a server that takes no more
        # connections still serves those that it has.
        if was_connected and isinstance(error, LinkError):
            self.close_idle()
        self._give_back(place)

    def _serve_borrowers(self) -> None:
        """Hand places over directly, or a busy thread would keep taking its own back."""
        with self._lock:
            while len(self._places) < self._size:
                self._places.add(replacement := _Place())
                self._free.insert(0, replacement)
            while self._borrowers and (place := self._take_place()):
                borrower = self._next_for(place)
                if borrower is None:
                    self._free.insert(0, place)
                    break
                self._borrowers.remove(borrower)
                borrower.place = place
                borrower.served.release()

    def _next_for(self, place: _Place) -> _Borrower | None:
        first = self._borrowers[0]
        if place.link or first.may_dial or not self.is_connected():
            return first
        return next((other for other in self._borrowers.copy() if other.may_dial), None)


def _is_light(command: Command) -> bool:
    texts = (command.key, getattr(command, "owner", ""), *getattr(command, "values", ()))
    return len(texts) <= 16 and sum(map(len, texts)) <= _LIGHT_LENGTH


def _tell(passengers: Sequence[_Borrower], outcomes: Sequence[Reply | LinkError]) -> None:
    for passenger, outcome in zip(passengers, outcomes, strict=True):
        passenger.outcome = outcome
        passenger.served.release()
