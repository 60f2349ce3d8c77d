"""A client that knows only docs/protocol.md, and even takes its messages from that page."""

import itertools
import re
import secrets
import socket
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs" / "protocol.md").read_text()
MESSAGES = {
    name: {
        field: (int(number), kind, bool(repeated))
        for repeated, kind, field, number in re.findall(r"(repeated )?(\w+) (\w+) = (\d+);", body)
    }
    for name, body in re.findall(r"message (\w+) \{(.*?)\}", PAGE, re.DOTALL)
}
CODES = {name: int(code) for code, name in re.findall(r"(?m)^\| (\d) \| ([a-z ]+) \|", PAGE)}
EXCLUSIVE = int(re.search(r"(\d+) as\s`permits`", PAGE)[1])


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def read_varint(stream):
    byte = next(stream)
    return byte if byte < 128 else byte & 127 | read_varint(stream) << 7


def encode(message, fields):
    data = b""
    for name, given in fields.items():
        number, kind, is_repeated = MESSAGES[message][name]
        for value in given if is_repeated else [given]:
            if isinstance(value, int):
                data += varint(number << 3) + varint(value)
            else:
                body = value.encode() if kind == "string" else encode(kind, value)
                data += varint(number << 3 | 2) + varint(len(body)) + body
    return data


def decode(message, data):
    known = {number: (name, *rest) for name, (number, *rest) in MESSAGES[message].items()}
    fields, stream = {}, iter(data)
    for tag in stream:
        name, kind, is_repeated = known[tag >> 3]
        values = [read_varint(stream)]
        if tag & 7 == 2:
            body = bytes(itertools.islice(stream, values[0]))
            if kind in MESSAGES:
                values = [decode(kind, body)]
            elif kind in ("string", "bytes"):
                values = [body.decode()]
            else:
                packed = re.findall(rb"[\x80-\xff]*[\0-\x7f]", body)
                values = [read_varint(iter(one)) for one in packed]
        if kind == "sint64":
            values = [value >> 1 ^ -(value & 1) for value in values]
        fields[name] = fields.get(name, []) + values if is_repeated else values[0]
    return fields


class Failure(Exception):
    pass


class TinyClient:
    def __init__(self, address, **hello):
        self._address, self.wakeups, self._sock = address, [], None
        self._hello = {"protocol": 1, "inbox": secrets.token_hex(8), "wants_hints": True, **hello}
        self._numbers = itertools.count()

    def new_id(self, slot=0):
        return f"{self._hello['inbox']}{slot:08x}{next(self._numbers):012}"

    def connect(self):
        self.close()
        host, _, port = self._address.rpartition(":")
        self._sock = socket.create_connection((host, int(port)), 20)
        self._input = self._sock.makefile("rb")
        self._send(hello=self._hello)
        try:
            return self.receive()["welcome"]
        except Failure as failure:
            leader = failure.args[0].get("cluster", {}).get("leader", self._address)
            if (
                failure.args[0]["failure"].get("cause") != CODES["try again"]
                or leader == self._address
            ):
                raise
        self._address = leader
        return self.connect()

    def call(self, command, **fields):
        self._send(calls=[{command: fields}])
        while "replies" not in (frame := self.receive()):
            pass
        return {"status": 0, **frame["replies"][0]}

    def receive(self):
        header = self._input.read(4)
        assert header, "the server closed the connection"
        frame = decode("Frame", self._input.read(int.from_bytes(header, "big")))
        if "failure" in frame:
            raise Failure(frame)
        self.wakeups += frame.get("hints", [])
        return frame

    def close(self):
        if self._sock:
            self._input.close()
            self._sock.close()

    def _send(self, **fields):
        body = encode("Frame", fields)
        self._sock.sendall(len(body).to_bytes(4, "big") + body)
