"""Which node of a Redis Cluster serves which key."""

import binascii
import concurrent.futures
import functools
import random
import threading
import time
from collections.abc import Callable
from typing import Final, TypeAlias

from latchwork.addresses import Address, format_address
from latchwork.backends.base import BRIDGE_MARK, LinkError
from latchwork.backends.redis.connections import canvass, converse, first_answer, run_aside
from latchwork.backends.redis.target import HostAndPort, Target
from latchwork.errors import LatchworkError

SLOTS: Final = 16384

_REST_SECONDS: Final = 0.1

Owners: TypeAlias = list[HostAndPort | None]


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
        self._members: set[Address] = set()
        self._lock = threading.Lock()
        self._refreshing: concurrent.futures.Future[None] | None = None
        self._rests_until = 0.0

    def refresh(self) -> "concurrent.futures.Future[None]":
        """Ask the cluster on a thread, unless that is under way."""
        with self._lock:
            future = self._refreshing
            if future is not None and not future.done():
                return future
            future = self._refreshing = concurrent.futures.Future()
            future.set_running_or_notify_cancel()  # One caller must not cancel it for the others.
        run_aside("latchwork-slots", functools.partial(self._refresh, future))
        return future

    def vouch(self, primary: HostAndPort, timeout: float) -> bool:
        """Whether most primaries, who would vote on a failover, still take it for one."""
        voters = {owner for owner in self.owners if owner} | {primary}
        outcomes = canvass(voters, self._ask, min(timeout / 2, 0.5), stagger=0)
        votes = [primary in view[0] for _, view in outcomes if isinstance(view, tuple)]
        return all(votes) and 2 * len(votes) >= len(voters)

    def locate(self, host: str | None, port: int, speaker: Address) -> HostAndPort:
        """A node that does not know its own host means the one at which we have reached it."""
        return self._target.remap((speaker[0] if host in (None, "", "?") else str(host), port))

    def _refresh(self, future: "concurrent.futures.Future[None]") -> None:
        try:
            time.sleep(max(0.0, self._rests_until - time.monotonic()))
            # In a new order each time: a node that is cut off from the rest has an old map.
            nodes = list(self._members.union(self._target.addresses))
            random.shuffle(nodes)
            _, (self.owners, self._members) = first_answer(nodes, self._ask, self._timeout)
            self._on_primaries({owner for owner in self.owners if owner})
            self.failure = None
        except (LinkError, LatchworkError) as error:
            self.failure = error
        finally:
            self._rests_until = time.monotonic() + _REST_SECONDS
            future.set_result(None)

    def _ask(self, node: Address) -> tuple[Owners, set[Address]]:
        name = f"Redis at {format_address(node)}"
        with converse(name, node, self._target.login, self._timeout) as talk:
            ranges = talk.ask("CLUSTER", "SLOTS")
        if not ranges:
            raise LinkError(f"{name} knows of no slots", sent=False)
        owners: Owners = [None] * SLOTS
        members: set[Address] = set()
        for first, last, *servers in ranges:
            found = [self.locate(host and host.decode(), port, node) for host, port, *_ in servers]
            owners[first : last + 1] = [found[0]] * (last + 1 - first)
            members.update(found)
        return owners, members
