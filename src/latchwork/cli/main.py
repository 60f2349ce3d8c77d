"""Puts the commands together, and turns errors into one line each."""

import sys
from typing import Annotated, Any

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

_UsageError: Any = typer.BadParameter.__base__  # Typer does not export it.

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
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
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="latchwork", standalone_mode=False))
    except _UsageError as error:
        command = error.ctx.command_path if error.ctx else "latchwork"
        cause = " ".join(error.format_message().split()).rstrip(".")
        typer.echo(f"latchwork: {visible(cause)} (see `{command} --help`)", err=True)
        sys.exit(error.exit_code)
    except LatchworkError as error:
        sys.exit(f"latchwork: {visible(str(error))}")
