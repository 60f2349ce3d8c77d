"""What a cluster keeps in etcd, and under which keys. docs/cluster.md has the table."""

from typing import Final

import msgspec

ROOT: Final = b"/latchwork/"
FORMAT_VERSION: Final = 1
LONGEST_INLINE_BYTES: Final = 64 << 10
"""A longer batch is stored as parts, so that a page of the log has a bounded size."""


class Head(msgspec.Struct, frozen=True, kw_only=True):
    """No two writes give the same head: `node` differs between leaders, and `beat` within one."""

    format: int
    cluster: str = ""
    """Drawn when the cluster is first started."""
    term: int = 0
    beat: int = 0
    position: int = 0
    checksum: int = 0
    """Of all batches up to `position`. It shows a standby that etcd was put back to a backup."""
    node: str = ""
    address: str = ""
    """The leader's. It is empty once that has resigned."""


class LogEntry(msgspec.Struct, array_like=True):
    """A batch is the `parts` that were staged in its term, or else `data` decompressed."""

    term: int
    parts: int
    data: bytes


class Manifest(msgspec.Struct, frozen=True):
    """Written with a snapshot's last part, and so names only a whole one."""

    term: int = 0
    position: int = 0
    checksum: int = 0
    parts: int = 0
    size: int = 0


class Keys:
    def __init__(self, cluster_name: str) -> None:
        self.prefix = ROOT + cluster_name.encode() + b"/"
        self.head = self.prefix + b"head"
        self.manifest = self.prefix + b"manifest"
        self.nodes = self.prefix + b"nodes/"
        self.log = self.prefix + b"log/"
        self.batches = self.prefix + b"parts/"
        self.snapshots = self.prefix + b"snapshots/"

    def entry(self, position: int) -> bytes:
        return b"%s%016d" % (self.log, position)

    def batch(self, position: int, term: int) -> bytes:
        return b"%s%016d/%010d/" % (self.batches, position, term)

    def snapshot(self, position: int, term: int) -> bytes:
        return b"%s%016d/%010d/" % (self.snapshots, position, term)


def part_key(prefix: bytes, number: int) -> bytes:
    return b"%s%08d" % (prefix, number)


def log_cost(size: int) -> int:
    """What an entry of this size takes up in etcd, roughly."""
    return size + 400
