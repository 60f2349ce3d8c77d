"""The commands of those who look after a backend."""

from typing import Annotated, Final, TypeAlias

from msgspec import Meta

from latchwork.protocol import results as r
from latchwork.protocol.commands.base import Command, Label, Request
from latchwork.protocol.limits import MAX_KEY_BYTES
from latchwork.protocol.reports import MOST_LOOKED

INSPECT: Final = "inspect"
"""The right to see owners and values. The command changes nothing."""
ADMIN: Final = "admin"

EVICTED: Final = "!"
"""After a hold's id, this makes a wake-up which says that the hold may have been taken away."""

PartOfKey: TypeAlias = Annotated[str, Meta(max_length=MAX_KEY_BYTES)]
EntryCount: TypeAlias = Annotated[int, Meta(ge=0, le=MOST_LOOKED)]
PreviewBytes: TypeAlias = Annotated[int, Meta(ge=0, le=4096)]


class DescriptionResult(r.Result):
    report = r.first_value()
    """A packed `Report`, or empty if the key has nothing to show."""


class DescribeKey(Command, tag="admin_describe"):
    """The report lists `most_entries` holders and as many waiters, and `most_bytes` of a value."""

    most_entries: EntryCount
    most_bytes: PreviewBytes

    RIGHT = INSPECT
    READ_ONLY = True
    result = DescriptionResult


class ListingResult(r.Result):
    cursor = r.derived(lambda reply: reply.values[0].decode())
    """For the next call. It is empty at the end."""
    reports = r.derived(lambda reply: reply.values[1:])
    """Packed. There may be none."""


class ListKeys(Command, tag="admin_list"):
    """Describe some of the keys that start with `key` and have `containing` in them, in any case.

    Start with an empty `cursor`. A key that is there all along comes once. NO: the cursor is no
    longer known. Redis has SCAN in place of this.
    """

    key: PartOfKey
    containing: PartOfKey
    cursor: Label
    most_entries: EntryCount
    most_bytes: PreviewBytes

    RIGHT = INSPECT
    READ_ONLY = True
    result = ListingResult


class NodesResult(r.Result):
    nodes = r.values()
    """A packed `NodeReport` for each server."""


class ListNodes(Command, tag="admin_nodes"):
    """`key` is the caller's prefix, and unused."""

    key: PartOfKey

    RIGHT = INSPECT
    READ_ONLY = True
    result = NodesResult


class ForceRelease(Request, tag="grant_evict"):
    """Withdraw somebody else's hold, whose id this has, and wake its holder. NO: it is gone."""

    RIGHT = ADMIN
