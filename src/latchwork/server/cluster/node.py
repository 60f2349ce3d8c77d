"""The life of a node: follow the log until it falls silent, lead until deposed, and so on."""

import asyncio
import contextlib
import logging
import secrets
import time
from typing import Final

from latchwork.common.sockets import refuses_connections
from latchwork.errors import ConfigError
from latchwork.protocol.addresses import parse_address
from latchwork.server.cluster.etcd import Etcd, EtcdError, EtcdRefusal
from latchwork.server.cluster.layout import Keys
from latchwork.server.cluster.replica import Replica
from latchwork.server.cluster.service import ClusterService
from latchwork.server.cluster.term import Deposed, Term
from latchwork.server.cluster.upkeep import Compactor, Roster
from latchwork.server.journals import JournalError
from latchwork.settings import ServerSettings

# etcd holds up to two snapshots and as much log again, within a quota of 2 GiB.
DEFAULT_BUDGET_BYTES: Final = 256 << 20

_POLL_SECONDS: Final = 0.05
_SUSPECT_AFTER_SECONDS: Final = 0.2  # Two heartbeats.
_UPKEEP_SECONDS: Final = 0.25
_RETRY_SECONDS: Final = 0.2

_log = logging.getLogger("latchwork.server")


class ClusterNode:
    _address: str

    def __init__(self, settings: ServerSettings) -> None:
        self._settings = settings
        self._id = secrets.token_hex(8)
        self._etcd = Etcd(settings)
        self._keys = Keys(settings.cluster)
        self._replica = Replica(self._etcd, self._keys)
        self._compactor = Compactor(self._etcd, self._keys, settings.etcd_compact)
        self._term: Term | None = None
        self._last_report = ""
        budget_bytes = settings.max_bytes or DEFAULT_BUDGET_BYTES
        self.service = ClusterService(self._replica, budget_bytes, settings.takeover_after)

    async def run(self, address: str) -> None:
        """Until the service stops. `address` is where clients and other nodes reach it."""
        self._address = address
        roster = Roster(self._etcd, self._keys, address)
        life = asyncio.create_task(self._live(roster))
        try:
            await asyncio.wait([life, self.service.stopped], return_when=asyncio.FIRST_COMPLETED)
            if self._term is None:  # A leader goes on until it has resigned.
                life.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await life
        finally:
            self.service.stop()
            with contextlib.suppress(EtcdError):
                await roster.leave()
            await self._etcd.close()

    async def _live(self, roster: Roster) -> None:
        await self._join(roster)
        upkeep = asyncio.create_task(self._keep_up(roster))
        try:
            while not self.service.stopped.done():
                try:
                    await self._follow()
                    await self._lead()
                except Deposed:
                    pass  # Another standby was quicker.
                except EtcdError as error:
                    await self._bear(error)
        finally:
            upkeep.cancel()

    async def _join(self, roster: Roster) -> None:
        while True:
            try:
                await self._replica.catch_up()
                await self._compactor.check()
                break
            except EtcdRefusal as error:
                raise ConfigError(str(error)) from None
            except EtcdError as error:
                await self._bear(error)
        with contextlib.suppress(EtcdError):
            self.service.name_nodes(await roster.refresh())

    async def _follow(self) -> None:
        """Returns when it is time to take over."""
        replica, silence = self._replica, 0.0
        while True:
            seen, seen_at = replica.stored_head, time.monotonic()
            await replica.catch_up()
            head = replica.head
            if not head.address or head.node == self._id:
                return
            # A slow answer, or a pause of our own, says nothing about the leader.
            waited = _POLL_SECONDS + min(time.monotonic() - seen_at, _POLL_SECONDS)
            silence = silence + waited if replica.stored_head == seen else 0
            if silence >= self._settings.takeover_after:
                return
            if silence >= _SUSPECT_AFTER_SECONDS and await self._has_ended(head.address):
                return
            self.service.excuse = f"this node stands by, and {head.address} leads"
            self._report(logging.INFO, f"standing by in term {head.term}: {head.address} leads")
            await asyncio.sleep(_POLL_SECONDS)

    async def _has_ended(self, address: str) -> bool:
        if address == self._address:
            return True
        with contextlib.suppress(TimeoutError):  # Looking the name up has no timeout of its own.
            async with asyncio.timeout(_POLL_SECONDS):
                leader = parse_address(address)
                return await asyncio.to_thread(refuses_connections, leader, _POLL_SECONDS)
        return False

    async def _lead(self) -> None:
        term = self._term = Term(self._etcd, self._keys, self._replica)
        try:
            await term.begin(self._id, self._address)
            self._report(logging.INFO, f"leading in term {self._replica.head.term}")
            try:
                await self.service.lead(term)
            except (Deposed, EtcdError) as error:
                self.service.step_down(str(error))
                self._report(logging.WARNING, f"no longer leading: {error}")
            except JournalError:
                raise  # This release cannot read the rows.
            except Exception:
                _log.exception("no longer leading")
                self.service.step_down("the server failed; its log has the details")
            else:
                await term.resign()
                self._report(logging.INFO, "handed over")
        finally:
            self._term = None

    async def _keep_up(self, roster: Roster) -> None:
        while True:
            await asyncio.sleep(_UPKEEP_SECONDS)
            with contextlib.suppress(EtcdError):  # Following and leading report an outage.
                self.service.name_nodes(await roster.refresh())
            try:
                if (term := self._term) is not None:
                    await self._etcd.prefer_its_leader()
                    await self._compactor.compact_if_due(term)
            except EtcdError as error:
                if "has been compacted" not in str(error):
                    _log.warning("cannot compact etcd: %s", error)

    async def _bear(self, error: EtcdError) -> None:
        self.service.excuse = str(error)
        self._report(logging.WARNING, str(error))
        await asyncio.sleep(_RETRY_SECONDS)

    def _report(self, level: int, message: str) -> None:
        if message != self._last_report:
            self._last_report = message
            _log.log(level, "%s", message)
