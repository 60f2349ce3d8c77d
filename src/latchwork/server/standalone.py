"""`latchwork serve` on one node."""

import asyncio
import contextlib
import ipaddress
import logging
import os
import signal
import socket
from pathlib import Path
from typing import Final

import platformdirs
import uvloop

from latchwork.addresses import Address, format_address, parse_address
from latchwork.errors import ConfigError
from latchwork.server.connection import Connection
from latchwork.server.journals import JournalError
from latchwork.server.journals.sqlite import SqliteJournal
from latchwork.server.service import Service
from latchwork.settings import ServerSettings

BACKLOG: Final = 4096

_log = logging.getLogger("latchwork.server")


def serve(settings: ServerSettings) -> None:
    """Run until SIGTERM or SIGINT. Raises `ConfigError` if it cannot start or go on."""
    if settings.in_memory and settings.data:
        raise ConfigError("give a data directory or in_memory, not both")
    address = listening_address(settings.listen)
    try:
        uvloop.run(_serve(settings, address))
    except JournalError as error:
        raise ConfigError(str(error)) from None


async def _serve(settings: ServerSettings, address: Address) -> None:
    loop = asyncio.get_running_loop()
    with contextlib.ExitStack() as stack:
        journal, storage = None, "state in memory only"
        if not settings.in_memory:
            directory = Path(settings.data or platformdirs.user_data_path("latchwork") / "server")
            journal = stack.enter_context(contextlib.closing(SqliteJournal(directory)))
            storage = f"state in {journal.path}"
        service = Service(journal, settings.max_bytes)
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, service.stop)
        try:
            server = await _listen(service, address)
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else error
            raise ConfigError(f"cannot listen on {format_address(address)}: {cause}") from None
        stack.callback(server.close)
        if isinstance(address, str):
            stack.callback(Path(address).unlink, missing_ok=True)
        scheme = "latchwork+unix" if isinstance(address, str) else "latchwork"
        url = f"{scheme}://{format_address(server.sockets[0].getsockname())}"
        _log.info("listening on %s, with %s", url, storage)
        await service.stopped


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
