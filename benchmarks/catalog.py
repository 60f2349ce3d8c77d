"""What a row is, and how the rows are found and chosen."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from benchmarks import rows
from benchmarks.backends import BACKENDS


@dataclass(frozen=True)
class Row:
    label: str
    group: str
    backend: str
    work: str
    measure: Callable
    """Takes the `Bench`, and gives a `Result` or a list of them."""
    obstacle: str = ""
    """Why it cannot be measured here, if so."""


_rows = {}


def row(label, backend, work, *args, obstacle="", **options):
    """Make a row of the decorated function, in the group of the calling module.

    `label` is a number or a short name, and `backend` one of `BACKENDS` or any text. The function
    gets the `Bench`, and then `args` and `options`.
    """
    group = inspect.currentframe().f_back.f_globals["__name__"].rpartition(".")[2]
    label, title = str(label), BACKENDS[backend].title if backend in BACKENDS else backend

    def add(measure):
        if label in _rows:
            raise ValueError(f"two rows have the label {label}")
        _rows[label] = Row(
            label, group, title, work, lambda bench: measure(bench, *args, **options), obstacle
        )
        return measure

    return add


def dotted(*parts):
    """A label from the parts that are not empty. Redis goes without saying."""
    return ".".join(part for part in parts if part and part != "redis")


def all_rows():
    for module in pkgutil.iter_modules(rows.__path__):
        if not module.name.startswith("_"):
            importlib.import_module(f"{rows.__name__}.{module.name}")
    return choose([], _rows.values())


def choose(words, known):
    """Each word is a label, a pattern, a range such as `1-10`, or a group. None chooses all.

    Numbered rows come first, and then the others by group.
    """
    for word in words:
        if not any(_matches(row, word) for row in known):
            raise LookupError(f"no row or group is called {word!r}; --list shows them")
    chosen = [row for row in known if not words or any(_matches(row, word) for word in words)]
    return sorted(chosen, key=lambda r: (0, int(r.label)) if r.label.isdigit() else (1, r.group))


def _matches(row, word):
    first, _, last = word.partition("-")
    if first.isdigit() and last.isdigit() and row.label.isdigit():
        return int(first) <= int(row.label) <= int(last)
    return word == row.group or fnmatchcase(row.label, word)
