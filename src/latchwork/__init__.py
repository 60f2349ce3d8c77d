"""Locks, semaphores and rate limits across processes and machines."""

import importlib
from typing import TYPE_CHECKING, Any, TypeVar, overload

from latchwork.client import Client, DefaultClient
from latchwork.durations import FOREVER, Duration
from latchwork.errors import (
    BlockingWaitWarning,
    Busy,
    ConfigError,
    Deadlock,
    LatchworkError,
    LimitExceeded,
    LockLost,
    LockLostWarning,
    NotHeld,
    OutcomeUnknown,
    RateLimited,
    Timeout,
    Unauthorized,
    Unavailable,
)
from latchwork.primitives.block import innermost
from latchwork.primitives.decision import Decision
from latchwork.primitives.hold import Hold
from latchwork.primitives.lock import Lock, ReadWriteLock
from latchwork.primitives.rate_limit import RateLimit
from latchwork.primitives.semaphore import Semaphore
from latchwork.version import __version__

_T = TypeVar("_T")
_default = DefaultClient()

configure = _default.configure
default_client = _default.client
lock = _default.lock
rwlock = _default.rwlock
semaphore = _default.semaphore
rate_limit = _default.rate_limit
resume = _default.resume
release = _default.release


@overload
def current() -> Hold: ...
@overload
def current(kind: type[_T]) -> _T: ...
def current(kind: type[Any] = Hold) -> Any:
    """The hold of the innermost guard around the caller, or with `Decision` its decision."""
    return innermost(kind)


if TYPE_CHECKING:
    from latchwork import testing as testing
else:

    def __getattr__(name: str) -> Any:
        if name == "testing":
            return importlib.import_module("latchwork.testing")
        raise AttributeError(f"module 'latchwork' has no attribute {name!r}")


__all__ = [
    "FOREVER",
    "BlockingWaitWarning",
    "Busy",
    "Client",
    "ConfigError",
    "Deadlock",
    "Decision",
    "Duration",
    "Hold",
    "LatchworkError",
    "LimitExceeded",
    "Lock",
    "LockLost",
    "LockLostWarning",
    "NotHeld",
    "OutcomeUnknown",
    "RateLimit",
    "RateLimited",
    "ReadWriteLock",
    "Semaphore",
    "Timeout",
    "Unauthorized",
    "Unavailable",
    "__version__",
    "configure",
    "current",
    "default_client",
    "lock",
    "rate_limit",
    "release",
    "resume",
    "rwlock",
    "semaphore",
]
