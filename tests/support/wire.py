"""A bare connection to a server, for tests that choose every byte."""

import contextlib
import socket

from latchwork.protocol import frames
from latchwork.protocol.commands import Acquire
from latchwork.protocol.ids import RequestIds
from latchwork.protocol.limits import MAX_FRAME_BYTES


class Wire:
    def __init__(self, port, greet=True):
        self.sock = socket.create_connection(("127.0.0.1", port), 20)
        self.ids = RequestIds()
        self._reader = frames.FrameReader()
        self._reader.max_bytes = MAX_FRAME_BYTES
        self._frames = []
        if greet:
            self.sock.sendall(self.hello())
            self.greeting = self.frame()

    def hello(self, **changes):
        hello = {"protocol": frames.PROTOCOL_VERSION, "inbox": self.ids.inbox}
        return frames.pack(hello=hello | changes)

    def frame(self):
        """The next one, or None at the end."""
        while not self._frames:
            data = b""
            with contextlib.suppress(ConnectionResetError):
                data = self.sock.recv(1 << 16)
            if not data:
                return None
            self._frames += self._reader.feed(data)
        return self._frames.pop(0)

    def rest(self):
        return list(iter(self.frame, None))

    def send(self, *commands):
        self.sock.sendall(frames.pack_calls(commands))

    def call_all(self, commands):
        self.send(*commands)
        replies = []
        while len(replies) < len(commands):
            frame = self.frame()
            assert frame is not None, "the server closed the connection"
            assert not frame.HasField("failure"), frame.failure.message
            replies += frames.unpack_replies(frame)
        return replies

    def call(self, command):
        return self.call_all([command])[0]

    def acquire(self, key, lease=60, max_waiters=0, owner="test"):
        """The command, which is not sent."""
        return Acquire(key, self.ids.take(), owner, int(lease * 1e6), 1, 1, max_waiters)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.sock.close()
