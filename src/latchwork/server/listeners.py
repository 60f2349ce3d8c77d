"""The sockets of `latchwork serve`, and the signals that it heeds."""

import asyncio
import contextlib
import functools
import logging
import signal
import socket
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Final, cast

from latchwork.common.extras import needing_extra
from latchwork.protocol.addresses import Address, format_address
from latchwork.server.access import exposure
from latchwork.server.access.connection_limits import ConnectionLimits
from latchwork.server.access.credentials import Credentials
from latchwork.server.access.tls import TlsLayer
from latchwork.server.connection import Connection
from latchwork.server.monitoring import probes
from latchwork.server.service import Service
from latchwork.settings import ServerSettings

_BACKLOG: Final = 4096

_log = logging.getLogger("latchwork.server")


class Listeners:
    """Making it checks the settings, before any state is opened."""

    def __init__(self, settings: ServerSettings) -> None:
        self._settings = settings
        self.address = exposure.listening_address(settings.listen)
        is_exposed = exposure.check_listener(self.address, settings)
        self._http_address, self._is_http_guarded = None, False
        if settings.http:
            with needing_extra("prometheus", "--http"):
                from latchwork.server.monitoring.metrics import ServerMetrics
            self._make_metrics = ServerMetrics
            self._http_address = exposure.listening_address(settings.http, probes.DEFAULT_PORT)
            self._is_http_guarded = exposure.check_http_listener(self._http_address, settings)
        self._credentials = Credentials(settings, is_exposed or self._is_http_guarded)

    @contextlib.asynccontextmanager
    async def open(self, service: Service, storage: str) -> AsyncIterator[int]:
        """Gives the port, which the system may have chosen."""
        loop, credentials = asyncio.get_running_loop(), self._credentials
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, service.stop)
        loop.add_signal_handler(signal.SIGHUP, credentials.reload_soon)
        service.limits.tokens = credentials.tokens
        service.limits.fit_to_open_files(self._settings.max_connections, probes.MOST_CONNECTIONS)
        with contextlib.ExitStack() as stack:
            watching = asyncio.create_task(
                credentials.watch(functools.partial(self._review, service))
            )
            stack.callback(watching.cancel)
            if self._http_address:
                await self._open_http(stack, service, self._http_address)
            bound = await _listen(stack, self.address, functools.partial(self._accept, service))
            scheme = "latchworks" if credentials.tls else "latchwork"
            if isinstance(bound, str):
                scheme += "+unix"
            url = f"{scheme}://{format_address(bound)}"
            _log.info("listening on %s, with %s, and with %s", url, storage, credentials.describe())
            yield 0 if isinstance(bound, str) else bound[1]

    def _accept(self, service: Service) -> asyncio.Protocol:
        tls = self._credentials.tls
        return TlsLayer(Connection(service), tls.context) if tls else Connection(service)

    async def _open_http(
        self, stack: contextlib.ExitStack, service: Service, address: Address
    ) -> None:
        credentials, is_guarded = self._credentials, self._is_http_guarded
        limits = ConnectionLimits(probes.MOST_CONNECTIONS)
        limits.dropped = service.limits.dropped
        render = self._make_metrics(service, credentials).render

        def accept() -> asyncio.Protocol:
            probe, tls = probes.Probe(limits, service, render, is_guarded), credentials.tls
            return TlsLayer(probe, tls.http_context) if tls and is_guarded else probe

        place = format_address(await _listen(stack, address, accept))
        scheme = "https" if credentials.tls and is_guarded else "http"
        _log.info("/metrics, /healthz and /readyz are at %s://%s", scheme, place)

    def _review(self, service: Service, has_new_authorities: bool) -> None:
        service.limits.tokens = self._credentials.tokens
        for peer in list(service.peers):
            cast(Connection, peer).review(has_new_authorities)
        if has_new_authorities:
            for transport in list(service.limits.unauthenticated.group_of):
                transport.abort()  # Its handshake is under the old ones.


async def _listen(
    stack: contextlib.ExitStack, address: Address, accept: Callable[[], asyncio.Protocol]
) -> Address:
    loop = asyncio.get_running_loop()
    try:
        if isinstance(address, tuple):
            server = await loop.create_server(accept, *address, backlog=_BACKLOG)
        else:
            with socket.socket(socket.AF_UNIX) as probe:
                if probe.connect_ex(address) == 0:  # The loop would replace it without a word.
                    raise OSError("another server is listening there")
            server = await loop.create_unix_server(accept, address, backlog=_BACKLOG)
            stack.callback(Path(address).unlink, missing_ok=True)
    except OSError as error:
        raise exposure.cannot_listen(address, error) from None
    stack.callback(server.close)
    bound: Address = server.sockets[0].getsockname()
    return bound
