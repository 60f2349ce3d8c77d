"""One of the demo's processes. It reads an order from each line of input, and answers in one."""

import json
import os
import signal
import sys
import time
from pathlib import Path
from typing import NamedTuple

import latchwork as lw


class Turn(NamedTuple):
    """A stretch of work, on the clock that all processes of a machine share."""

    start: float
    end: float
    token: int = 0


def deposit(account: str, times: int, seconds: float, lock: str | None = None) -> list[Turn]:
    def add_one(token: int) -> Turn:
        start, path = time.monotonic(), Path(account)
        balance = int(path.read_text())
        time.sleep(seconds)
        draft = path.with_suffix(f".{os.getpid()}")
        draft.write_text(str(balance + 1))
        draft.replace(path)  # So that a race loses deposits, but never shows half a number.
        return Turn(start, time.monotonic(), token)

    if lock is None:
        return [add_one(0) for _ in range(times)]
    return [lw.lock(lock).run(lambda: add_one(lw.current().token)) for _ in range(times)]


def keep(lock: str, lease: float) -> list[Turn]:
    token, now = lw.lock(lock, lease=lease).acquire().token, time.monotonic()
    return [Turn(now, now, token)]


def do_jobs(semaphore: str, permits: int, times: int, seconds: float) -> list[Turn]:
    @lw.semaphore(semaphore, permits)
    def job() -> Turn:
        start = time.monotonic()
        time.sleep(seconds)
        return Turn(start, time.monotonic())

    return [job() for _ in range(times)]


def keep_calling(rate_limit: str, limit: str, seconds: float, pause: float) -> list[Turn]:
    """Gives the calls that were allowed, each from question to answer."""
    guard, ends_at, allowed = lw.rate_limit(rate_limit, limit), time.monotonic() + seconds, []
    while (start := time.monotonic()) < ends_at:
        if guard.try_acquire():
            allowed.append(Turn(start, time.monotonic()))
        time.sleep(pause)
    return allowed


def connect(url: str, lock: str) -> list[Turn]:
    lw.configure(url).lock(lock).locked()
    return []


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # An orderly exit releases its holds.
    for line in sys.stdin:
        order, arguments = json.loads(line)
        try:
            answer = globals()[order](**arguments)
        except lw.LatchworkError as error:
            answer = str(error)
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
