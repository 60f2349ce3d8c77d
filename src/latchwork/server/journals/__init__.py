"""Journals store the engine's rows, and know nothing of what is in them."""

from collections.abc import Iterable, Mapping
from typing import Protocol

from latchwork.engine.world import Row, RowId


class JournalError(Exception):
    """After a commit that raises this, the rows may or may not have been stored."""


class Journal(Protocol):
    def load(self) -> Iterable[tuple[RowId, bytes]]: ...

    def commit(self, changes: Mapping[RowId, Row | None]) -> None:
        """Store all of these or none. None deletes a row."""

    def close(self) -> None: ...
