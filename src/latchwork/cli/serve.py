"""`latchwork serve`."""

import logging
import signal
from pathlib import Path
from typing import Annotated, Any

import typer

from latchwork.errors import ConfigError
from latchwork.settings import load_server_settings


def _security(help: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel="Security")


def serve(
    listen: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS",
            help="HOST:PORT, or the path of a Unix socket.",
            show_default="127.0.0.1:9410",
        ),
    ] = None,
    http: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Serve /metrics, /healthz and /readyz here."),
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to keep state.", show_default="the user's data"),
    ] = None,
    in_memory: Annotated[
        bool, typer.Option("--in-memory", help="Keep nothing: a restart loses all holds.")
    ] = False,
    etcd: Annotated[
        str | None,
        typer.Option(metavar="H:P,H:P", help="Join a cluster that keeps its state in this etcd."),
    ] = None,
    advertise: Annotated[
        str | None,
        typer.Option(
            metavar="HOST:PORT", help="Where clients reach this node.", show_default="--listen"
        ),
    ] = None,
    cluster: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Tells apart clusters on one etcd.", show_default="default"
        ),
    ] = None,
    etcd_compact: Annotated[
        bool | None,
        typer.Option(
            help="Whether to discard etcd's history.", show_default="yes, if etcd is ours alone"
        ),
    ] = None,
    tokens_file: Annotated[
        Path | None, _security("Lines of TOKEN, role and key prefixes. It is reloaded.", "FILE")
    ] = None,
    tls_cert: Annotated[Path | None, _security("The certificate chain, in PEM.", "FILE")] = None,
    tls_key: Annotated[Path | None, _security("Its key, if that is apart.", "FILE")] = None,
    tls_client_ca: Annotated[
        Path | None, _security("Demand client certificates from these authorities.", "FILE")
    ] = None,
    allow_anonymous: Annotated[
        bool, _security("Listen beyond loopback with no authentication.", None, "--allow-anonymous")
    ] = False,
    allow_plaintext: Annotated[
        bool, _security("Take tokens without TLS beyond loopback.", None, "--allow-plaintext")
    ] = False,
    http_open: Annotated[
        bool, _security("Serve --http to all, with no token and no TLS.", None, "--http-open")
    ] = False,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A TOML or YAML file of settings.")
    ] = None,
) -> None:
    """Run the server for latchwork:// URLs. It is durable unless told otherwise.

    Clients' tokens come from LATCHWORK_TOKENS, with commas between them, or from --tokens-file.
    """
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # A reload must not end a server that is starting.
    from latchwork.server import startup

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    given: dict[str, object] = {
        "listen": listen,
        "advertise": advertise,
        "cluster": cluster,
        "etcd_compact": etcd_compact,
        "http": http,
        "tokens_file": tokens_file,
        "tls_cert": tls_cert,
        "tls_key": tls_key,
        "tls_client_ca": tls_client_ca,
        "allow_anonymous": allow_anonymous or None,
        "allow_plaintext": allow_plaintext or None,
        "http_open": http_open or None,
    }
    if etcd is not None and not etcd.strip():  # As from a variable that is not set.
        raise ConfigError("--etcd needs the addresses of etcd's members")
    if data or in_memory or etcd:  # Any of these choices overrides all three in a file.
        given |= {"data": data or "", "in_memory": in_memory, "etcd": etcd or ""}
    startup.serve(load_server_settings(config, given))
