"""What commands print for scripts: JSON, and notes on standard error."""

import json
from collections.abc import Sequence

import msgspec
import typer

from latchwork.inspection.text import visible


def print_json(data: object) -> None:
    """Only `json` escapes all but ASCII, and only `msgspec` indents quickly."""
    typer.echo(msgspec.json.format(json.dumps(data, check_circular=False), indent=2))


def warn(text: str) -> None:
    typer.echo(f"latchwork: {visible(text)}", err=True)


def fail_on(gaps: Sequence[str]) -> None:
    """A script must not take a part of the keys for all of them."""
    for gap in gaps:
        warn(gap)
    if gaps:
        raise typer.Exit(1)
