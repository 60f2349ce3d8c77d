"""Puts the commands together, and turns our errors into one line each."""

import sys
from typing import Annotated

import typer

from latchwork.cli.backup import backup, restore
from latchwork.cli.cluster import cluster
from latchwork.cli.console import console
from latchwork.cli.demo import demo
from latchwork.cli.keys import ls, release, show
from latchwork.cli.run import run
from latchwork.cli.serve import serve
from latchwork.cli.status import status
from latchwork.errors import LatchworkError
from latchwork.inspection.text import visible
from latchwork.version import __version__

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(demo)
app.command()(serve)
app.command()(cluster)
app.command()(backup)
app.command()(restore)
app.command()(run)
app.command()(status)
app.command()(ls)
app.command()(show)
app.command()(release)
app.command()(console)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"latchwork {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the release."),
    ] = False,
) -> None:
    """Locks, semaphores and rate limits across processes and machines."""


def main() -> None:
    try:
        app(prog_name="latchwork")
    except LatchworkError as error:
        sys.exit(f"latchwork: {visible(str(error))}")
