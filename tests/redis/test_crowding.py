"""A server that takes no more connections still serves those that it has."""

import contextlib
import socket
import threading
import time

import pytest

import latchwork as lw
from latchwork.backends.base import LinkError
from tests.support.redis_fleets import ask
from tests.support.servers import LatchworkServer, RedisServer, eventually


@pytest.fixture(params=["redis", "server"])
def crowded(request, tmp_path, connect, monkeypatch):
    """Gives a URL, and a function that uses up the connections that are left."""
    if request.param == "redis":
        server = RedisServer(tmp_path, "--maxclients", 4)
    else:
        monkeypatch.setenv("LATCHWORK_SERVER__MAX_CONNECTIONS", "4")
        server = LatchworkServer(tmp_path, "--in-memory")

    def crowd():
        with contextlib.suppress(lw.Unavailable):
            for _ in range(5):
                connect(server.url, io_timeout=0.3).lock("theirs").locked()
            # Ours makes room by closing idle connections, which may be those of the holder.
            assert request.param == "server", "Redis has room for more"

    with server:
        yield server.url, crowd


async def test_a_connected_holder_keeps_its_lock(do, crowded, connect):
    url, crowd = crowded
    client = connect(url)
    await do(client.lock("a").locked)
    crowd()
    async with do.block(client.lock("a", lease=1.5)) as hold:
        await do.sleep(2)
        hold.check()


def test_renewals_get_a_turn_on_the_one_connection_of_busy_threads(crowded, connect):
    url, crowd = crowded
    client, is_over = connect(url, io_timeout=20), threading.Event()
    client.lock("a").locked()
    crowd()

    def work():
        while not is_over.is_set():
            client.atomic_int("n").add(1)

    workers = [threading.Thread(target=work) for _ in range(3)]
    with client.lock("a", lease=1.5) as hold:
        for worker in workers:
            worker.start()
        time.sleep(2)
        is_over.set()
        for worker in workers:
            worker.join()
        hold.check()


def test_a_holder_that_cannot_connect_again_hears_of_a_flush(server, connect):
    hold = connect(server.url).lock("a", lease="1h").acquire()
    with socket.create_connection(("127.0.0.1", server.port)) as admin:
        admin.sendall(b"CONFIG SET maxclients 1\r\nFLUSHDB\r\n")
        assert hold.wait_lost(10)


def test_renewals_go_on_when_the_password_has_changed(server, connect):
    with connect(server.url).lock("a", lease=1.5) as hold:
        ask(server, "CONFIG", "SET", "requirepass", "new")
        time.sleep(2)
        hold.check()


def test_renewals_go_on_when_new_connections_hang(server, connect, monkeypatch):
    def hang(timeout, wakeups_for=None):
        time.sleep(timeout)
        raise LinkError("timed out", sent=False)

    client = connect(server.url)
    client.lock("a").locked()
    monkeypatch.setattr(client.__session__().backend._dialer, "dial", hang)
    with client.lock("a", lease=3) as hold:
        [lease] = hold._holder.leases
        deadline = lease.deadline
        eventually(lambda: hold.lost or lease.deadline > deadline)
        hold.check()
