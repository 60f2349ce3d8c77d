"""`python -m benchmarks [ROWS…]`."""

import gc
import os
import traceback
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from benchmarks import catalog, report
from benchmarks.bench import Bench
from benchmarks.results import Run, merge

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


def _in_a_directory(path):
    """Found out now, and not after the measuring."""
    if path and not path.parent.is_dir():
        raise typer.BadParameter(f"there is no directory {path.parent}")
    return path


def _output(name, text):
    return typer.Option(name, metavar="FILE", dir_okay=False, callback=_in_a_directory, help=text)


@app.command()
def main(
    rows: Annotated[
        list[str] | None,
        typer.Argument(
            help="Labels, patterns, ranges such as 1-10, or groups.", show_default="all"
        ),
    ] = None,
    rounds: Annotated[int | None, typer.Option(metavar="N", min=1, help="For each row.")] = None,
    seconds: Annotated[float | None, typer.Option(metavar="S", min=0.001, help="A round.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Only check that the rows run.")] = False,
    only_list: Annotated[bool, typer.Option("--list", help="Name the rows, and stop.")] = False,
    worst_first: Annotated[bool, typer.Option("--worst-first", help="Sort by ratio.")] = False,
    markdown: Annotated[Path | None, _output("--markdown", "Write the table here too.")] = None,
    chart: Annotated[Path | None, _output("--chart", "Draw the ratios, as SVG.")] = None,
    json: Annotated[Path | None, _output("--json", "Save the run, for --load.")] = None,
    load: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            exists=True,
            dir_okay=False,
            help="Measure nothing, and report on this saved run. It can be given several times.",
        ),
    ] = None,
    scratch: Annotated[
        Path,
        # Not /tmp, which is often in memory, where an fsync costs nothing.
        typer.Option(metavar="DIR", exists=True, file_okay=False, help="For the servers' data."),
    ] = Path("/var/tmp"),
):
    """Measure Latchwork beside its peers, on servers that this command starts and stops."""
    saved = merge([_read(path) for path in load or []])
    try:
        chosen = catalog.choose(rows or [], saved.rows if load else catalog.all_rows())
    except LookupError as error:
        raise typer.BadParameter(str(error)) from None
    if only_list:
        for row in chosen:
            why_not = f" ({row.obstacle})" if row.obstacle else ""
            typer.echo(f"{row.label:>28}  {row.group:12}  {row.backend}: {row.work}{why_not}")
        return
    if load:
        run = Run(chosen, saved.conditions)
    else:
        run = _measure(chosen, Bench(scratch, quick=quick, rounds=rounds, seconds=seconds))
    if json:
        json.write_bytes(msgspec.json.encode(run))
    lines = report.lines_of(run.rows, worst_first=worst_first)
    notes = report.notes_on(run.rows, run.conditions)
    report.show(lines, notes)
    if markdown:
        markdown.write_text(report.markdown(lines, notes), encoding="utf-8")
    if chart:
        from benchmarks.chart import draw  # Slow to import.

        draw(lines, chart)
    if missing := [row.label for row in chosen if row.label not in {r.label for r in run.rows}]:
        raise SystemExit(f"These rows were not measured: {', '.join(missing)}")


def _read(path):
    try:
        return msgspec.json.decode(path.read_bytes(), type=Run)
    except msgspec.DecodeError as error:
        raise typer.BadParameter(f"{path} is not a run that --json saved: {error}") from None


def _measure(rows, bench):
    """Neither a row that fails nor Ctrl-C costs the figures of the other rows."""
    for variable in [name for name in os.environ if name.upper().startswith("LATCHWORK_")]:
        del os.environ[variable]  # The rows are about default settings.
    os.environ["LATCHWORK_DATA_LOSS"] = "allow"  # Peers are measured on a stock Redis, as we are.
    gc.freeze()  # Or each collection between two rounds would walk all that the peers import.
    measured, ticks_before = [], report.processor_ticks()
    with bench:
        for row in rows:
            typer.echo(f"Row {row.label}, {row.backend}: {row.work}", err=True)
            try:
                measured.append(bench.measure(row))
            except KeyboardInterrupt:
                break
            except Exception:
                traceback.print_exc()
    return Run(measured, report.conditions(bench.quick, ticks_before))


if __name__ == "__main__":
    app(prog_name="python -m benchmarks")
