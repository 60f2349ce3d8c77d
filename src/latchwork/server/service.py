"""Applies commands, commits the rows that changed, and only then lets replies and hints leave."""

import asyncio
import gc
import logging
from collections.abc import Iterable, Sequence
from typing import Final, Protocol

from latchwork.clock import BackendClock
from latchwork.engine.admin import ForTheServer
from latchwork.engine.engine import DamagedRow, Engine, decode_rows, encode_row
from latchwork.engine.world import Mark, RowId
from latchwork.protocol.commands import Command
from latchwork.protocol.frames import TRY_AGAIN, FrameError, Message
from latchwork.protocol.ids import INBOX_LENGTH
from latchwork.protocol.replies import FAULT, Reply, refusal
from latchwork.server.describing import list_nodes
from latchwork.server.journals import Journal, JournalError

_SWEEP_SECONDS: Final = 0.1
_NAMES_PER_SWEEP: Final = 200
_MOST_NAMES_PER_SWEEP: Final = 20_000  # More than calls can add, and too few to delay a heartbeat.

_GRACE_PER_ROW_US: Final = 20  # More than a row takes to load, so that no seat lapses meanwhile.

_REPLY_OVERHEAD_BYTES: Final = 256
_MOST_OWED_BYTES: Final = 1 << 20
_FULL_BATCH_BYTES: Final = 2 << 20
_BULKY_BYTES: Final = 128 << 10

_log = logging.getLogger("latchwork.server")


class Peer(Protocol):
    """A connection that has said HELLO."""

    inbox: str
    wants_hints: bool
    owed_bytes: int
    """The size of the replies that have been made for it since it was last sent any."""

    def proceed(self) -> None: ...

    def send_replies(self, replies: Sequence[Reply]) -> None: ...

    def send_hints(self, hints: Sequence[str]) -> None: ...

    def send_cluster(self) -> None: ...

    def dismiss(self, cause: int, message: str) -> None: ...


def build_engine(
    stored: Iterable[tuple[RowId, bytes]], budget_bytes: int, not_before_us: int = 0
) -> tuple[Engine, BackendClock]:
    gc.disable()  # It would find nothing, and make a takeover half as long again.
    try:
        rows = decode_rows(stored)
        marks = [row.written_at for _, row in rows if isinstance(row, Mark)]
        clock = BackendClock(max([not_before_us, *marks]))
        engine = Engine(budget_bytes)
        engine.restore(rows, clock.now_us(), len(rows) * _GRACE_PER_ROW_US)
    except DamagedRow as error:
        raise JournalError(f"the data is damaged, or from a newer release: {error}") from None
    finally:
        gc.enable()
    return engine, clock


