"""Plays the acts, and draws what was measured."""

import contextlib
import secrets
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Final

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from latchwork.backends import split_url
from latchwork.cli.demo import worker
from latchwork.cli.demo.acts import ACTS, PROCESSES, Outcome, Stage
from latchwork.cli.demo.crew import Crew, WorkerProcess
from latchwork.cli.demo.worker import Turn
from latchwork.client.client import Client
from latchwork.errors import ConfigError

_WIDEST: Final = 100
_LABEL_WIDTH: Final = 16
_COLOURS: Final = ("cyan", "magenta", "blue", "yellow", "red")
_VERDICTS: Final = {None: ("unguarded", "yellow"), True: ("ok", "green"), False: ("FAILED", "red")}


def reach(url: str) -> str:
    """Check that the backend answers. Gives its name, which unlike the URL has no password."""
    if split_url(url.strip())[0] == "memory":
        raise ConfigError("the demo runs several processes, and memory:// reaches only one")
    with Client(url) as client:
        client.lock("demo").locked()
        return client.__session__().backend.name


def perform(url: str, backend_name: str) -> bool:
    """Whether every guarantee held."""
    console = Console(highlight=False, markup=False, emoji=False)
    console.width = min(console.width, _WIDEST)
    console.print(Text.assemble(("Latchwork", "bold"), f" on {backend_name}"))
    console.print("Each bar shows when a process was at work.", style="dim")
    failed = []
    with contextlib.ExitStack() as stack:
        directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="latchwork-demo-"))
        name = f"demo-{secrets.token_hex(6)}"
        everyone = Crew(stack.enter_context(WorkerProcess()) for _ in range(PROCESSES + 1))
        everyone.order(worker.connect, url=url, lock=name)
        everyone.answers()
        stage = Stage(Crew(everyone[:-1]), everyone[-1], Path(directory, "account"), name)
        colours = {member.pid: colour for member, colour in zip(everyone, _COLOURS, strict=True)}
        for number, act in enumerate(ACTS, 1):
            console.print(f"\n{number}. {act.title}", style="bold")
            console.print(Padding.indent(act.plot, 3))
            with console.status("", spinner="line"):
                outcome = act.play(stage)
            console.print(Padding.indent(_timeline(outcome.turns, colours, console), 3))
            console.print(Padding.indent(_verdict(outcome), 3))
            if outcome.has_held is False:
                failed.append(act.title.lower())
    if failed:
        console.print(f"\nA guarantee failed: {'; '.join(failed)}.", style="bold red")
    else:
        console.print("\nEvery guarantee held.", style="bold green")
    return not failed


def _verdict(outcome: Outcome) -> Table:
    word, colour = _VERDICTS[outcome.has_held]
    table = Table.grid(padding=(0, 1))
    table.add_row(Text(f"{word}:", f"bold {colour}"), Text(outcome.finding))
    return table


def _timeline(
    turns: Mapping[int, list[Turn]], colours: Mapping[int, str], console: Console
) -> Text:
    everyones = [turn for own in turns.values() for turn in own]
    if not everyones:
        return Text()
    start = min(turn.start for turn in everyones)
    seconds = max(turn.end for turn in everyones) - start
    width = max(10, console.width - _LABEL_WIDTH)
    busy, idle = "#." if console.options.ascii_only else "█·"
    chart = Text()
    for pid, own in turns.items():
        cells: set[int] = set()
        for turn in own:
            first, end = (round((at - start) / seconds * width) for at in (turn.start, turn.end))
            cells.update(range(first, end) or [min(first, width - 1)])
        chart.append(f"pid {pid:<8}", "dim")
        for cell in range(width):
            chart.append(*((busy, colours[pid]) if cell in cells else (idle, "dim")))
        chart.append("\n")
    return chart.append(f"{'0':>13}{f'{seconds:.1f} s':>{width - 1}}", "dim")
