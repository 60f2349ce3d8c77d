"""What each client asked and was told. Times are of the one monotonic clock that all share.

A history is a file of JSON lines. A call's first line is written before the call is made, and later
lines add to it, so a client that is killed leaves its calls unanswered, as they were.
"""

import dataclasses
import itertools
import json
import math
import os
from pathlib import Path

ANSWERED, REFUSED, UNANSWERED, CRASHED = "answered", "unavailable", "unanswered", "crashed"
AUDITOR = "audit"
"""The client that no fault strikes, and that reads everything at the end."""


@dataclasses.dataclass(eq=False)
class Call:
    key: str
    """Starts with the workload's name and a slash."""
    op: str
    args: tuple = ()
    start: float = 0.0
    end: float = math.inf
    outcome: str = UNANSWERED
    """`REFUSED` is a plain `Unavailable`, which says that nothing was applied."""
    result: object = None
    client: str = ""
    safe_until: float | None = None
    """For a grant: the latest moment that its holder was promised."""
    left_at: float = math.inf
    """When its holder set about releasing it."""
    lost_at: float = math.inf
    """When its holder learnt that it was lost."""

    @property
    def workload(self):
        return self.key.partition("/")[0]


class Recorder:
    def __init__(self, path):
        self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
        self._numbers = itertools.count()

    def begin(self, **fields):
        self.add(number := next(self._numbers), **fields)
        return number

    def add(self, number, **fields):
        os.write(self._file, f"{json.dumps([number, fields])}\n".encode())

    def close(self):
        os.close(self._file)


class Histories:
    """Reads a directory of them, also while they grow."""

    def __init__(self, directory):
        self.directory = Path(directory)
        self._offsets, self._calls = {}, {}

    def read_on(self):
        """Gives the calls that have begun or changed since the last time."""
        changed = {}
        for path in sorted(self.directory.glob("*.jsonl")):
            offset = self._offsets.get(path, 0)
            if path.stat().st_size == offset:
                continue
            with path.open("rb") as file:
                file.seek(offset)
                data = file.read()
            data = data[: data.rfind(b"\n") + 1]
            self._offsets[path] = offset + len(data)
            for number, fields in map(json.loads, data.splitlines()):
                if call := self._calls.get((path, number)):
                    vars(call).update(fields)
                else:
                    fields |= {"args": tuple(fields["args"]), "client": path.stem}
                    call = self._calls[path, number] = Call(**fields)
                changed[call] = None
        return list(changed)

    def all(self):
        self.read_on()
        return sorted(self._calls.values(), key=lambda call: call.start)
