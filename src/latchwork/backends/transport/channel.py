"""The one connection that all tasks of an event loop share."""

import asyncio
import concurrent.futures
import contextlib
import copy
import ssl
import threading
import types
import weakref
from collections import deque
from collections.abc import Awaitable, Generator, Sequence
from typing import Any, Final

from latchwork.backends.base import LinkError
from latchwork.backends.transport.link import (
    NO_ANSWER,
    NOT_YET,
    RECEIVE_BYTES,
    Dialer,
    Link,
    put_off,
)
from latchwork.protocol.commands import Command
from latchwork.protocol.replies import Reply

# A turn of the loop is sent as one write, unless it is this long: then the server can start on
# the first part while we prepare the rest.
_COMMANDS_PER_WRITE: Final = 16

_NOT_READY: Final = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class Channel:
    """It works the socket itself: with no transport or task, a loop may close at any moment."""

    def __init__(self, loop: asyncio.AbstractEventLoop, dialer: Dialer, timeout: float) -> None:
        self.loop = loop
        self._dialer = dialer
        self._timeout = timeout
        self._link: Link | None = None
        self._is_dialing = False
        self._is_flush_due = False
        self._is_write_blocked = False
        self._was_alone = False  # Whether the last answer was the only one due.
        self._commands: list[Command] = []
        self._unsent: list[asyncio.Future[Reply]] = []  # One for each of the commands.
        self._unanswered: deque[asyncio.Future[Reply]] = deque()
        self._output = bytearray()
        self._watchdog: asyncio.TimerHandle | None = None
        self._progress_at = 0.0
        self.keeps_link = True
        self._dialed_last: list[Link] = []
        weakref.finalize(self, _close_all, self._dialed_last).atexit = False

    def submit(self, command: Command) -> Awaitable[Reply]:
        future = self.loop.create_future()
        self._commands.append(command)
        self._unsent.append(future)
        if self._was_alone:  # Then no company is likely, and waiting for it would cost a turn.
            self._was_alone = False
            self._flush()
            if self._link is not None and self._link.is_near:
                return self._await_from_nearby(self._link, future)
        elif not self._is_flush_due:
            self._is_flush_due = True
            self.loop.call_soon(self._end_turn)
        elif len(self._commands) >= _COMMANDS_PER_WRITE:
            self._flush()
        return future

    def _is_on_its_loop(self) -> bool:
        return asyncio._get_running_loop() is self.loop  # noqa: SLF001 - The public one raises.

    def can_be_borrowed(self) -> bool:
        is_elsewhere = self.loop.is_running() and not self._is_on_its_loop()
        return is_elsewhere and self._link is not None

    def call_all(self, commands: Sequence[Command], timeout: float) -> list[Reply]:
        """From another thread, which blocks while the loop does the work."""
        outcome: concurrent.futures.Future[list[Reply | BaseException]]
        outcome = concurrent.futures.Future()

        def send() -> None:
            if outcome.set_running_or_notify_cancel():
                futures = [self.loop.create_future() for _ in commands]
                self._commands += commands
                self._unsent += futures
                answered = asyncio.gather(*futures, return_exceptions=True)
                answered.add_done_callback(lambda _: outcome.set_result(answered.result()))
                self._flush()

        try:
            self.loop.call_soon_threadsafe(send)
            answers = outcome.result(timeout)
        except (RuntimeError, TimeoutError):  # The loop has closed, or is held up.
            raise LinkError("timed out", sent=not outcome.cancel()) from None
        replies = [answer for answer in answers if isinstance(answer, Reply)]
        if len(replies) < len(answers):
            cause = next(answer for answer in answers if not isinstance(answer, Reply))
            raise LinkError(str(cause), sent=True)
        return replies

    def close(self) -> None:
        """From any thread."""
        self.keeps_link = False
        if self.loop.is_running():
            with contextlib.suppress(RuntimeError):  # It has closed meanwhile.
                self.loop.call_soon_threadsafe(self._drop_link_if_idle)
                if not self._is_on_its_loop():
                    return
        self._drop_link_if_idle()

    @types.coroutine
    def _await_from_nearby(
        self, link: Link, future: "asyncio.Future[Reply]"
    ) -> Generator[Any, None, Reply]:
        """The loop makes a turn while the server works, and needs none to bring the answer."""
        try:
            yield
        except BaseException:
            future.cancel()
            raise
        if self._link is link and not future.done() and link.poll_briefly():
            self._read()
        return (yield from future)

    def _end_turn(self) -> None:
        self._is_flush_due = False
        self._flush()

    def _flush(self) -> None:
        link = self._link
        if not self._commands:
            return
        if link is None:
            if not self._is_dialing:
                self._is_dialing = True
                # On a thread, so that connecting is written once. Not the loop's executor, which
                # may be full of calls that wait for us.
                try:
                    threading.Thread(target=self._dial, name="latchwork-dial", daemon=True).start()
                except RuntimeError:  # No thread is to be had, as in an `atexit` handler.
                    self._dial()
            return
        if link.takes_turns and self._unanswered:
            return
        commands, self._commands = self._commands, []
        if not self._unanswered:
            self._progress_at = self.loop.time()
            if self._watchdog is None:
                self._watchdog = self.loop.call_later(self._timeout, self._check_progress)
        self._unanswered += self._unsent
        self._unsent.clear()
        try:
            self._output += link.codec.encode_all(commands)
        except Exception as error:
            self._fail(error)
            return
        if not self._is_write_blocked:
            self._write()

    def _dial(self) -> None:
        outcome: Link | Exception
        try:
            outcome = self._dialer.dial(self._timeout)
            self._dialed_last[:] = [outcome]
        except Exception as error:
            outcome = error
        try:
            self.loop.call_soon_threadsafe(self._dialed, outcome)
        except RuntimeError:  # The loop has closed.
            if isinstance(outcome, Link):
                outcome.close()

    def _dialed(self, outcome: Link | Exception) -> None:
        self._is_dialing = False
        waiting = [
            (command, future)
            for command, future in zip(self._commands, self._unsent, strict=True)
            if not future.done()
        ]
        if isinstance(outcome, Exception):
            self._commands, self._unsent = [], []
            for _, future in waiting:
                future.set_exception(copy.copy(outcome))
            return
        self._commands = [command for command, _ in waiting]
        self._unsent = [future for _, future in waiting]
        self._link = outcome
        outcome.sock.setblocking(False)
        self.loop.add_reader(outcome.sock.fileno(), self._read)
        self._flush()
        if not self.keeps_link:
            self._drop_link_if_idle()

    def _write(self) -> None:
        assert self._link is not None
        sock = self._link.sock
        try:
            del self._output[: sock.send(self._output)]
        except _NOT_READY:
            pass
        except OSError as error:
            self._fail(LinkError(str(error), sent=True))
            return
        if bool(self._output) != self._is_write_blocked:
            self._is_write_blocked = bool(self._output)
            if self._is_write_blocked:
                self.loop.add_writer(sock.fileno(), self._write)
            else:
                self.loop.remove_writer(sock.fileno())

    def _read(self) -> None:
        link = self._link
        assert link is not None
        try:
            # More than a TLS record, so nothing stays behind in the TLS layer unseen by the loop.
            data = link.sock.recv(RECEIVE_BYTES)
            if not data:
                raise ConnectionResetError("the server closed the connection")
            replies = link.codec.decode(data)
            if len(replies) > len(self._unanswered):
                raise ConnectionResetError("the server answered a call that was not made")
        except _NOT_READY:
            return
        except (*NO_ANSWER, LinkError) as error:
            self._fail(LinkError(str(error), sent=True))
            return
        self._progress_at = self.loop.time()
        self._was_alone = len(self._unanswered) == 1 and len(replies) == 1 and not self._commands
        next_future = self._unanswered.popleft
        for reply in replies:
            future = next_future()
            if future.done():
                continue
            if reply.status == NOT_YET:
                future.set_exception(put_off(reply))
            else:
                future.set_result(reply)
        if link.takes_turns:
            self._flush_soon()
        if not self.keeps_link:
            self._drop_link_if_idle()

    def _check_progress(self) -> None:
        self._watchdog = None
        if self._unanswered:
            self._read()  # The loop, not the server, may have been the slow one.
        if self._unanswered:
            left = self._progress_at + self._timeout - self.loop.time()
            if left > 0.001:
                self._watchdog = self.loop.call_later(left, self._check_progress)
            else:
                self._fail(LinkError("timed out", sent=True))

    def _fail(self, error: Exception) -> None:
        self._drop_link()
        while self._unanswered:
            future = self._unanswered.popleft()
            if not future.done():
                # A copy each, or every task would add to one traceback.
                future.set_exception(copy.copy(error))
        self._flush_soon()

    def _flush_soon(self) -> None:
        """For commands that were held back. The tasks just answered can still add theirs."""
        if self._commands and not self._is_flush_due:
            self._is_flush_due = True
            self.loop.call_soon(self._end_turn)

    def _drop_link_if_idle(self) -> None:
        # A loop that has only paused still gets its answers, and drops the link after the last.
        if not self._unanswered or self.loop.is_closed():
            self._drop_link()

    def _drop_link(self) -> None:
        link, self._link = self._link, None
        if link is None:
            return
        if not self.loop.is_closed():
            self.loop.remove_reader(link.sock.fileno())
            self.loop.remove_writer(link.sock.fileno())
        link.close()
        self._output.clear()
        self._is_write_blocked = False


def _close_all(links: list[Link]) -> None:
    for link in links:
        link.close()
