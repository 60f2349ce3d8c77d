"""Our server beside dflockd's Python server, which also keeps leased, fair locks in memory.

Its `DistributedLock` connects for each hold, and starts a thread or task to renew it. Its low-level
functions are faster: they use a connection that the caller keeps, and renew nothing.
"""

import asyncio
import contextlib
import os
import socket
import sys

from benchmarks.catalog import dotted, row
from benchmarks.matches import TASKS, THREAD
from benchmarks.work import block
from tests.support.servers import ServerProcess

HOST = "127.0.0.1"
WAIT_SECONDS = 30
OBSTACLE = "" if sys.version_info >= (3, 13) else "dflockd needs Python 3.13 or later"


class Dflockd(ServerProcess):
    READY = "listening on"

    def command(self):
        return [sys.executable, "-m", "dflockd.server"]

    def environment(self):
        """These outrank its options."""
        return os.environ | {"DFLOCKD_HOST": HOST, "DFLOCKD_PORT": str(self.port)}


def blocking_cycle(bench, calls, port, name):
    sock = bench.enter(socket.create_connection((HOST, port)))
    link = sock, bench.enter(sock.makefile(encoding="utf-8"))

    def step():
        token, _ = calls.acquire(*link, name, WAIT_SECONDS)
        calls.release(*link, name, token)

    return step


def async_cycle(bench, calls, port, name):
    link = _, writer = bench.run(asyncio.open_connection(HOST, port))
    bench.enter(contextlib.closing(writer))

    async def step():
        token, _ = await calls.acquire(*link, name, WAIT_SECONDS)
        await calls.release(*link, name, token)

    return step


def measure(bench, callers):
    from dflockd import client, sync_client

    calls, cycle = (client, async_cycle) if callers.is_async else (sync_client, blocking_cycle)
    port = bench.shared(Dflockd).port
    peers = {
        "dflockd, low-level": [cycle(bench, calls, port, name) for name in callers.names()],
        "dflockd DistributedLock": callers.steps(
            block, lambda name: calls.DistributedLock(name, servers=[(HOST, port)])
        ),
    }
    return bench.compare(callers.steps(block, bench.client("server").lock), peers)


for callers in (THREAD, TASKS):
    label = dotted("lock", callers.label, "dflockd")
    row(label, "server", f"lock, {callers.title}", callers, obstacle=OBSTACLE)(measure)
