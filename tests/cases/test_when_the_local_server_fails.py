"""`local://` has no network. Its faults are a server that is killed, or that does not run."""

import asyncio
import contextlib
import os
import signal

import pytest

from tests.contract import test_guard_network
from tests.support.servers import LocalServer
from tests.support.waiters import waiting


class StoppableServer(LocalServer):
    """It can stand in for a proxy."""

    @contextlib.contextmanager
    def black_hole(self):
        os.kill(pid := self.pid(), signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(pid, signal.SIGCONT)


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    with LocalServer(tmp_path_factory.mktemp("local")) as server:
        yield server.directory


@pytest.fixture
def server(directory, connect):
    """It runs already, since a start may take longer than these tests' clients bear."""
    server = StoppableServer(directory)
    connect(server.url, io_timeout=30).lock("a").locked()
    return server


async def test_an_outage_gives_errors_or_the_policy(server, connect):
    test = test_guard_network.test_an_outage_under_traffic_gives_errors_or_the_policy
    await test(server, connect, "black_hole")


@pytest.mark.parametrize("error", [KeyError, asyncio.CancelledError])
async def test_the_bodys_exception_wins_in_an_outage(server, connect, error):
    lock = connect(server.url, io_timeout=0.2).lock("a", lease=600)

    async def work():
        async with lock:
            outage.enter_context(server.black_hole())
            raise error

    with contextlib.ExitStack() as outage, pytest.raises(error):
        await work()
    async with connect(server.url).lock("a"):
        pass


async def test_a_party_and_a_subscriber_come_through_its_death(do, server, connect):
    client, other = connect(server.url), connect(server.url)
    reader = await do(client.topic("t").subscribe)
    party = await waiting(do, client, do(client.barrier("b", 2).wait))
    message = await waiting(do, client, do(reader.get))
    server.kill()
    await do(other.topic("t").publish, "news")
    assert await message == "news"
    assert await do(other.barrier("b", 2).waiting) == 1
    assert (await do(other.barrier("b", 2).wait), await party) == (1, 0)
