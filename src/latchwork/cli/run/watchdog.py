"""Stops the command of `latchwork run` before its lease can pass to someone else.

It is a process of its own, so that it can do so when `run` has been killed or stopped. It imports
nothing of ours, and starts in a few milliseconds. Its arguments are the grace and the notice, in
seconds. Its input has lines:

    group N     the command's process group, or 0 once it has ended
    until T     the lease is safe until this monotonic time

At the end of the input, or with only the notice left of the lease, the group gets SIGTERM. It gets
SIGKILL after the grace, or when the lease ends if that is sooner. The watchdog exits once the group
is gone, and on `local://` the hold lasts exactly that long.
"""

import contextlib
import math
import os
import select
import signal
import sys
import time

_POLL_SECONDS = 0.01
# A group also counts as there while nobody has collected its dead.
_DYING_SECONDS = 1.0


def await_group(group: int, kill_at: float) -> None:
    if not _has_ended_by(group, kill_at):
        signal_group(group, signal.SIGKILL)
        _has_ended_by(group, time.monotonic() + _DYING_SECONDS)


def signal_group(group: int, number: int) -> bool:
    """False if it has no process left."""
    try:
        with contextlib.suppress(PermissionError):  # As under sudo. It is there, at least.
            os.killpg(group, number)
    except ProcessLookupError:
        return False
    return True


def _has_ended_by(group: int, when: float) -> bool:
    while signal_group(group, 0):
        if time.monotonic() >= when:
            return False
        time.sleep(_POLL_SECONDS)
    return True


def _stand_guard(grace: float, notice: float) -> None:
    group, until, unread = 0, math.inf, b""
    while True:
        timeout_seconds = max(0.0, until - notice - time.monotonic()) if group else None
        if not select.select([0], [], [], timeout_seconds)[0] or not (data := os.read(0, 1 << 16)):
            break
        *lines, unread = (unread + data).split(b"\n")
        for word, _, number in (line.partition(b" ") for line in lines):
            if word == b"group":
                group = int(number)
            else:
                until = float(number)
    if group:
        os.close(1)  # Which tells `run` that the command's end is our doing.
        signal_group(group, signal.SIGTERM)
        signal_group(group, signal.SIGCONT)
        await_group(group, min(time.monotonic() + grace, until))


if __name__ == "__main__":
    _stand_guard(*map(float, sys.argv[1:]))
