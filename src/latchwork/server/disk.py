"""Small facts about files: whether they are durable, still in place, or out of room."""

import os
import shutil
from pathlib import Path
from typing import Final

_LEAST_ROOM_BYTES: Final = 64 << 10


def sync(path: Path) -> None:
    """Of a directory, this keeps the names in it."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def is_at(path: Path, status: os.stat_result) -> bool:
    """Whether the file that had this status is the one that `path` names now."""
    try:
        return os.path.samestat(path.stat(), status)
    except OSError:
        return False


def is_full(directory: Path) -> bool:
    return directory.is_dir() and shutil.disk_usage(directory).free < _LEAST_ROOM_BYTES
