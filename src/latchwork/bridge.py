"""For leaving redis-py's `Lock`: a lock that excludes old code and new code alike."""

from collections.abc import Sequence
from typing import Unpack

from latchwork.backends.base import BRIDGE_MARK
from latchwork.client.client import Client, default
from latchwork.client.session import Session
from latchwork.client.spellings import make
from latchwork.guards.templates import Name
from latchwork.primitives.lock import Lock, LockOptions


class _BridgedLock(Lock):
    OPTIONS = Lock.OPTIONS - {"scene"}

    def _keys_for(self, session: Session, names: Sequence[Name]) -> list[str]:
        """Ours comes first, so that new code waits its turn fairly, and only one caller polls."""
        [key] = super()._keys_for(session, names)
        [name] = names
        return [key, f"{BRIDGE_MARK}{name}"]


def redis_py_lock(
    name: Name, *, client: Client | None = None, **options: Unpack[LockOptions]
) -> Lock:
    """`lock(name)`, which also holds the key that redis-py's `redis.lock(name)` takes."""
    if name is None:
        raise TypeError("redis_py_lock needs the name that the old code gives to its Lock")
    return make(_BridgedLock, (client or default).__session__, (name,), options)
