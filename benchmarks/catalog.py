"""What a row is, and how the rows are found and chosen."""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass

from benchmarks import rows


@dataclass(frozen=True)
class Row:
    label: str
    group: str
    backend: str
    work: str
    measure: Callable
    """Takes the `Bench`, and gives a `Result` or a list of them."""


_rows = {}


def row(label, backend, work):
    """Make a row of the decorated function. `label` is a number or a short name."""

    def add(measure):
        if str(label) in _rows:
            raise ValueError(f"two rows have the label {label}")
        group = measure.__module__.rpartition(".")[2]
        _rows[str(label)] = Row(str(label), group, backend, work, measure)
        return measure

    return add


def all_rows():
    """Numbered rows first, and then the named ones as their modules define them."""
    for module in pkgutil.iter_modules(rows.__path__):
        if not module.name.startswith("_"):
            importlib.import_module(f"{rows.__name__}.{module.name}")
    return sorted(_rows.values(), key=lambda r: (0, int(r.label)) if r.label.isdigit() else (1, 0))


def choose(words):
    """Each word is a label, a range such as `1-10`, or a group. With none, all rows are chosen."""
    known, chosen = all_rows(), set()
    for word in words:
        found = {row for row in known if _matches(row, word)}
        if not found:
            raise LookupError(f"no row or group is called {word!r}; --list shows them")
        chosen |= found
    return [row for row in known if row in chosen or not words]


def _matches(row, word):
    first, _, last = word.partition("-")
    if first.isdigit() and last.isdigit() and row.label.isdigit():
        return int(first) <= int(row.label) <= int(last)
    return word in (row.label, row.group)
