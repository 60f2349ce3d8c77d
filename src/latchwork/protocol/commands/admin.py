"""The commands of those who look after a backend. `RIGHT` says what a token needs for each."""

from typing import Annotated, ClassVar, Final, TypeAlias

from msgspec import Meta

from latchwork.protocol.commands.base import Command, Label, Request
from latchwork.protocol.limits import MAX_KEY_BYTES
from latchwork.protocol.reports import MOST_LOOKED

INSPECT: Final = "inspect"
"""To see owners and values. The command changes nothing."""
ADMIN: Final = "admin"

EVICTED: Final = "!"
"""After a hold's id, this makes a hint that the hold may have been taken away."""

PartOfKey: TypeAlias = Annotated[str, Meta(max_length=MAX_KEY_BYTES)]
EntryCount: TypeAlias = Annotated[int, Meta(ge=0, le=MOST_LOOKED)]
PreviewBytes: TypeAlias = Annotated[int, Meta(ge=0, le=4096)]


class DescribeKey(Command, tag="admin_describe"):
    """DONE: `values[0]` is its `Report`, or empty if it has nothing to show.

    The report lists `most_entries` holders and as many waiters, and `most_bytes` of a value.
    """

    most_entries: EntryCount
    most_bytes: PreviewBytes

    RIGHT: ClassVar[str] = INSPECT
    READ_ONLY = True


class ListKeys(Command, tag="admin_list"):
    """Describe some of the keys that start with `key` and have `containing` in them, in any case.

    Start with an empty `cursor`. DONE: `values` has the next cursor, which is empty at the end,
    and then the reports, of which there may be none. A key that is there all along comes once.
    NO: the cursor is no longer known. Redis has SCAN in place of this.
    """

    key: PartOfKey
    containing: PartOfKey
    cursor: Label
    most_entries: EntryCount
    most_bytes: PreviewBytes

    RIGHT: ClassVar[str] = INSPECT
    READ_ONLY = True


class ListNodes(Command, tag="admin_nodes"):
    """DONE: `values` has a `Node` for each server. `key` is the caller's prefix, and unused."""

    key: PartOfKey

    RIGHT: ClassVar[str] = INSPECT
    READ_ONLY = True


class ForceRelease(Request, tag="grant_evict"):
    """Withdraw somebody else's hold, whose id this has, and hint its holder. NO: it is gone."""

    RIGHT: ClassVar[str] = ADMIN
