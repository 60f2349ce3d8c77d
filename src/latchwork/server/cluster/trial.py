"""A whole cluster on this machine, for `latchwork cluster`."""

import contextlib
import os
import platform
import shutil
import socket
import subprocess
from collections.abc import Sequence
from pathlib import Path

from latchwork.errors import ConfigError


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for sock in sockets:
            sock.bind(("127.0.0.1", 0))
        return [sock.getsockname()[1] for sock in sockets]


def etcd_command(directory: Path, number: int, url: str, peer_ports: Sequence[int]) -> list[str]:
    """Runs one member on loopback, which clients reach at `url`."""
    program = shutil.which("etcd")
    if program is None:
        raise ConfigError(
            "etcd is not installed: `sudo apt-get install etcd-server`, or `brew install etcd`"
        )
    peers = [f"http://127.0.0.1:{port}" for port in peer_ports]
    options = {
        "name": f"member{number}",
        "data-dir": directory,
        "listen-client-urls": url,
        "advertise-client-urls": url,
        "listen-peer-urls": peers[number],
        "initial-advertise-peer-urls": peers[number],
        "initial-cluster": ",".join(f"member{n}={peer}" for n, peer in enumerate(peers)),
    }
    return [program, *(f"--{name}={value}" for name, value in options.items())]


def clean_environment() -> dict[str, str]:
    """Without the variables that would point etcd or a node at the user's real ones."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith(("ETCD_", "LATCHWORK_"))
    }
    if platform.machine() in ("aarch64", "arm64"):
        environment["ETCD_UNSUPPORTED_ARCH"] = "arm64"  # etcd 3.4 does not start without it.
    return environment


def spawn(command: Sequence[str], log: Path) -> "subprocess.Popen[bytes]":
    """In a process group of its own, so that Ctrl-C leaves the order of stopping to us."""
    with log.open("ab") as output:
        return subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=clean_environment(),
            process_group=0,
        )
