"""Builds one script for each kernel out of the files in `lua/`."""

import functools
import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Final, NamedTuple

from latchwork.engine.kernels.meters import SLICES
from latchwork.engine.kernels.queue import GRACES_PER_SEAT, MOST_STANDING_IN
from latchwork.engine.kernels.topic import READ_BYTES
from latchwork.protocol import candidates, ids, limits, replies, reports
from latchwork.protocol.commands import admin, barrier, base, cell, grant, queue

HINT_CHANNEL: Final = "latchwork:hints:"
FORMAT: Final = "lw1 "
"""Every key carries the format of its data, and a script leaves any other format alone."""
CONFIRMED: Final = " confirmed"
"""Added to a kernel's name, this names its script for when replicas are to confirm."""

# Short cuts come first: Lua builds each function anew on every run, which they then do not pay for.
_PARTS: Final = {
    "grant": "fields grant_quiet_release clock grant_quiet command grant_quiet_wait store "
    "receipts line timetable grant_evict grant",
    "rate": "fields clock meter_rules rate_quiet_meters rate_quiet command store receipts line "
    "meters rate_changes rate_line rate",
    "cell": "command cell_quiet_read clock quiet cell_quiet store receipts line lasting cell",
    "barrier": "command clock store receipts line timetable lasting barrier",
    "phase": "command clock store receipts line timetable lasting phase",
    "queue": "command clock quiet queue_quiet store receipts line timetable lasting "
    "queue_items queue",
    "topic": "command topic_quiet_read clock quiet topic_quiet store receipts line lasting topic",
    "signal": "command clock store receipts line timetable signal",
    "bridge": "command bridge",
    "admin": "command clock reading meters describing",
}
BARRED: Final = "barred"
"""Names the script that goes in place of a command which the server must not decide."""

_COMMAND_MODULES: Final = admin, barrier, base, cell, grant, queue
_CONSTANTS: Final = {
    "FORMAT": FORMAT,
    "HINT_CHANNEL": HINT_CHANNEL,
    "SLICES": SLICES,
    "READ_BYTES": READ_BYTES,
    "GRACES_PER_SEAT": GRACES_PER_SEAT,
    "MOST_STANDING_IN": MOST_STANDING_IN,
    # A busy key's expiry is pushed back only this often.
    "EXPIRY_SLACK_US": 1_000_000,
    "BRIDGE_POLL_US": 20_000,
    **{
        name: value
        for module in (
            candidates,
            ids,
            limits,
            replies,
            reports,
            admin,
            barrier,
            base,
            cell,
            grant,
            queue,
        )
        for name, value in vars(module).items()
        if name.isupper()
    },
}


class Script(NamedTuple):
    source: str
    sha: str


def build(kernel: str, replaced: Mapping[str, str] | None = None) -> Script:
    """`replaced` swaps parts by name, which is how tests set the time."""
    kernel, is_confirmed, _ = kernel.partition(CONFIRMED)
    parts = "command clock barred" if kernel == BARRED else _PARTS[kernel]
    source = "\n".join((replaced or {}).get(part) or _read(part) for part in parts.split())
    if is_confirmed:
        source = _read("confirmed").replace("KERNEL", source)
    source = _read("start") + source
    constants = {**_CONSTANTS, "SIGNATURE": FORMAT + kernel}
    source = re.sub(r"(?m)^\s*--.*\n", "", source)
    source = re.sub(
        rf"\b({'|'.join(constants)})\b", lambda name: json.dumps(constants[name[0]]), source
    )
    return as_script(source)


@functools.cache
def all_scripts() -> dict[str, Script]:
    return {kernel: build(kernel) for kernel in _PARTS}


@functools.lru_cache(maxsize=64)
def scripts_for(channel: str, has_replicas: bool) -> dict[str, Script]:
    """All that one server needs, with its hints on channels that start with `channel`."""
    if channel != HINT_CHANNEL:
        return {
            name: as_script(script.source.replace(json.dumps(HINT_CHANNEL), json.dumps(channel)))
            for name, script in scripts_for(HINT_CHANNEL, has_replicas).items()
        }
    names = [kernel + CONFIRMED for kernel in _PARTS if has_replicas and kernel != "bridge"]
    return all_scripts() | {name: build(name) for name in [*names, BARRED]}


def _read(part: str) -> str:
    return (Path(__file__).with_name("lua") / f"{part}.lua").read_text(encoding="utf-8")


def as_script(source: str) -> Script:
    return Script(source, hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest())
