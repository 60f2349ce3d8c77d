"""Where a server listens: a host and port, or the path of a Unix socket."""

import ipaddress
import re
from typing import TypeAlias

from latchwork.errors import ConfigError
from latchwork.protocol.limits import DEFAULT_PORT

Address: TypeAlias = tuple[str, int] | str

_HOST_AND_PORT = re.compile(r"(?:\[([0-9a-fA-F:.]+)\]|([\w.-]*))(?::([0-9]{1,5}))?")


def parse_address(text: str, default_port: int = DEFAULT_PORT) -> tuple[str, int]:
    """`HOST:PORT`, with `[...]` around an IPv6 host. Either part may be left out."""
    match = _HOST_AND_PORT.fullmatch(text.strip())
    if match is None or int(match[3] or 0) > 65535:
        raise ConfigError(f"{text!r} is not an address: write HOST:PORT, such as 127.0.0.1:9410")
    return match[1] or match[2] or "127.0.0.1", int(match[3] or default_port)


def parse_addresses(text: str, default_port: int = DEFAULT_PORT) -> list[tuple[str, int]]:
    """Addresses with commas between them. A stray comma does not stand for this machine."""
    return [parse_address(part, default_port) for part in re.findall(r"[^,\s]+", text) or [""]]


def format_address(address: Address) -> str:
    if isinstance(address, str):
        return address
    host, port = address[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_loopback(ip: str) -> bool:
    address = ipaddress.ip_address(ip)
    return bool((getattr(address, "ipv4_mapped", None) or address).is_loopback)
