"""Real links whose far ends the test itself works, in the words of Redis."""

import contextlib
import socket
import threading

import hiredis
import pytest

from latchwork.backends.redis.codec import RedisCodec
from latchwork.backends.redis.scripts import all_scripts
from latchwork.backends.transport.link import Link
from tests.support.servers import eventually


class Peer:
    """Its commands have numbers for keys, and the right reply to each is that number."""

    def __init__(self):
        near, self.sock = socket.socketpair()
        self.sock.settimeout(30)
        self.link = Link(near, RedisCodec(all_scripts()))
        self.heard = []
        self._reader = hiredis.Reader()

    def read(self, count):
        """What has come by the time that there are this many. Fewer if the link is closed."""
        numbers = []
        while len(numbers) < count and (data := self.sock.recv(1 << 16)):
            self._reader.feed(data)
            numbers += [int(words[3]) for words in iter(self._reader.gets, False)]
        self.heard += numbers
        return numbers

    def answer(self, *numbers):
        self.sock.sendall(b"".join(b":%d\r\n" % number for number in numbers))

    def answer_all(self):
        def echo():
            with contextlib.suppress(OSError):
                while numbers := self.read(1):
                    self.answer(*numbers)

        threading.Thread(target=echo, daemon=True).start()


class Dialer:
    name = "the test"

    def __init__(self):
        self.peers = []
        self.answers_all = False

    def dial(self, timeout, wakeups_for=None):
        self.peers.append(peer := Peer())
        if self.answers_all:
            peer.answer_all()
        return peer.link

    def peer(self, index):
        return eventually(lambda: self.peers[index:], "a connection")[0]


@pytest.fixture
def dialer():
    yield (dialer := Dialer())
    for peer in dialer.peers:
        peer.link.close()
        peer.sock.close()
