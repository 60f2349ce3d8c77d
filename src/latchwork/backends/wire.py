"""`latchwork://`: the client's end of the server's protocol."""

import socket
import ssl
from collections.abc import Sequence

from latchwork.addresses import Address, parse_addresses
from latchwork.backends.base import LinkError
from latchwork.backends.sockets.link import RECEIVE_BYTES, Link
from latchwork.errors import ConfigError
from latchwork.protocol import frames
from latchwork.protocol.commands import Command
from latchwork.protocol.frames import FrameError, FrameReader, Message
from latchwork.protocol.limits import MAX_FRAME_BYTES
from latchwork.protocol.replies import Reply
from latchwork.settings import Settings
from latchwork.version import __version__


class WireCodec:
    def __init__(self, reader: FrameReader) -> None:
        self._reader = reader

    def encode(self, command: Command) -> bytes:
        return frames.pack_calls((command,))

    def encode_all(self, commands: Sequence[Command]) -> bytes:
        return frames.pack_calls(commands)

    def decode(self, data: bytes) -> list[Reply]:
        replies: list[Reply] = []
        try:
            for frame in self._reader.feed(data):
                found = frames.unpack_replies(frame)
                if not found and frame.HasField("failure"):
                    raise LinkError(f"the server said {frame.failure.message!r}", sent=True)
                replies += found
        except FrameError as error:
            raise LinkError(str(error), sent=True) from None
        return replies

    def decode_hints(self, data: bytes) -> list[str]:
        try:
            return [hint for frame in self._reader.feed(data) for hint in frame.hints]
        except FrameError as error:
            raise LinkError(str(error), sent=True) from None


def connect(address: Address, timeout: float) -> socket.socket:
    if isinstance(address, tuple):
        sock = socket.create_connection(address, timeout)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        return sock
    sock = socket.socket(socket.AF_UNIX)
    try:
        sock.settimeout(timeout)
        sock.connect(address)
    except BaseException:
        sock.close()
        raise
    return sock


def greet(sock: socket.socket, server: str, **hello: object) -> Link:
    """Say HELLO on a new socket, which is closed unless that succeeds."""
    reader = FrameReader()
    try:
        sock.sendall(
            frames.pack(
                hello={"protocol": frames.PROTOCOL_VERSION, "release": __version__, **hello}
            )
        )
        _check_welcome(_first_frame(sock, reader), server)
    except FrameError:
        sock.close()
        raise ConfigError(f"{server} does not answer like one; check the address") from None
    except BaseException:
        sock.close()
        raise
    reader.max_bytes = MAX_FRAME_BYTES
    return Link(sock, WireCodec(reader))


def _first_frame(sock: socket.socket, reader: FrameReader) -> Message:
    while data := sock.recv(RECEIVE_BYTES):
        for frame in reader.feed(data):
            return frame
    raise ConnectionResetError("the server closed the connection")


def _check_welcome(frame: Message, server: str) -> None:
    if frame.HasField("welcome"):
        return
    message = f"{server} said {frame.failure.message!r}"
    if frame.failure.cause == frames.TRY_AGAIN:
        raise LinkError(message, sent=False)
    raise ConfigError(message)


class WireDialer:
    def __init__(self, scheme: str, rest: str, settings: Settings, inbox: str) -> None:
        if "@" in rest or "?" in rest:
            raise ConfigError(f"a {scheme}:// URL holds only addresses; give the rest as settings")
        if scheme == "latchwork+unix":
            self._addresses: list[Address] = [rest]
        else:
            self._addresses = [*parse_addresses(rest.rstrip("/"))]
        self._tls = _tls_context(settings) if scheme == "latchworks" else None
        self._hello = {"inbox": inbox, "token": settings.token}
        self.name = f"the Latchwork server at {rest}"

    def dial(self, timeout: float, hints_for: str | None = None) -> Link:
        addresses = self._addresses
        address = addresses[0]
        try:
            sock = connect(address, timeout)
            if self._tls:
                sock = self._tls.wrap_socket(sock, server_hostname=address[0])
            return greet(sock, self.name, wants_hints=bool(hints_for), **self._hello)
        except OSError as error:
            self._addresses = [*addresses[1:], address]
            raise LinkError(str(error), sent=False) from None


def _tls_context(settings: Settings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.tls_ca)
        if settings.tls_cert:
            context.load_cert_chain(settings.tls_cert, settings.tls_key)
    except OSError as error:
        raise ConfigError(f"cannot load tls_ca, tls_cert or tls_key: {error}") from None
    return context
