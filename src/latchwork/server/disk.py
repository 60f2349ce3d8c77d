"""Making a file, or its name, survive a power cut."""

import os
from pathlib import Path


def sync(path: Path) -> None:
    """Of a directory, this keeps the names in it."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
