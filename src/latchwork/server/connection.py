"""One client's connection. Whatever it sends costs no more than the connection itself."""

import asyncio
import logging
from collections.abc import Sequence
from typing import Final, cast

from latchwork.protocol import frames
from latchwork.protocol.commands import Command
from latchwork.protocol.frames import (
    MALFORMED,
    TRY_AGAIN,
    WRONG_VERSION,
    FrameError,
    FrameReader,
    Message,
)
from latchwork.protocol.ids import INBOX_LENGTH
from latchwork.protocol.limits import MAX_FRAME_BYTES
from latchwork.protocol.replies import Reply
from latchwork.server.backups import BackupSession
from latchwork.server.service import Service
from latchwork.version import __version__

_HELLO_SECONDS: Final = 10
_FAREWELL_SECONDS: Final = 1

_log = logging.getLogger("latchwork.server")


class Connection(asyncio.Protocol):
    _transport: asyncio.Transport
    _timer: asyncio.TimerHandle
    _backup_step: asyncio.Task[None]

    def __init__(self, service: Service) -> None:
        self._service = service
        self._reader = FrameReader()
        self._is_greeted = self._is_dismissed = self._is_congested = self._is_paused = False
        self._backlog: list[Command] = []  # While there is any, nothing more is read.
        self._backlog_bytes = 0
        self._unanswered = 0
        self._ending: FrameError | None = None  # It waits for the replies to earlier calls.
        self._backup: BackupSession | None = None
        self.owed_bytes = 0
        self.inbox = ""
        self.wants_hints = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._timer = asyncio.get_running_loop().call_later(
            _HELLO_SECONDS, self.dismiss, MALFORMED, f"no HELLO came in {_HELLO_SECONDS} seconds"
        )

    def connection_lost(self, error: Exception | None) -> None:
        self._is_dismissed = True
        self._backup = None  # It may hold a copy of the whole state.
        self._timer.cancel()
        self._service.part(self)

    def data_received(self, data: bytes) -> None:
        if self._is_dismissed or self._ending:
            return
        self._backlog_bytes += len(data)
        try:
            for frame in self._reader.feed(data):
                if not self._is_greeted:
                    self._greet(frame)
                elif commands := frames.unpack_calls(frame):
                    self._backlog += commands
                elif frame.HasField("backup"):
                    self._take_backup_step(frame.backup)
                else:
                    raise FrameError(MALFORMED, "after HELLO, every frame must hold calls")
        except FrameError as error:
            if error.cause != TRY_AGAIN:
                _log.warning("dropped %s: %s", self._transport.get_extra_info("peername"), error)
            self._ending = error
        self.proceed()

    def eof_received(self) -> bool:
        self._ending = self._ending or FrameError(TRY_AGAIN, "the client has stopped sending")
        self.proceed()
        return not self._is_dismissed

    def pause_writing(self) -> None:
        self._is_congested = True

    def resume_writing(self) -> None:
        self._is_congested = False
        asyncio.get_running_loop().call_soon(self.proceed)

    def proceed(self) -> None:
        """Have as much of the backlog applied as there is room for."""
        if self._is_dismissed or self._transport.is_closing():
            return
        backlog = self._backlog
        if backlog and not self._is_congested:
            count = self._service.submit(self, backlog, self._backlog_bytes)
            if count:
                del backlog[:count]
                self._unanswered += count
                if not backlog:
                    self._backlog_bytes = 0
                self._service.commit_soon()
        if self._ending and not backlog and not self._unanswered:
            self.dismiss(self._ending.cause, str(self._ending))
        elif self._is_paused != bool(backlog):
            self._is_paused = not self._is_paused
            (self._transport.pause_reading if backlog else self._transport.resume_reading)()

    def send_replies(self, replies: Sequence[Reply]) -> None:
        self._unanswered -= len(replies)
        self.owed_bytes = 0
        if not self._is_dismissed and not self._transport.is_closing():
            self._transport.write(frames.pack_replies(replies))
            if self._backlog or self._ending:
                asyncio.get_running_loop().call_soon(self.proceed)

    def send_hints(self, hints: Sequence[str]) -> None:
        self._send_news(hints=hints)

    def send_cluster(self) -> None:
        self._send_news(cluster=self._service.describe_cluster())

    def dismiss(self, cause: int, message: str) -> None:
        if self._is_dismissed or self._transport.is_closing():
            return
        self._is_dismissed = True
        self._service.part(self)
        failure = {"cause": cause, "message": message}
        cluster = self._service.describe_cluster() if cause == TRY_AGAIN else None
        self._transport.write(frames.pack(failure=failure, cluster=cluster))
        # Closing with input unread would reset the connection, and could lose the message.
        if self._transport.can_write_eof():
            self._transport.write_eof()
        self._timer.cancel()
        loop = asyncio.get_running_loop()
        self._timer = loop.call_later(_FAREWELL_SECONDS, self._transport.abort)

    def _send_news(self, **fields: object) -> None:
        """A client can do without it, so none is kept for one that is not reading."""
        if not (self._is_dismissed or self._is_congested or self._transport.is_closing()):
            self._transport.write(frames.pack(**fields))

    def _take_backup_step(self, step: Message) -> None:
        if self._backlog or self._unanswered or self._is_congested:
            raise FrameError(MALFORMED, "a step of a backup must wait for all earlier replies")
        self._unanswered += 1
        self._backlog_bytes = 0
        self._backup = self._backup or BackupSession(self._service, self)
        self._backup_step = asyncio.create_task(self._backup.take_step(step))

    def _greet(self, frame: Message) -> None:
        if not frame.HasField("hello"):
            raise FrameError(MALFORMED, "the first frame must be a HELLO")
        hello = frame.hello
        self._service.meet_release(hello.release)
        if hello.protocol != frames.PROTOCOL_VERSION:
            raise FrameError(
                WRONG_VERSION,
                f"this server, release {__version__}, speaks protocol {frames.PROTOCOL_VERSION} "
                f"and not {hello.protocol}; upgrade the older side",
            )
        if len(hello.inbox) != INBOX_LENGTH:
            raise FrameError(MALFORMED, f"HELLO needs an inbox of {INBOX_LENGTH} characters")
        self.inbox, self.wants_hints = hello.inbox, hello.wants_hints
        self._service.admit(self, hello)
        self._timer.cancel()
        self._is_greeted = True
        self._reader.max_bytes = MAX_FRAME_BYTES
        welcome = {"protocol": frames.PROTOCOL_VERSION, "release": __version__}
        self._transport.write(
            frames.pack(welcome=welcome, cluster=self._service.describe_cluster())
        )
