"""Draws on the terminal. Users' text never reaches it as markup or as control characters."""

from collections.abc import Iterable, Sequence
from typing import Final

import typer
from rich import box
from rich.console import Console, JustifyMethod
from rich.table import Table
from rich.text import Text

from latchwork.inspection.text import visible

_MOST_FOLDED_ROWS: Final = 1000
_WIDEST_PADDING: Final = 80


class Terminal:
    def __init__(self) -> None:
        self._console = Console(highlight=False, markup=False, emoji=False)

    def say(self, text: str = "", style: str = "") -> None:
        self._console.print(Text(visible(text), style), soft_wrap=True)

    def heading(self, text: str, style: str = "bold") -> None:
        self.say()
        self.say(text, style)

    def table(self, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """A column whose title starts with `>` is set to the right. The first stands out."""
        cells = [[f"{c:,}" if type(c) is int else visible(str(c)) for c in row] for row in rows]
        if not self._console.is_terminal or len(cells) > _MOST_FOLDED_ROWS:
            typer.echo(_plain_table(columns, cells))
            return
        table = Table(
            box=box.SIMPLE_HEAD, show_edge=False, header_style="dim", padding=(0, 1, 0, 0)
        )
        table.show_header = any(columns)
        for title in columns:
            is_figure = title.startswith(">")
            justify: JustifyMethod = "right" if is_figure else "left"
            table.add_column(title.lstrip(">"), justify=justify, overflow="fold", no_wrap=is_figure)
        table.columns[0].style = "cyan"
        for row in cells:
            table.add_row(*map(Text, row))
        self._console.print(table)


def _plain_table(columns: Sequence[str], cells: list[list[str]]) -> str:
    """Each row on one line, for grep, and quick at any length."""
    rows = [[title.lstrip(">") for title in columns], *cells] if any(columns) else cells
    widths = (min(max(map(len, column)), _WIDEST_PADDING) for column in zip(*rows, strict=True))
    layout = "  ".join(
        f"{{:{'>' if title.startswith('>') else '<'}{width}}}"
        for title, width in zip(columns, widths, strict=True)
    )
    return "\n".join(layout.format(*row).rstrip() for row in rows)
