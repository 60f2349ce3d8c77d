"""The server that `local://` clients start: `python -m latchwork.server.local DIRECTORY LOCK`.

LOCK is an inherited descriptor that holds the directory's lock, which the server keeps for life.
The command itself ends once the server is listening in the background, or has failed to start.
"""

import asyncio
import contextlib
import fcntl
import logging
import operator
import os
import re
import signal
import socket
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Final

import uvloop

from latchwork import localdir
from latchwork.engine.engine import USERS_DATA, ProcessRow
from latchwork.engine.world import RowId
from latchwork.protocol.frames import Message
from latchwork.protocol.ids import INBOX_LENGTH
from latchwork.protocol.limits import DEFAULT_BUDGET_BYTES
from latchwork.protocol.process import Process
from latchwork.server.connection import Connection
from latchwork.server.journals import Journal, JournalError
from latchwork.server.journals.sqlite import SqliteJournal
from latchwork.server.service import Peer, Service
from latchwork.version import __version__

IDLE_SECONDS: Final = 60.0

_ROUND_SECONDS: Final = 0.25
# A dying process closes its sockets a moment before it shows as gone.
_LOOKS_AFTER_PARTING: Final = (0.002, 0.02, 0.08)
_BACKLOG: Final = 4096

_table_of: Final = operator.itemgetter(0)


class LocalService(Service):
    """It frees the leases of processes that have ended, and stops when it is not needed."""

    def __init__(self, journal: Journal, directory: Path, idle_seconds: float) -> None:
        super().__init__(journal, DEFAULT_BUDGET_BYTES)
        self._socket = directory / localdir.SOCKET_FILE
        self._socket_status = self._socket.stat()
        self._idle_seconds = idle_seconds
        self._active_at = self._checked_at = self._loop.time()
        self._applied_by_last_round = 0
        self._loop.call_soon(self._make_round)

    def meet_release(self, release: str) -> None:
        if _release_numbers(release) > _release_numbers(__version__):
            self.stop()  # That client will start its own release on our data.
        super().meet_release(release)

    def admit(self, peer: Peer, hello: Message) -> None:
        super().admit(peer, hello)
        self._active_at = self._loop.time()
        if hello.HasField("process") and peer.inbox not in self.engine.processes:
            process = Process(hello.process.pid, hello.process.started, hello.process.realm)
            self.engine.processes.put(peer.inbox, ProcessRow(process))

    def part(self, peer: Peer) -> None:
        if peer in self.peers:
            for delay in _LOOKS_AFTER_PARTING:
                self._loop.call_later(delay, self._free_the_dead, [peer.inbox])
        super().part(peer)

    def _make_round(self) -> None:
        if self.stopped.done():
            return
        self._loop.call_later(_ROUND_SECONDS, self._make_round)
        self._free_the_dead(list(self.engine.processes))
        now = self._loop.time()
        if self.applied != self._applied_by_last_round:
            self._applied_by_last_round, self._active_at = self.applied, now
        if not self._has_its_socket():
            self.stop()  # Our directory was removed, and a new one gets a new server.
        elif now >= self._checked_at + self._idle_seconds / 4:
            self._checked_at = now
            leased = {row_id[2][:INBOX_LENGTH] for row_id, _ in self.engine.leases()}
            self._forget(self.engine.processes.keys() - leased)
            if not leased and now >= self._active_at + self._idle_seconds:
                self.stop()

    def _has_its_socket(self) -> bool:
        try:
            return os.path.samestat(self._socket.stat(), self._socket_status)
        except OSError:
            return False

    def _free_the_dead(self, inboxes: list[str]) -> None:
        engine, processes = self.engine, self.engine.processes
        dead = {i for i in inboxes if i in processes and processes[i].process.is_certainly_gone()}
        if dead and not self.stopped.done():
            theirs = [row_id for row_id, _ in engine.leases() if row_id[2][:INBOX_LENGTH] in dead]
            engine.expire(theirs, self.clock.now_us())
            self._forget(dead)
            self.commit()

    def _forget(self, inboxes: set[str]) -> None:
        """Not while connected: calls may still be waiting in the socket."""
        for inbox in inboxes - {peer.inbox for peer in self.peers}:
            self.engine.processes.drop(inbox)


def holds_users_data(row_ids: Iterable[RowId]) -> bool:
    """Other rows need no fsync: a power cut ends the processes that they are about."""
    return not USERS_DATA.isdisjoint(map(_table_of, row_ids))


def _release_numbers(release: str) -> list[int]:
    return [int(number) for number in re.findall("[0-9]{1,9}", release)[:3]]


async def serve(directory: Path, ready: int, idle_seconds: float = IDLE_SECONDS) -> None:
    loop = asyncio.get_running_loop()
    with contextlib.closing(SqliteJournal(directory, holds_users_data)) as journal:
        for path in directory.glob(f"{journal.path.name}*"):
            localdir.share(path, directory)
        listener = _bind(directory)
        service = LocalService(journal, directory, idle_seconds)
        loop.add_signal_handler(signal.SIGTERM, service.stop)
        server = await loop.create_unix_server(
            lambda: Connection(service), sock=listener, backlog=_BACKLOG
        )
        os.write(ready, b"\n")
        os.close(ready)
        with contextlib.closing(server):
            await service.stopped


def _bind(directory: Path) -> socket.socket:
    (directory / localdir.SOCKET_FILE).unlink(missing_ok=True)  # We hold the lock, so it is stale.
    listener = socket.socket(socket.AF_UNIX)
    with localdir.socket_path(directory) as path:
        listener.bind(path)
    localdir.share(directory / localdir.SOCKET_FILE, directory)
    return listener


def _take_over_lock(directory: Path, inherited: int) -> bool:
    """A child that the starter forked meanwhile shares `inherited`, and could outlive us."""
    own = localdir.open_shared(directory, localdir.LOCK_FILE)
    fcntl.flock(inherited, fcntl.LOCK_UN)
    os.close(inherited)
    try:
        fcntl.flock(own, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:  # Another client has come between, and starts the server.
        return False
    return True


def main(directory: Path, lock: int, idle_seconds: float = IDLE_SECONDS) -> None:
    if not _take_over_lock(directory, lock):
        return
    os.umask(0o077)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())  # The starter's would be inherited.
    logging.basicConfig(format="%(asctime)s %(message)s")
    started, ready = os.pipe()
    if os.fork():  # So that the server is nobody's child, and leaves no zombie.
        os.close(ready)
        os._exit(0 if os.read(started, 1) else 1)
    os.close(started)
    try:
        uvloop.run(serve(directory, ready, idle_seconds))
    except (JournalError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
