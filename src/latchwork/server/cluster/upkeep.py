"""What a node does in etcd besides the log. No guarantee depends on any of it."""

import logging
import math
import time
from typing import Final

from latchwork.errors import ConfigError
from latchwork.server.cluster.etcd import Etcd, EtcdError, EtcdRefusal, after, get, rpc
from latchwork.server.cluster.layout import ROOT, Keys
from latchwork.server.cluster.term import Term

_LISTED_SECONDS: Final = 15
_COMPACT_EVERY_SECONDS: Final = 10
_COMPACT_EVERY_BYTES: Final = 32 << 20
_LONGEST_HISTORY_SECONDS: Final = 600

_NOT_OURS_ALONE: Final = (
    "etcd holds others' keys, or we may not look, and compaction discards history for all its "
    "users: give --etcd-compact to allow it, or --no-etcd-compact if etcd is compacted otherwise"
)
_MAY_NOT_COMPACT: Final = (
    "etcd lets only a user with the role root compact it, and it would fill up: start etcd with "
    "--auto-compaction-retention=1m and the nodes with --no-etcd-compact, or grant that role"
)
_NOBODY_COMPACTS: Final = (
    "etcd has not been compacted for %d seconds, and may fill up: with --no-etcd-compact, start "
    "etcd with --auto-compaction-retention=1m"
)
_FAR_FUTURE_REVISION: Final = 1 << 62

_log = logging.getLogger("latchwork.server")


class Roster:
    """The addresses of the running nodes, for clients to turn to."""

    def __init__(self, etcd: Etcd, keys: Keys, address: str) -> None:
        self._etcd = etcd
        self._prefix = keys.nodes
        self._key = keys.nodes + address.encode()
        self._listed_at = -math.inf

    async def refresh(self) -> list[str]:
        if time.monotonic() > self._listed_at + _LISTED_SECONDS / 3:
            lease = await self._etcd.call("LeaseGrant", rpc.LeaseGrantRequest(TTL=_LISTED_SECONDS))
            await self._etcd.call("Put", rpc.PutRequest(key=self._key, lease=lease.ID))
            self._listed_at = time.monotonic()
        [found] = await self._etcd.read(get(self._prefix, after(self._prefix)))
        return [pair.key.removeprefix(self._prefix).decode(errors="replace") for pair in found.kvs]

    async def leave(self) -> None:
        await self._etcd.call(
            "DeleteRange", rpc.DeleteRangeRequest(key=self._key), timeout_seconds=0.5
        )


class Compactor:
    """etcd keeps every old head and every trimmed batch until it is compacted."""

    def __init__(self, etcd: Etcd, keys: Keys, is_allowed: bool | None) -> None:
        self._keys = keys
        self._etcd = etcd
        self._is_allowed = is_allowed
        self._compacted_at = time.monotonic()
        self._noted_revision = 0

    async def check(self) -> None:
        if self._is_allowed is not False and not await self._has_the_right():
            raise ConfigError(_MAY_NOT_COMPACT)
        if self._is_allowed is None and await self._is_shared():
            raise ConfigError(_NOT_OURS_ALONE)

    async def compact_if_due(self, term: Term) -> None:
        if self._is_allowed is False:
            await self._check_that_etcd_compacts()
            return
        is_time = time.monotonic() > self._compacted_at + _COMPACT_EVERY_SECONDS
        if not (is_time or term.written_bytes > _COMPACT_EVERY_BYTES):
            return
        self._compacted_at, term.written_bytes = time.monotonic(), 0
        if self._is_allowed is None and await self._is_shared():  # Others may have come since.
            _log.error("etcd is not being compacted, and will fill up: %s", _NOT_OURS_ALONE)
            return
        revision = await self._read_revision()
        try:
            await self._compact(revision)
        except EtcdRefusal:  # etcd has been upgraded, or our rights have changed.
            _log.error("%s", _MAY_NOT_COMPACT)

    async def _check_that_etcd_compacts(self) -> None:
        """etcd does not tell its settings, so only its behaviour can."""
        if self._noted_revision:
            if time.monotonic() < self._compacted_at + _LONGEST_HISTORY_SECONDS:
                return
            old, self._noted_revision = self._noted_revision, 0
            await self._read_revision(as_of=old)  # As it should be, this fails as compacted.
            _log.error(_NOBODY_COMPACTS, _LONGEST_HISTORY_SECONDS)
        self._compacted_at, self._noted_revision = time.monotonic(), await self._read_revision()

    async def _read_revision(self, as_of: int = 0) -> int:
        found = await self._etcd.call(
            "Range", rpc.RangeRequest(key=self._keys.head, revision=as_of)
        )
        return int(found.header.revision)

    async def _compact(self, revision: int) -> None:
        await self._etcd.call("Compact", rpc.CompactionRequest(revision=revision))

    async def _has_the_right(self) -> bool:
        """etcd checks the right before the revision, so asking for a future one changes nothing."""
        try:
            await self._compact(_FAR_FUTURE_REVISION)
        except EtcdRefusal:
            return False
        except EtcdError as error:
            if "future revision" not in str(error):
                raise
        return True

    async def _is_shared(self) -> bool:
        """Other clusters of ours do not count, since they need no history."""
        one_key = {"limit": 1, "keys_only": True}
        try:
            found = await self._etcd.read(
                get(b"\0", ROOT, **one_key), get(after(ROOT), b"\0", **one_key)
            )
        except EtcdRefusal:
            return True
        return any(result.kvs for result in found)
