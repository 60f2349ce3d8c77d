"""Whatever a client sends costs no more than its own connection."""

import random
import socket
import subprocess
import sys
import threading
import tracemalloc
from pathlib import Path

import pytest
from msgspec import msgpack

import latchwork as lw
from latchwork.backends.base import LinkError
from latchwork.backends.native.wire import WireCodec
from latchwork.protocol import frames
from latchwork.protocol.commands import (
    TAGS,
    DescribeKey,
    InspectGrant,
    Limit,
    ReadCell,
    Release,
    SetCell,
)
from latchwork.protocol.frames import MALFORMED, OVERSIZED, WRONG_VERSION
from latchwork.protocol.limits import MAX_FRAME_BYTES
from latchwork.protocol.replies import DONE, WAIT, Reply
from tests.support.servers import HamperedServer
from tests.support.wire import Wire


def compact(body):
    return (len(body) + 1).to_bytes(4) + b"\0" + body


ENDLESS_VALUES = msgpack.encode([["cell_read", "k", "", 0, 0, []]])[:-1] + b"\xdd\xff\xff\xff\xff"
DEEP = msgpack.encode([["grant_inspect", "k", 0]])[:-1] + b"\x91" * 100_000
LOOKUP = {"grant_inspect": {"key": "k"}}
BAD_OPENINGS = {
    "http": (lambda wire: b"GET / HTTP/1.1\r\n\r\n", OVERSIZED, "past the limit"),
    "junk": (lambda wire: b"\0\0\0\3\xff\xff\xff", MALFORMED, "not valid Protobuf"),
    "no hello": (lambda wire: frames.pack(calls=[LOOKUP]), MALFORMED, "must be a HELLO"),
    "compact": (lambda wire: frames.pack_compactly([InspectGrant("k")]), MALFORMED, "a HELLO"),
    "version": (lambda wire: wire.hello(protocol=99), WRONG_VERSION, "and not 99; upgrade"),
    "inbox": (lambda wire: wire.hello(inbox="short"), MALFORMED, "inbox of 16"),
}
BAD_FRAMES = {
    "long": ((MAX_FRAME_BYTES + 1).to_bytes(4), OVERSIZED, "16,777,217 bytes"),
    "many": (frames.pack(calls=[LOOKUP] * 1025), OVERSIZED, "1024 calls"),
    "junk": (b"\0\0\0\3\xff\xff\xff", MALFORMED, "not valid Protobuf"),
    "empty": (frames.pack(), MALFORMED, "must hold calls"),
    "unknown": (frames.pack(calls=[{}]), MALFORMED, "no command"),
    "bounds": (frames.pack_calls([Release("k", "short")]), MALFORMED, "grant_release"),
    "compact, empty": (compact(b""), MALFORMED, "truncated"),
    "compact, no calls": (compact(b"\x90"), MALFORMED, "length >= 1"),
    "compact, many": (compact(msgpack.encode([InspectGrant("k")] * 1025)), MALFORMED, "<= 1024"),
    "compact, unknown": (compact(msgpack.encode([["grant_all", "k"]])), MALFORMED, "grant_all"),
    "compact, bounds": (frames.pack_compactly([Release("k", "short")]), MALFORMED, ">= 36"),
    "compact, a flag": (frames.pack_compactly([DescribeKey("k", True, 0)]), MALFORMED, "`bool`"),
    "compact, not text": (compact(b"\x91\x92\xadgrant_inspect\xa1\xff"), MALFORMED, "not valid"),
    "compact, endless": (compact(ENDLESS_VALUES), MALFORMED, "not valid"),
    "compact, deep": (compact(DEEP), MALFORMED, "recursion"),
}


@pytest.mark.parametrize("case", BAD_OPENINGS)
def test_a_bad_opening_is_told_why(port, case):
    opening, cause, words = BAD_OPENINGS[case]
    with Wire(port) as bystander, Wire(port, greet=False) as wire:
        wire.sock.sendall(opening(wire))
        [last] = wire.rest()
        assert last.failure.cause == cause
        assert words in last.failure.message
        assert bystander.call(InspectGrant("k")).status == DONE


@pytest.mark.parametrize("case", BAD_FRAMES)
def test_a_bad_frame_ends_its_connection_after_the_earlier_replies(port, namespace, case):
    bad, cause, words = BAD_FRAMES[case]
    with Wire(port) as bystander, Wire(port) as wire:
        wire.sock.sendall(frames.pack_calls([wire.acquire(namespace)]) + bad)
        answer, last = wire.rest()
        assert [reply.status for reply in answer.replies] == [DONE]
        assert last.failure.cause == cause
        assert words in last.failure.message
        assert bystander.call(bystander.acquire(namespace)).status == WAIT


def test_mangled_frames_leave_the_server_serving(server):
    chance = random.Random(1)
    for _ in range(200):
        with Wire(server.port) as wire:
            data = bytearray(frames.pack_calls([wire.acquire("a"), InspectGrant("a")]))
            for _ in range(3):
                data[chance.randrange(len(data))] = chance.randrange(256)
            wire.sock.sendall(data)
            wire.sock.shutdown(socket.SHUT_WR)
            assert wire.rest()[-1].HasField("failure")
    assert "Traceback" not in server.log.read_text()


