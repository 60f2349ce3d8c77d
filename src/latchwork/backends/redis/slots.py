"""Which node of a Redis Cluster serves which key."""

import binascii
import concurrent.futures
import functools
import random
import threading
import time
from collections.abc import Callable, Sequence
from typing import Final, NamedTuple, TypeAlias

from latchwork.backends.base import BRIDGE_MARK, LinkError
from latchwork.backends.redis.canvassing import canvass, first_answer
from latchwork.backends.redis.clearance import Verdict
from latchwork.backends.redis.connections import converse
from latchwork.backends.redis.target import HostAndPort, Target
from latchwork.common.clock import run_aside
from latchwork.common.signals import shielded
from latchwork.common.sockets import refuses_connections
from latchwork.errors import LatchworkError
from latchwork.protocol.addresses import Address, format_address

SLOTS: Final = 16384

_REST_SECONDS: Final = 0.1

Owners: TypeAlias = list[HostAndPort | None]


class _NodeView(NamedTuple):
    """What one node believes."""

    owners: Owners
    replicas: dict[HostAndPort, set[HostAndPort]]
    """Of each primary, less those that the cluster has given up."""


@functools.lru_cache(maxsize=1024)
def slot_of(key: str) -> int:
    """A command has one key, so users' braces only choose its slot, as they would elsewhere."""
    name = key.removeprefix(BRIDGE_MARK)
    tag, closing, _ = name.partition("{")[2].partition("}")
    return binascii.crc_hqx((tag if tag and closing else name).encode(), 0) % SLOTS


class SlotMap:
    def __init__(
        self, target: Target, timeout: float, on_primaries: Callable[[set[HostAndPort]], None]
    ) -> None:
        self.owners: Owners = [None] * SLOTS
        self.failure: Exception | None = None
        """Of the latest refresh."""
        self._target = target
        self._timeout = timeout
        self._on_primaries = on_primaries
        self._replicas: dict[HostAndPort, set[HostAndPort]] = {}
        self._lock = threading.Lock()
        self._refreshing: concurrent.futures.Future[None] | None = None
        self._rests_until = 0.0

    def refresh(self) -> "concurrent.futures.Future[None]":
        """Ask the cluster on a thread, unless that is under way."""
        return shielded(self._start_refreshing)

    def _start_refreshing(self) -> "concurrent.futures.Future[None]":
        with self._lock:
            future = self._refreshing
            if future is not None and not future.done():
                return future
            future = self._refreshing = concurrent.futures.Future()
            future.set_running_or_notify_cancel()  # One caller must not cancel it for the others.
        run_aside("latchwork-slots", functools.partial(self._refresh, future))
        return future

    def count_replicas(self, primary: HostAndPort) -> int:
        return len(self._replicas.get(primary, ()))

    def vouch(self, primary: HostAndPort, confirming: Sequence[str], timeout: float) -> Verdict:
        """Most primaries, who would vote on a failover, must still take it for one."""
        voters, timeout_seconds = {primary, *self._replicas}, min(timeout / 2, 0.5)
        outcomes = canvass(voters, self._ask, timeout_seconds, stagger=0)
        views = [view.replicas for _, view in outcomes if isinstance(view, _NodeView)]
        is_primary = all(primary in view for view in views) and 2 * len(views) >= len(voters)
        if confirming:  # The replica with the most writes is promoted.
            return Verdict(is_primary)
        listed = {replica for view in views for replica in view.get(primary, ())}
        # The cluster takes `cluster-node-timeout` to conclude that a replica has exited.
        alive = (
            format_address(at) for at in listed if not refuses_connections(at, timeout_seconds / 4)
        )
        return Verdict(is_primary, next(alive, ""))

    def locate(self, host: str | None, port: int, speaker: Address) -> HostAndPort:
        """A node that does not know its own host means the one at which we have reached it."""
        return self._target.remap((speaker[0] if host in (None, "", "?") else str(host), port))

    def _refresh(self, future: "concurrent.futures.Future[None]") -> None:
        try:
            time.sleep(max(0.0, self._rests_until - time.monotonic()))
            # In a new order each time: a node that is cut off from the rest has an old map.
            nodes = list({*self._target.addresses, *self._replicas}.union(*self._replicas.values()))
            random.shuffle(nodes)
            _, (self.owners, self._replicas) = first_answer(nodes, self._ask, self._timeout)
            self._on_primaries(set(self._replicas))
            self.failure = None
        except (LinkError, LatchworkError) as error:
            self.failure = error
        finally:
            self._rests_until = time.monotonic() + _REST_SECONDS
            future.set_result(None)

    def _ask(self, node: Address) -> _NodeView:
        name = f"Redis at {format_address(node)}"
        with converse(name, node, self._target.login, self._timeout) as talk:
            ranges = talk.ask("CLUSTER", "SLOTS")
        if not ranges:
            raise LinkError(f"{name} knows of no slots", sent=False)
        owners: Owners = [None] * SLOTS
        replicas: dict[HostAndPort, set[HostAndPort]] = {}
        for first, last, *servers in ranges:
            found = [self.locate(host and host.decode(), port, node) for host, port, *_ in servers]
            owners[first : last + 1] = [found[0]] * (last + 1 - first)
            replicas[found[0]] = set(found[1:])
        return _NodeView(owners, replicas)
