"""Builds one script for each kernel out of the files in `lua/`."""

import functools
import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Final, NamedTuple

from latchwork.engine.kernels.meters import SLICES
from latchwork.engine.kernels.topic import READ_BYTES
from latchwork.protocol import ids, limits, replies
from latchwork.protocol.commands import barrier, cell

HINT_CHANNEL: Final = "latchwork:hints:"
FORMAT: Final = "lw1 "
"""Every key carries the format of its data, and a script leaves any other format alone."""

# Short cuts come first: Lua builds each function anew on every run, which they then do not pay for.
_PARTS: Final = {
    "grant": "grant_solo_release clock grant_solo_acquire store receipts line timetable grant",
    "rate": "clock window_log rate_one_window store receipts line meters rate",
    "cell": "cell_quiet_read clock quiet cell_quiet store receipts line lasting cell",
    "barrier": "clock store receipts line timetable lasting barrier",
    "phase": "clock store receipts line timetable lasting phase",
    "queue": "clock quiet queue_quiet store receipts line timetable lasting queue_items queue",
    "topic": "clock quiet topic_quiet store receipts line lasting topic",
    "signal": "clock store receipts line timetable signal",
}

_CONSTANTS: Final = {
    "FORMAT": FORMAT,
    "HINT_CHANNEL": HINT_CHANNEL,
    "SLICES": SLICES,
    "READ_BYTES": READ_BYTES,
    # A busy key's expiry is pushed back only this often.
    "EXPIRY_SLACK_US": 1_000_000,
    **{
        name: value
        for module in (ids, limits, replies, barrier, cell)
        for name, value in vars(module).items()
        if name.isupper()
    },
}


class Script(NamedTuple):
    source: str
    sha: str


def build(kernel: str, replaced: Mapping[str, str] | None = None) -> Script:
    """`replaced` swaps parts by name, which is how tests set the time."""
    directory = Path(__file__).with_name("lua")
    source = "\n".join(
        (replaced or {}).get(part) or (directory / f"{part}.lua").read_text(encoding="utf-8")
        for part in ("command", *_PARTS[kernel].split())
    )
    constants = {**_CONSTANTS, "SIGNATURE": FORMAT + kernel}
    source = re.sub(r"(?m)^\s*--.*\n", "", source)
    source = re.sub(
        rf"\b({'|'.join(constants)})\b", lambda name: json.dumps(constants[name[0]]), source
    )
    return Script(source, hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest())


@functools.cache
def all_scripts() -> dict[str, Script]:
    return {kernel: build(kernel) for kernel in _PARTS}
