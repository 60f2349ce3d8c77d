"""The connections that blocking calls borrow."""

import threading
from collections import deque
from collections.abc import Sequence

from latchwork.backends.base import LinkError
from latchwork.backends.sockets.link import Dialer, Link
from latchwork.protocol.commands import Command
from latchwork.protocol.replies import Reply


class _Borrower:
    def __init__(self) -> None:
        self.link: Link | None = None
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
            link = self._borrow(timeout)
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
        link = self._borrow(timeout)
        try:
            if link is None:
                link = self._dialer.dial(timeout)
            replies = link.exchange(link.codec.encode_all(commands), len(commands), timeout)
        except BaseException as error:
            self._discard(link, error)
            raise
        self._give_back(link)
        return replies

    def _borrow(self, timeout: float) -> Link | None:
        try:
            return self._places.pop()
        except IndexError:
            pass
        borrower = _Borrower()
        self._borrowers.append(borrower)
        try:
            self._serve_borrowers()
            if not borrower.served.acquire(timeout=timeout):
                raise LinkError("all our connections are waiting for answers", sent=False)
        except BaseException:
            with self._lock:
                if borrower in self._borrowers:
                    self._borrowers.remove(borrower)
                else:
                    self._give_back(borrower.link)
            raise
        return borrower.link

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

    def _serve_borrowers(self) -> None:
        """Hand places over directly, or a busy thread would keep taking its own back."""
        with self._lock:
            while self._borrowers:
                try:
                    link = self._places.pop()
                except IndexError:
                    return
                borrower = self._borrowers.popleft()
                borrower.link = link
                borrower.served.release()
