"""`python -m benchmarks [ROWS…]`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from benchmarks import catalog, report
from benchmarks.bench import Bench

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def main(
    rows: Annotated[
        list[str] | None,
        typer.Argument(help="Labels, ranges such as 1-10, or groups.", show_default="all"),
    ] = None,
    markdown: Annotated[
        typer.FileTextWrite | None,
        typer.Option(
            metavar="FILE", encoding="utf-8", lazy=False, help="Write the table here too."
        ),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Only check that the rows run.")] = False,
    only_list: Annotated[bool, typer.Option("--list", help="Name the rows, and stop.")] = False,
    scratch: Annotated[
        Path,
        # Not /tmp, which is often in memory, where an fsync costs nothing.
        typer.Option(metavar="DIR", exists=True, file_okay=False, help="For the servers' data."),
    ] = Path("/var/tmp"),
):
    """Measure Latchwork beside its peers, on servers that this command starts and stops."""
    for variable in [name for name in os.environ if name.upper().startswith("LATCHWORK_")]:
        del os.environ[variable]  # The rows are about default settings.
    try:
        chosen = catalog.choose(rows or [])
    except LookupError as error:
        raise typer.BadParameter(str(error)) from None
    if only_list:
        for row in chosen:
            typer.echo(f"{row.label:>16}  {row.group:12}  {row.backend}: {row.work}")
        return
    lines = []
    with Bench(scratch, quick=quick) as bench:
        ticks_before = report.processor_ticks()
        try:
            for row in chosen:
                typer.echo(f"Row {row.label}, {row.backend}: {row.work}", err=True)
                lines += [report.cells(row, result) for result in bench.measure(row)]
        finally:  # A row that fails does not cost the figures before it.
            notes = report.conditions(bench, ticks_before)
            report.show(lines, notes)
    if markdown:
        markdown.write(report.markdown(lines, notes))


if __name__ == "__main__":
    app(prog_name="python -m benchmarks")
