"""`latchwork cluster`."""

import contextlib
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Annotated, Final

import typer

from latchwork.errors import ConfigError, Unavailable

_SIZE: Final = 3
_START_SECONDS: Final = 60


def cluster(
    port: Annotated[
        int, typer.Option(min=0, max=65533, help="The first of three ports, or 0 for any free.")
    ] = 9420,
) -> None:
    """Try a cluster: three nodes and three etcd members on this machine, until Ctrl-C."""
    from latchwork.server.cluster import trial
    from latchwork.server.startup import import_node

    import_node()
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    free = trial.free_ports(3 * _SIZE)
    peer_ports, client_ports = free[:_SIZE], free[_SIZE : 2 * _SIZE]
    node_ports = range(port, port + _SIZE) if port else free[2 * _SIZE :]
    members = [f"127.0.0.1:{port}" for port in client_ports]
    nodes = [f"127.0.0.1:{port}" for port in node_ports]
    serve = ["latchwork", "serve", "--etcd", ",".join(members), "--listen"]
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="latchwork-")))
        commands = {
            f"etcd-{n}": trial.etcd_command(directory / f"etcd-{n}", n, f"http://{at}", peer_ports)
            for n, at in enumerate(members)
        } | {f"node-{n}": [sys.executable, "-m", *serve, at] for n, at in enumerate(nodes)}
        running = {}
        for name, command in commands.items():
            running[name] = trial.spawn(command, directory / f"{name}.log")
            stack.callback(_end, running[name])
        url = f"latchwork://{','.join(nodes)}"
        _await_service(url, running, directory)
        for (name, process), address in zip(running.items(), members + nodes, strict=True):
            typer.echo(f"{name}  {address:15}  pid {process.pid}")
        typer.echo(
            f"\nThe cluster is ready, with its logs in {directory}:\n\n"
            f"    export LATCHWORK_URL={url}\n\n"
            "Kill any process to see the rest go on. To add a node:\n\n"
            f"    {' '.join(serve)} 127.0.0.1:0\n\n"
            "Ctrl-C stops the cluster and discards its state."
        )
        while running:
            time.sleep(0.2)
            for name in [name for name, process in running.items() if process.poll() is not None]:
                typer.echo(f"{name} has ended")
                del running[name]


def _await_service(url: str, running: "dict[str, subprocess.Popen[bytes]]", logs: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while True:
        said = {name: (logs / f"{name}.log").read_text(errors="replace") for name in running}
        for name, process in running.items():
            if process.poll() is not None:
                last_words = said[name].strip().rpartition("\n")[2]
                raise ConfigError(f"{name} did not start: {last_words}")
        if all(" in term " in text for name, text in said.items() if name.startswith("node")):
            return
        if time.monotonic() > deadline:
            raise Unavailable(f"{url} was not ready within {_START_SECONDS}s")
        time.sleep(0.05)


def _end(process: "subprocess.Popen[bytes]") -> None:
    process.kill()  # Its state is about to be discarded.
    process.wait()
