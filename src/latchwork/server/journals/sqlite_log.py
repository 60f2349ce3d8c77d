"""Looks for damage in SQLite's write-ahead log, which SQLite itself would take for the log's end.

It would then drop every later commit without a word. The format is in SQLite's "Database File
Format", and that of the index in "WAL-mode File Format".
"""

import struct
from pathlib import Path
from typing import Final

_HEADER: Final = struct.Struct(">I4xI4x8sII")  # Magic, page size, salts, checksum.
_FRAME: Final = struct.Struct(">4xI8s8x")  # The database's size if it ends a commit, and salts.
_SUMS: Final = struct.Struct(">16xII")  # The rest of a frame's header.
_INDEX: Final = struct.Struct("=16xI")  # How many frames SQLite has accepted.
_MASK: Final = 0xFFFFFFFF


def hides_commits(log_file: Path, index_file: Path) -> bool:
    """Whether more was dropped than the one commit that a crash can leave unfinished.

    `index_file` is the -shm file that SQLite made on reading the log.
    """
    log = log_file.read_bytes()
    if len(log) <= _HEADER.size:
        return False
    magic, page_bytes, salts, *checksum = _HEADER.unpack_from(log)
    order = ">" if magic & 1 else "<"
    if magic | 1 != 0x377F0683 or checksum != _checksum(log[:24], order):
        return any(log)  # A crash may leave a new file its length, and none of its bytes.
    [accepted] = _INDEX.unpack_from(index_file.read_bytes())
    step = _FRAME.size + page_bytes
    starts = range(_HEADER.size + accepted * step, len(log) - step + 1, step)
    frames = ((start, *_FRAME.unpack_from(log, start)) for start in starts)
    # Frames with other salts are left over from before the log was last started anew.
    commits = [start for start, size, its_salts in frames if size > 0 and its_salts == salts]
    # Each commit that a full disk cut short may have left its last frame, but never whole.
    return any(_is_whole(log, start, step, order) for start in commits[1:])


def _is_whole(log: bytes, start: int, step: int, byte_order: str) -> bool:
    """A frame's checksum goes on from that of the frame before it."""
    before, own = (list(_SUMS.unpack_from(log, frame)) for frame in (start - step, start))
    covered = log[start : start + 8] + log[start + _FRAME.size : start + step]
    return own == _checksum(covered, byte_order, *before)


def _checksum(data: bytes, byte_order: str, one: int = 0, other: int = 0) -> list[int]:
    for first, second in struct.iter_unpack(f"{byte_order}II", data):
        one = (one + first + other) & _MASK
        other = (other + second + one) & _MASK
    return [one, other]