class Service:
    def __init__(self, journal: Journal | None, budget_bytes: int) -> None:
        self._journal = journal
        self.budget_bytes = budget_bytes
        self._loop = asyncio.get_running_loop()
        self.peers: set[Peer] = set()
        self._listeners: dict[str, Peer] = {}
        self._unsent: dict[Peer, list[Reply]] = {}
        self._batch_bytes = 0
        self._deferred: dict[Peer, None] = {}
        self._is_commit_due = False
        self._names_at_last_sweep = 0
        self.applied = 0
        self.stopped: asyncio.Future[None] = self._loop.create_future()
        """Ends with the error, if one has made it stop."""
        self.engine, self.clock = self._load()
        self._sweeper = self._loop.call_later(_SWEEP_SECONDS, self._sweep)

    def meet_release(self, release: str) -> None:
        """Comes before the protocol is settled. Raises `FrameError` to refuse the client."""
        if self.stopped.done():
            raise FrameError(TRY_AGAIN, "the server is stopping")

    def describe_cluster(self) -> dict[str, object] | None:
        return None

    def copy_rows(self) -> Iterable[tuple[RowId, bytes]]:
        return [(row_id, encode_row(row)) for row_id, row in self.engine.rows()]

    def admit(self, peer: Peer, hello: Message) -> None:
        self.peers.add(peer)
        if peer.wants_hints:
            self._listeners[peer.inbox] = peer

    def part(self, peer: Peer) -> None:
        """This frees nothing that it holds: only release or expiry does."""
        self.peers.discard(peer)
        self._deferred.pop(peer, None)
        if self._listeners.get(peer.inbox) is peer:
            del self._listeners[peer.inbox]

    def submit(self, peer: Peer, commands: Sequence[Command], size: int) -> int:
        """Apply the first few of these, which took `size` bytes to send, and say how many.

        A bulky call waits for a batch with room, so that a renewal never queues behind many.
        """
        owed = peer.owed_bytes
        if owed >= _MOST_OWED_BYTES:
            return 0
        if size >= _BULKY_BYTES and self._batch_bytes >= _FULL_BATCH_BYTES:
            self._deferred[peer] = None
            return 0
        apply, now_us = self.engine.apply, self.clock.now_us()
        replies, count = self._unsent.setdefault(peer, []), 0
        for command in commands:
            try:
                reply = apply(command, now_us)
            except ForTheServer:
                reply = list_nodes(self)
            except Exception:
                _log.exception("a %s of %r failed", type(command).__name__, command.key)
                reply = refusal(FAULT, "the server failed; its log has the details")
            replies.append(reply)
            count += 1
            if reply.values:
                owed += sum(map(len, reply.values))
                if owed >= _MOST_OWED_BYTES:
                    break
        self._batch_bytes += size + owed - peer.owed_bytes
        peer.owed_bytes = owed + count * _REPLY_OVERHEAD_BYTES
        self.applied += count
        return count

    def reply_after_commit(self, peer: Peer, reply: Reply) -> None:
        self._unsent.setdefault(peer, []).append(reply)
        self.applied += 1
        self.commit_soon()

    def commit_soon(self) -> None:
        """All that arrives in this turn of the loop shares one commit."""
        if self._journal is None or len(self.peers) == 1:
            self.commit()
        elif not self._is_commit_due:
            self._is_commit_due = True
            self._loop.call_soon(self.commit)

    def commit(self) -> None:
        self._is_commit_due = False
        unsent, changes = self._close_batch(), self.engine.take_changes()
        if changes and self._journal is not None and not self.stopped.done():
            try:
                self._journal.commit(changes)
            except Exception as error:
                self._start_over(error)
                return
        if not self.stopped.done():
            self._answer(unsent, self.engine.take_hints() if self.engine.world.hints else ())

    def stop(self, error: Exception | None = None) -> None:
        if self.stopped.done():
            return
        if error is None:
            self.commit()
        self._sweeper.cancel()
        self._dismiss_all("the server is stopping")
        if error is not None:
            self.stopped.set_exception(error)
        elif not self.stopped.done():
            self.stopped.set_result(None)

    def _close_batch(self) -> dict[Peer, list[Reply]]:
        unsent, self._unsent, self._batch_bytes = self._unsent, {}, 0
        if self._deferred:
            self._loop.call_soon(self._call_deferred)
        return unsent

    def _answer(self, unsent: dict[Peer, list[Reply]], hints: Sequence[str]) -> None:
        if hints:  # First, since a whole line may be waiting on one.
            self._send_hints(hints)
        for peer, replies in unsent.items():
            peer.send_replies(replies)

    def _dismiss_all(self, cause: str) -> None:
        for peer in list(self.peers):
            peer.dismiss(TRY_AGAIN, cause)
            self.part(peer)

    def _call_deferred(self) -> None:
        deferred, self._deferred = self._deferred, {}
        for peer in deferred:
            peer.proceed()

    def _send_hints(self, hints: Sequence[str]) -> None:
        by_inbox: dict[str, list[str]] = {}
        for hint in hints:
            by_inbox.setdefault(hint[:INBOX_LENGTH], []).append(hint)
        for inbox, its_hints in by_inbox.items():
            if (listener := self._listeners.get(inbox)) is not None:
                listener.send_hints(its_hints)

    def _load(self) -> tuple[Engine, BackendClock]:
        return build_engine(self._journal.load() if self._journal else (), self.budget_bytes)

    def _start_over(self, error: Exception) -> None:
        """Memory is ahead of the journal, so nothing from it may ever be answered."""
        _log.error("%s", error)
        self._dismiss_all(str(error))
        try:
            self.engine, self.clock = self._load()
        except JournalError as worse:
            self.stop(worse)

    def _sweep(self) -> None:
        self._sweeper = self._loop.call_later(_SWEEP_SECONDS, self._sweep)
        growth = max(0, len(self.engine.names) - self._names_at_last_sweep)
        most = min(_NAMES_PER_SWEEP + 2 * growth, _MOST_NAMES_PER_SWEEP)
        self.engine.sweep(self.clock.now_us(), most)
        self._names_at_last_sweep = len(self.engine.names)
        self.commit()
