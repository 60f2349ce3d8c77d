"""Draws on the terminal. Users' text never reaches it as markup or as control characters."""

import json
from collections.abc import Iterable, Sequence
from typing import Final

import typer
from rich import box
from rich.console import Console, JustifyMethod
from rich.table import Table
from rich.text import Text

from latchwork.inspection.text import visible

_PIPE_WIDTH: Final = 1 << 20


class Screen:
    def __init__(self) -> None:
        self._console = Console(highlight=False, markup=False, emoji=False)
        if not self._console.is_terminal:  # So that grep finds each row on one line.
            self._console.width = _PIPE_WIDTH

    def say(self, text: str = "", style: str = "") -> None:
        self._console.print(Text(visible(text), style), soft_wrap=True)

    def heading(self, text: str, style: str = "bold") -> None:
        self.say()
        self.say(text, style)

    def table(self, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """A column whose title starts with `>` is set to the right. The first stands out."""
        table = Table(
            box=box.SIMPLE_HEAD, show_edge=False, header_style="dim", padding=(0, 1, 0, 0)
        )
        table.show_header = any(columns)
        for title in columns:
            is_figure = title.startswith(">")
            justify: JustifyMethod = "right" if is_figure else "left"
            table.add_column(title.lstrip(">"), justify=justify, overflow="fold", no_wrap=is_figure)
        table.columns[0].style = "cyan"
        for row in rows:
            table.add_row(*(Text(f"{c:,}" if type(c) is int else visible(str(c))) for c in row))
        self._console.print(table)


def print_json(data: object) -> None:
    typer.echo(json.dumps(data, indent=2))


def warn(text: str) -> None:
    typer.echo(f"latchwork: {visible(text)}", err=True)
