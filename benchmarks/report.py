"""The table of results, and what they were measured on."""

import importlib.metadata
import operator
import os
import platform
import re
import subprocess
import sys
from pathlib import Path
from statistics import median

from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.results import spread

_HEADINGS = ("Row", "Backend", "Work", "Latchwork", "Peer", "Peer's figure", "Ratio", "Target")
_WIDTH_IN_A_FILE = 200


def cells(row, result):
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


def show(lines, notes):
    table = Table(*_HEADINGS, box=box.SIMPLE_HEAD, pad_edge=False)
    for line in lines:
        table.add_row(*line, style="red" if line[-1].endswith("missed") else None)
    console = Console(markup=False, width=None if sys.stdout.isatty() else _WIDTH_IN_A_FILE)
    console.print(table)
    console.print("\n".join(notes), highlight=False)


def markdown(lines, notes):
    table = [_HEADINGS, ["---"] * len(_HEADINGS), *lines]
    return "".join([*(f"| {' | '.join(line)} |\n" for line in table), "\n", "\n".join(notes), "\n"])


def processor_ticks():
    """All so far, and those that a hypervisor gave to others. Only Linux tells."""
    if sys.platform != "linux":
        return 0, 0
    ticks = [int(word) for word in Path("/proc/stat").read_text().split()[1:9]]
    return sum(ticks), ticks[-1]


def conditions(bench, ticks_before):
    ticks, stolen = map(operator.sub, processor_ticks(), ticks_before)
    theft = f"Other virtual machines took {stolen / max(1, ticks):.0%} of the processors' time."
    rounds = f"Medians of {bench.rounds} interleaved rounds, ± half the interquartile range."
    redis = re.search(r"v=(\S+)", _output("redis-server", "--version"))[1]
    return [
        "A quick run: its figures mean nothing." if bench.quick else rounds,
        f"{_processor()}, {os.cpu_count()} cores, {platform.system()} {platform.machine()}.",
        f"Python {platform.python_version()}, Redis {redis}, {', '.join(_libraries())}.",
        *([theft] if stolen > ticks / 100 else []),  # It slows every wake-up, and skews the ratios.
    ]


def _figure(figures):
    middle = median(figures)
    digits = f"{float(f'{middle:.3g}'):,.0f}" if middle >= 100 else f"{middle:.3g}"
    return f"{digits} ±{spread(figures):.0%}"


def _processor():
    if sys.platform == "darwin":
        return _output("sysctl", "-n", "machdep.cpu.brand_string").strip()
    model = re.search(r"Model name:\s*(.+)", _output("lscpu"))
    return model[1] if model else "An unnamed processor"


def _libraries():
    """Ours, and all that its `bench` extra names."""
    names = ["latchwork"]
    for requirement in importlib.metadata.requires("latchwork"):
        if re.search(r"extra == .bench.", requirement):
            names.append(re.match(r"[\w.-]+", requirement)[0])
    return [f"{name} {importlib.metadata.version(name)}" for name in dict.fromkeys(names)]


def _output(*command):
    environment = {**os.environ, "LC_ALL": "C"}
    return subprocess.check_output(command, text=True, env=environment)
