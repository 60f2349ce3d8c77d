"""Connections that say nothing, too little or too much, on servers whose limits are made small."""

import asyncio
import contextlib
import logging
import select
import socket

import pytest

from latchwork.protocol import frames
from latchwork.protocol.commands import InspectGrant, ReadCell, SetCell
from latchwork.protocol.frames import TRY_AGAIN
from latchwork.protocol.replies import DONE
from latchwork.server import rationed_log
from latchwork.server.access.connection_limits import ConnectionLimits
from latchwork.server.service import Service
from tests.support.secured import CLIENT, SECOND, SecuredServer, open_wire
from tests.support.servers import eventually
from tests.support.wire import Wire

MODULES = (
    "from latchwork.server import connection; "
    "from latchwork.server.access import connection_limits, unauthenticated"
)


@pytest.fixture
def start(tmp_path, ca, tokens_file):
    options = ["--in-memory", "--tls-cert", ca.issue(), "--tokens-file", tokens_file]
    return lambda limits, **variables: SecuredServer(
        tmp_path, *options, prelude=f"{MODULES}; {limits}", **variables
    )


def has_ended(sock):
    return bool(select.select([sock], [], [], 0)[0])


def test_slow_handshakes_frames_and_readers_are_dropped_and_idle_clients_are_not(start, ca):
    with (
        start("unauthenticated.GREETING_SECONDS = 2; connection._STALL_SECONDS = 0.5") as server,
        open_wire(server.port, CLIENT, ca) as idle,
        open_wire(server.port, CLIENT, ca) as halfway,
        open_wire(server.port, CLIENT, ca) as deaf,
        Wire(server.port, greet=False) as silent,
        Wire(server.port, greet=False) as shaking,
    ):
        shaking.sock.sendall(b"\x16\x03\x01\x02\x00\x01")
        halfway.sock.sendall(frames.pack_calls([InspectGrant("a")])[:-1])
        deaf.call(SetCell("big", deaf.ids.take(), "", 0, 0, 0, False, (bytes(1 << 20),)))
        deaf.send(*[ReadCell("big", "", 0, 0, ())] * 200)
        assert "a frame stayed unfinished" in halfway.rest()[-1].failure.message
        assert silent.rest() == shaking.rest() == []
        eventually(lambda: "its replies lay unread" in server.log.read_text())
        assert idle.call(InspectGrant("a")).status == DONE


def test_a_crowd_is_bounded_and_others_are_served(start, ca):
    limits = "connection_limits.MOST_UNAUTHENTICATED = 8; connection._MOST_WAITING_BYTES = 1 << 20"
    with (
        start(limits, LATCHWORK_SERVER__MAX_CONNECTIONS="4") as server,
        contextlib.ExitStack() as stack,
    ):

        def opened(token):
            return stack.enter_context(open_wire(server.port, token, ca))

        address = ("127.0.0.1", server.port)
        silent = [stack.enter_context(socket.create_connection(address)) for _ in range(100)]
        eventually(lambda: all(map(has_ended, silent[:-8])), "the end of the oldest")

        idlest, *greedy = [opened(CLIENT) for _ in range(5)]
        assert "max_connections" in idlest.rest()[-1].failure.message
        modest = opened(SECOND)
        assert greedy[0].rest()[-1].failure.cause == TRY_AGAIN

        greedy[1].sock.sendall((8 << 20).to_bytes(4) + bytes(1200 << 10))
        assert "too many large frames" in greedy[1].rest()[-1].failure.message
        fitting = SetCell("a", modest.ids.take(), "", 0, 0, 0, False, (bytes(900 << 10),))
        assert modest.call(fitting).status == DONE
        assert server.log.read_text().count("dropped") == 20


@pytest.mark.parametrize("junk", [b"\x16" + bytes(200), b"\x16\x03\x01\xff\xff" + bytes(70_000)])
def test_a_bad_handshake_ends_only_its_own_connection(secured, ca, junk):
    with open_wire(secured.port, CLIENT, ca) as bystander, Wire(secured.port, greet=False) as wire:
        with contextlib.suppress(ConnectionError):
            wire.sock.sendall(junk)
            while wire.sock.recv(100):
                pass
        assert bystander.call(InspectGrant("a")).status == DONE


def test_calls_behind_a_refused_hello_are_not_applied(secured, ca, namespace):
    with open_wire(secured.port, "wrong", ca) as wire, open_wire(secured.port, CLIENT, ca) as other:
        wire.sock.sendall(wire.hello(token=CLIENT) + frames.pack_calls([wire.acquire(namespace)]))
        assert wire.rest() == []
        assert other.call(InspectGrant(namespace)).numbers[0] == 0


async def test_a_flood_of_calls_is_applied_a_part_at_a_time():
    class Flooder:
        owed_bytes = 0

        def send_replies(self, replies):
            pass

    service = Service(1 << 20)
    assert service.submit(Flooder(), [InspectGrant("a")] * 20_000, 100_000) == 1024
    service.stop()


async def test_other_work_runs_between_handshakes():
    limits, order = ConnectionLimits(), []
    for _ in range(3):
        limits.take_turn(lambda: order.append("handshake"))
    for _ in range(3):
        await asyncio.sleep(0)
        order.append("calls")
    assert order == ["handshake", "calls"] * 3


async def test_the_log_says_how_much_it_left_out_and_then_goes_on(caplog, monkeypatch):
    monkeypatch.setattr(rationed_log, "_SPELL_SECONDS", 0)
    log = rationed_log.RationedLog()
    for _ in range(25):
        log.write(logging.WARNING, "line")
    await asyncio.sleep(0.01)
    log.write(logging.WARNING, "again")
    assert caplog.messages == [*["line"] * 20, "left out 5 more such lines in 0 seconds", "again"]
