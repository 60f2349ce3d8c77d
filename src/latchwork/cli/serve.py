"""`latchwork serve`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from latchwork.settings import load_server_settings


def serve(
    listen: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS",
            help="A loopback HOST:PORT, or the path of a Unix socket.",
            show_default="127.0.0.1:9410",
        ),
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to keep state.", show_default="the user's data"),
    ] = None,
    in_memory: Annotated[
        bool, typer.Option("--in-memory", help="Keep nothing: a restart loses all holds.")
    ] = False,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A TOML or YAML file of settings.")
    ] = None,
) -> None:
    """Run the server for latchwork:// URLs. It is durable unless told otherwise."""
    from latchwork.server import standalone

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    given: dict[str, object] = {"listen": listen}
    if data or in_memory:  # Either choice overrides both in a file.
        given |= {"data": data or "", "in_memory": in_memory}
    standalone.serve(load_server_settings(config, given))
