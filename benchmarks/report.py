"""The table of results, and what they were measured on."""

import importlib.metadata
import itertools
import math
import operator
import os
import platform
import re
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path
from statistics import median

from packaging.requirements import Requirement
from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.results import spread

_HEADINGS = ("Row", "Backend", "Work", "Latchwork", "Peer", "Peer's figure", "Ratio", "Target")
_WIDTH_IN_A_FILE = 240


def lines_of(rows, *, worst_first=False):
    """Each result, with its row."""
    lines = [(row, result) for row in rows for result in row.results]
    if worst_first:
        lines.sort(key=lambda x: x[1].as_advantage(x[1].ratio) if x[1].ratio else math.inf)
    return lines


def notes_on(rows, conditions):
    """How the figures were taken, and those of the peers that do not count."""
    methods, times, peers = defaultdict(dict), Counter(), []
    for row in rows:
        times[row.group] += row.took_seconds
        for result in row.results:
            count, seconds = len(result.ours), result.round_seconds
            method = f"{count} round{'s' * (count > 1)}" + (f" of {seconds:g} s" if seconds else "")
            methods[method][row.label if row.label.isdigit() else row.group] = None
            if others := [f"{name} {_figure(its)}" for name, its in result.other_peers.items()]:
                peers.append(f"Other peers of row {row.label}: {'; '.join(others)}.")
    return [
        *(f"Row {row.label} was not measured: {row.obstacle}." for row in rows if row.obstacle),
        *peers,
        "Medians of interleaved rounds, ± half the interquartile range.",
        *(f"{method}: {', '.join(users)}." for method, users in methods.items()),
        f"Seconds taken: {', '.join(f'{group} {took:.0f}' for group, took in times.items())}.",
        *conditions,
    ]


def show(lines, notes):
    table = Table(*_HEADINGS, box=box.SIMPLE_HEAD, pad_edge=False)
    for row, result in lines:
        table.add_row(*_cells(row, result), style="red" if result.meets_target is False else None)
    console = Console(markup=False, width=None if sys.stdout.isatty() else _WIDTH_IN_A_FILE)
    console.print(table)
    console.print("\n".join(notes), highlight=False)


def markdown(lines, notes):
    table = [_HEADINGS, ["---"] * len(_HEADINGS), *itertools.starmap(_cells, lines)]
    text = [*(f"| {' | '.join(cells)} |" for cells in table), "", *(f"- {note}" for note in notes)]
    return "\n".join(text) + "\n"


def processor_ticks():
    """All so far, and those that a hypervisor gave to others. Only Linux tells."""
    if sys.platform != "linux":
        return 0, 0
    ticks = [int(word) for word in Path("/proc/stat").read_text().split()[1:9]]
    return sum(ticks), ticks[-1]


def conditions(is_quick, ticks_before):
    ticks, stolen = map(operator.sub, processor_ticks(), ticks_before)
    theft = f"Other virtual machines took {stolen / max(1, ticks):.0%} of the processors' time."
    redis = re.search(r"v=(\S+)", _output("redis-server", "--version"))[1]
    return [
        *(["A quick run: its figures mean nothing."] if is_quick else []),
        f"{_processor()}, {os.cpu_count()} cores, {platform.system()} {platform.machine()}.",
        f"Python {platform.python_version()}, Redis {redis}, {', '.join(_libraries())}.",
        *([theft] if stolen > ticks / 100 else []),  # It slows every wake-up, and skews the ratios.
    ]


def _cells(row, result):
    target = ""
    if result.meets_target is not None:
        verdict = "met" if result.meets_target else "missed"
        target = f"{'≤' if result.less_is_better else '≥'} {result.target:g}×, {verdict}"
    return (
        row.label,
        row.backend,
        row.work,
        f"{_figure(result.ours)} {result.unit}",
        result.peer,
        _figure(result.theirs) if result.theirs else "",
        f"{result.ratio:.2f}×" if result.theirs else "",
        target,
    )


def _figure(figures):
    middle = median(figures)
    digits = f"{float(f'{middle:.3g}'):,.0f}" if middle >= 100 else f"{middle:.3g}"
    return f"{digits} ±{spread(figures):.0%}" if len(figures) > 1 else digits


def _processor():
    if sys.platform == "darwin":
        return _output("sysctl", "-n", "machdep.cpu.brand_string").strip()
    model = re.search(r"Model name:\s*(.+)", _output("lscpu"))
    return model[1] if model else "An unnamed processor"


def _libraries():
    """Ours, and all that its `bench` extra names for this Python."""
    names = ["latchwork"]
    for requirement in map(Requirement, importlib.metadata.requires("latchwork")):
        if requirement.marker and requirement.marker.evaluate({"extra": "bench"}):
            names.append(requirement.name)
    return [f"{name} {importlib.metadata.version(name)}" for name in dict.fromkeys(names)]


def _output(*command):
    environment = {**os.environ, "LC_ALL": "C"}
    return subprocess.check_output(command, text=True, env=environment)
