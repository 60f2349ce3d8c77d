"""The connections that blocking calls borrow.

When all are in use, calls wait in line. The first to get one takes the others along in one batch,
so that a few connections serve any number of threads.
"""

import threading
from collections import deque
from collections.abc import Sequence
from typing import Final

from latchwork.backends.base import LinkError
from latchwork.backends.sockets.link import Dialer, Link
from latchwork.protocol.commands import Command
from latchwork.protocol.replies import Reply

# A batch must fit into one frame, or both ends could be writing and neither reading.
_MOST_PASSENGERS: Final = 64
_LIGHT_LENGTH: Final = 32 << 10


class _Borrower:
    """It is served with a place, or else with the outcome of its command."""

    def __init__(self, commands: Sequence[Command]) -> None:
        self.command = commands[0] if len(commands) == 1 and _is_light(commands[0]) else None
        """What another call may take along."""
        self.has_place = False
        self.link: Link | None = None
        self.outcome: Reply | LinkError | None = None
        self.served = threading.Lock()
        self.served.acquire()


class Pool:
    """A fixed number of places, each empty or with an idle link. The last used is the next used."""

    def __init__(self, dialer: Dialer, size: int) -> None:
        self._dialer = dialer
        self._size = size
        self._places: list[Link | None] = [None] * size
        self._borrowers: deque[_Borrower] = deque()
        self._lock = threading.RLock()  # A free place is taken and returned without it.
        self.keeps_links = True

    def call(self, command: Command, timeout: float) -> Reply:
        try:
            link = self._places.pop()
        except IndexError:
            return self.call_all((command,), timeout)[0]
        try:
            if link is None:
                link = self._dialer.dial(timeout)
            link.send(link.codec.encode(command), timeout)
            reply = link.receive_one(timeout, len(self._places) == self._size - 1)
        except BaseException as error:
            self._discard(link, error)
            raise
        self._give_back(link)
        return reply

    def call_all(self, commands: Sequence[Command], timeout: float) -> list[Reply]:
        me, passengers = _Borrower(commands), []
        self._wait_to_be_served(me, timeout)
        if isinstance(me.outcome, LinkError):
            raise me.outcome
        if me.outcome is not None:
            return [me.outcome]
        link = me.link
        try:
            if link is None:
                link = self._dialer.dial(timeout)
            passengers = self._take_passengers() if me.command else []
            batch = [*commands, *(other.command for other in passengers if other.command)]
            replies = link.exchange(link.codec.encode_all(batch), len(batch), timeout)
        except BaseException as error:
            self._discard(link, error)
            # Whatever else went wrong is ours, and to them only an attempt without an answer.
            cause = error if isinstance(error, LinkError) else LinkError("it was interrupted")
            _tell(passengers, [LinkError(str(cause), cause.sent) for _ in passengers])
            raise
        self._give_back(link)
        _tell(passengers, replies[len(commands) :])
        return replies[: len(commands)]

    def close_idle(self) -> None:
        taken = []
        try:
            while True:
                taken.append(self._places.pop())
        except IndexError:
            pass
        for link in taken:
            if link is not None:
                link.close()
            self._give_back(None)

    def _wait_to_be_served(self, borrower: _Borrower, timeout: float) -> None:
        self._borrowers.append(borrower)
        try:
            self._serve_borrowers()
            if borrower.served.acquire(timeout=timeout):
                return
        except BaseException:
            self._leave(borrower)
            raise
        if self._leave(borrower):
            raise LinkError("timed out", sent=True)
        raise LinkError("all our connections are waiting for answers", sent=False)

    def _leave(self, borrower: _Borrower) -> bool:
        """Gives whether its command has been taken along."""
        with self._lock:
            if borrower in self._borrowers:
                self._borrowers.remove(borrower)
            elif borrower.has_place:
                self._give_back(borrower.link)
            else:
                return True
        return False

    def _take_passengers(self) -> list[_Borrower]:
        line, passengers = self._borrowers, list[_Borrower]()
        with self._lock:
            while line and line[0].command and len(passengers) < _MOST_PASSENGERS:
                passengers.append(line.popleft())
        return passengers

    def _give_back(self, link: Link | None) -> None:
        if link is not None and self.keeps_links:
            self._places.append(link)
        else:
            if link is not None:
                link.close()
            self._places.insert(0, None)
        if self._borrowers:
            self._serve_borrowers()

    def _discard(self, link: Link | None, error: BaseException) -> None:
        if link is not None:
            link.close()
        if isinstance(error, LinkError):  # Whatever broke this one has likely broken the others.
            self.close_idle()
        self._give_back(None)

    def _serve_borrowers(self) -> None:
        """Hand places over directly, or a busy thread would keep taking its own back."""
        with self._lock:
            while self._borrowers:
                try:
                    link = self._places.pop()
                except IndexError:
                    return
                borrower = self._borrowers.popleft()
                borrower.link, borrower.has_place = link, True
                borrower.served.release()


def _is_light(command: Command) -> bool:
    texts = (command.key, getattr(command, "owner", ""), *getattr(command, "values", ()))
    return len(texts) <= 16 and sum(map(len, texts)) <= _LIGHT_LENGTH


def _tell(passengers: Sequence[_Borrower], outcomes: Sequence[Reply | LinkError]) -> None:
    for passenger, outcome in zip(passengers, outcomes, strict=True):
        passenger.outcome = outcome
        passenger.served.release()
