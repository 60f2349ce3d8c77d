"""`latchwork backup` and `latchwork restore`."""

from pathlib import Path
from typing import Annotated, TypeAlias

import typer

from latchwork.cli.options import Config

ServerUrl: TypeAlias = Annotated[
    str | None,
    typer.Option("--url", metavar="URL", help="The server's.", show_default="$LATCHWORK_URL"),
]


def backup(file: Path, url: ServerUrl = None, config: Config = None) -> None:
    """Save the state of a running server or cluster, as of one moment."""
    from latchwork.cli.backup import files, transfer

    with transfer.connect(url, config) as link:
        count = files.write(file, transfer.download(link))
    typer.echo(f"Saved {count:,} rows to {file}")


def restore(
    file: Path,
    url: ServerUrl = None,
    config: Config = None,
    force: Annotated[
        bool, typer.Option("--force", help="Replace what the server has, live holds included.")
    ] = False,
) -> None:
    """Put a backup into a running server or cluster: all of it, or nothing."""
    from latchwork.cli.backup import files, transfer

    with files.reading(file) as pieces, transfer.connect(url, config) as link:
        count = transfer.upload(link, pieces, force)
    typer.echo(f"Restored {count:,} names from {file}")
