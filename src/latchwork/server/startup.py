"""`latchwork serve`: from settings to a service that listens."""

import asyncio
import contextlib
import ipaddress
import logging
import os
import signal
import socket
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING, Final

import platformdirs
import uvloop

from latchwork.addresses import Address, format_address, parse_address
from latchwork.errors import ConfigError
from latchwork.protocol.limits import DEFAULT_BUDGET_BYTES
from latchwork.server.connection import Connection
from latchwork.server.journals import JournalError
from latchwork.server.journals.sqlite import SqliteJournal
from latchwork.server.service import Service
from latchwork.settings import ServerSettings

if TYPE_CHECKING:
    from latchwork.server.cluster.node import Node

BACKLOG: Final = 4096

_log = logging.getLogger("latchwork.server")


def serve(settings: ServerSettings) -> None:
    """Run until SIGTERM or SIGINT. Raises `ConfigError` if it cannot start or go on."""
    if sum(map(bool, (settings.data, settings.in_memory, settings.etcd))) > 1:
        raise ConfigError("state is kept in one place: give only one of data, in_memory and etcd")
    if settings.advertise and not settings.etcd:
        raise ConfigError("advertise is for the nodes of a cluster, so give etcd too")
    address = listening_address(settings.listen)
    try:
        uvloop.run((_serve_in_cluster if settings.etcd else _serve_alone)(settings, address))
    except JournalError as error:
        raise ConfigError(str(error)) from None


def import_node() -> "type[Node]":
    try:
        from latchwork.server.cluster.node import Node
    except ModuleNotFoundError as error:
        raise ConfigError(
            f"a cluster needs the module {error.name}: pip install 'latchwork[etcd]'"
        ) from None
    return Node


async def _serve_alone(settings: ServerSettings, address: Address) -> None:
    with contextlib.ExitStack() as stack:
        journal, storage = None, "state in memory only"
        if not settings.in_memory:
            directory = Path(settings.data or platformdirs.user_data_path("latchwork") / "server")
            journal = stack.enter_context(contextlib.closing(SqliteJournal(directory)))
            storage = f"state in {journal.path}"
        service = Service(journal, settings.max_bytes or DEFAULT_BUDGET_BYTES)
        async with _listening(service, address, storage):
            await service.stopped


async def _serve_in_cluster(settings: ServerSettings, address: Address) -> None:
    if isinstance(address, str):
        raise ConfigError("a node of a cluster listens on HOST:PORT, and not on a Unix socket")
    node = import_node()(settings)
    async with _listening(node.service, address, f"state in etcd at {settings.etcd}") as port:
        host, port = parse_address(settings.advertise or format_address((address[0], port)), port)
        if host in ("0.0.0.0", "::") or not port:
            raise ConfigError("give advertise, the HOST:PORT at which clients reach this node")
        await node.run(format_address((host, port)))


@contextlib.asynccontextmanager
async def _listening(service: Service, address: Address, storage: str) -> AsyncIterator[int]:
    """Gives the port, which the system may have chosen."""
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, service.stop)
    try:
        server = await _listen(service, address)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise ConfigError(f"cannot listen on {format_address(address)}: {cause}") from None
    bound = server.sockets[0].getsockname()
    scheme = "latchwork+unix" if isinstance(address, str) else "latchwork"
    _log.info("listening on %s://%s, with %s", scheme, format_address(bound), storage)
    try:
        yield 0 if isinstance(bound, str) else bound[1]
    finally:
        server.close()
        if isinstance(address, str):
            Path(address).unlink(missing_ok=True)


async def _listen(service: Service, address: Address) -> asyncio.Server:
    loop = asyncio.get_running_loop()
    if isinstance(address, tuple):
        return await loop.create_server(lambda: Connection(service), *address, backlog=BACKLOG)
    with socket.socket(socket.AF_UNIX) as probe:
        if probe.connect_ex(address) == 0:  # The loop would replace its socket without a word.
            raise OSError("another server is listening there")
    return await loop.create_unix_server(lambda: Connection(service), address, backlog=BACKLOG)


def listening_address(text: str) -> Address:
    text = text.removeprefix("latchwork://").removeprefix("latchwork+")
    if text.startswith(("unix:", "/", "./", "~")):
        return os.path.abspath(os.path.expanduser(text.removeprefix("unix:").removeprefix("//")))
    host, port = parse_address(f":{text}" if text.isdigit() else text)
    try:
        found = [str(info[4][0]) for info in socket.getaddrinfo(host, port)]
    except (OSError, UnicodeError) as error:
        raise ConfigError(f"cannot listen on {text}: {error}") from None
    if not all(ipaddress.ip_address(ip).is_loopback for ip in found):
        raise ConfigError(
            f"will not listen on {text}: the server has no authentication, so it takes only "
            "loopback addresses and Unix sockets"
        )
    return host, port
