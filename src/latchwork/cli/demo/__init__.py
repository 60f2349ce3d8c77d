"""`latchwork demo`."""

import signal
from typing import Annotated

import typer


def demo(
    url: Annotated[
        str, typer.Option("--url", metavar="URL", help="The backend to show.")
    ] = "local://",
) -> None:
    """Watch real processes share a lock, a semaphore and a rate limit."""
    from latchwork.cli.demo import show

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up as after Ctrl-C.
    if not show.perform(url, show.reach(url)):
        raise typer.Exit(1)