def test_frames_may_come_a_byte_at_a_time_and_end_with_a_half_close(port, namespace):
    with Wire(port, greet=False) as wire:
        wire.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in wire.hello() + frames.pack_calls([wire.acquire(namespace)]):
            wire.sock.sendall(bytes([byte]))
        wire.sock.shutdown(socket.SHUT_WR)
        assert wire.rest()[1].replies[0].number > 0


def test_a_client_that_never_reads_is_no_longer_read(port, namespace):
    with Wire(port) as bystander, Wire(port) as wire:
        wire.call(wire.acquire(namespace, owner="x" * 500))
        frame = frames.pack_calls([InspectGrant(namespace)] * 1000)
        wire.sock.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 16)
        wire.sock.settimeout(0.3)
        sent = 0
        while sent < 2000:  # Their replies would fill a gigabyte.
            try:
                wire.sock.sendall(frame)
            except TimeoutError:
                break
            sent += 1
        assert sent < 1000
        assert bystander.call(InspectGrant(namespace)).numbers[0] == 1
        wire.sock.settimeout(20)
        answered = 0
        while answered < min(sent, 30) * 1000:  # Far more than the buffers hold.
            answered += len(wire.frame().replies)


def test_small_calls_for_large_replies_are_applied_only_as_those_are_read(port, namespace):
    with Wire(port) as bystander, Wire(port) as wire:
        wire.call(SetCell(namespace, wire.ids.take(), "", 0, 0, 0, False, (bytes(1 << 20),)))
        wire.send(*[ReadCell(namespace, "", 0, 0, ())] * 100, wire.acquire(f"{namespace}:last"))
        replies = [*wire.frame().replies]
        assert bystander.call(InspectGrant(f"{namespace}:last")).numbers[0] == 0
        while len(replies) < 101:
            replies += wire.frame().replies
        assert replies[-1].status == DONE


def test_a_client_of_something_else_is_told_so():
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def answer():
            with listener.accept()[0] as peer:
                peer.recv(4096)
                peer.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

        threading.Thread(target=answer, daemon=True).start()
        client = lw.Client(f"latchwork://127.0.0.1:{listener.getsockname()[1]}")
        with client, pytest.raises(lw.ConfigError, match="check the address"):
            client.lock("a").locked()


@pytest.mark.parametrize("fields", [b"\x93\0\0", b"\x94\0\0\x90"], ids=["numbers", "values"])
def test_a_reply_that_claims_a_vast_list_takes_no_memory(fields):
    codec = WireCodec(frames.FrameReader(), print, is_compact=True)
    tracemalloc.start()
    try:
        with pytest.raises(LinkError, match="not valid"):
            codec.decode(compact(b"\x91" + fields + b"\xdd" + (10**7).to_bytes(4)))
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("pack", [frames.pack_replies, frames.pack_compactly])
def test_a_stray_reply_among_wakeups_is_passed_over(pack):
    codec = WireCodec(frames.FrameReader(), lambda cluster: None, is_compact=True)
    assert codec.decode_wakeups(pack([Reply()]) + frames.pack(hints=["id"])) == ["id"]


def test_a_client_speaks_protobuf_to_a_server_that_knows_no_compact_frames(tmp_path, connect):
    class OldServer(HamperedServer):
        prelude = (
            "from latchwork.server.connection import Connection as C; greet = C._greet; "
            "C._greet = lambda c, frame: (frame.hello.ClearField('compact'), greet(c, frame)); "
            "from latchwork.protocol import frames; frames._batch_decoder = lambda kinds: None"
        )

    with OldServer(tmp_path, "--in-memory") as old:
        client = connect(old.url)
        with client.lock("a"):
            assert client.rate_limit("b", "5/day").acquire().remaining == 4


def test_the_compiled_descriptor_matches_the_proto(tmp_path):
    source, compiled = Path(frames.__file__).parent, tmp_path / "wire.binpb"
    options = [f"--proto_path={source}", f"--descriptor_set_out={compiled}", "wire.proto"]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *options], check=True)
    assert compiled.read_bytes() == (source / "wire.binpb").read_bytes(), "run `make proto`"


def test_the_proto_matches_the_commands():
    """In order too: other releases, and the Lua scripts, read MessagePack's fields by position."""

    def names(message):
        return tuple(field.name for field in sorted(message.fields, key=lambda field: field.number))

    calls = frames.Frame.DESCRIPTOR.fields_by_name["calls"].message_type
    in_proto = {call.name: names(call.message_type) for call in calls.fields}
    assert in_proto == {tag: kind.__struct_fields__ for kind, tag in TAGS.items()}
    messages = calls.file.message_types_by_name
    assert names(messages["Limit"]) == Limit.__struct_fields__
    assert (*names(messages["Reply"]), "resent", "asked_at") == Reply.__struct_fields__
