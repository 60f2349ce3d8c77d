"""Naming a process so that another on the same machine can tell when it has ended."""

import contextlib
import functools
import os
import sys
from pathlib import Path

import msgspec


class Process(msgspec.Struct, frozen=True):
    pid: int
    started: str
    """Tells it from a later process with the same pid. Empty where the system does not say."""
    realm: str
    """The boot and the namespaces in which `pid` and `started` have a meaning. Empty if unknown."""

    @classmethod
    def current(cls) -> "Process":
        return cls.of(os.getpid())

    @classmethod
    def of(cls, pid: int) -> "Process":
        status = _status(pid)
        return cls(pid, status[_STARTED] if status else "", _realm())

    def is_certainly_gone(self) -> bool:
        if not self.realm or self.realm != _realm() or not 0 < self.pid < 1 << 31:
            return False
        try:
            os.kill(self.pid, 0)
        except ProcessLookupError:
            return True
        except PermissionError:
            pass
        status = _status(self.pid)
        if status is None or not self.started:
            return False
        # A process also shows as a zombie when only its main thread has ended.
        unreaped = status[_STATE] in "ZX" and status[_THREADS] == "1"
        return unreaped or status[_STARTED] != self.started


# Positions in /proc/PID/stat, counted from the field after the command's name.
_STATE, _THREADS, _STARTED = 0, 17, 19


def _status(pid: int) -> list[str] | None:
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
    except OSError:
        return None


def boot_id() -> str:
    """Changes whenever the machine starts. Empty where the system does not say."""
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return ""


def _realm() -> str:
    return _realm_of(os.getpid())  # A forked child may be in another namespace.


@functools.lru_cache(maxsize=1)
def _realm_of(pid: int) -> str:
    if sys.platform == "darwin":
        return "darwin"
    with contextlib.suppress(OSError):
        # /proc may show another namespace's pids.
        if os.readlink("/proc/self") == str(pid) and (boot := boot_id()):
            spaces = [Path("/proc/self/ns", kind) for kind in ("pid", "time")]
            return " ".join([boot, *(os.readlink(path) for path in spaces if path.is_symlink())])
    return ""
