"""Who sent a request, when proxies may stand in between."""

import ipaddress
import re
from collections.abc import Iterable
from typing import Final, TypeAlias

from latchwork.errors import ConfigError

Address: TypeAlias = ipaddress.IPv4Address | ipaddress.IPv6Address

UNKNOWN: Final = "unknown"

_MOST_HOPS: Final = 32
_WITH_PORT = re.compile(r"\[([^\]]*)\](?::[0-9]+)?|([^:]*):[0-9]+")


class Proxies:
    """Addresses and networks, as a list or joined by commas. "unix" is a Unix socket's peer."""

    def __init__(self, trusted: str | Iterable[str] | None) -> None:
        try:
            entries = trusted.split(",") if isinstance(trusted, str) else list(trusted or ())
            words = {str(entry).strip().lower() for entry in entries} - {""}
            self._networks = [ipaddress.ip_network(w, strict=False) for w in words - {"unix"}]
        except (TypeError, ValueError) as error:
            raise ConfigError(
                "trusted_proxies takes the proxies' addresses or networks, such as '10.0.0.0/8', "
                f"or 'unix': {error}"
            ) from None
        self._trusts_unix = "unix" in words

    def client_address(self, peer: str | None, forwarded_for: str) -> str:
        """Each proxy adds its peer at the right, so a client can invent only what lies beyond."""
        address = _parse(peer or "")
        hops = forwarded_for.rsplit(",", _MOST_HOPS)
        while hops and self._trusts(address) and (earlier := _parse(hops.pop())) is not None:
            address = earlier
        if isinstance(address, ipaddress.IPv6Address):  # One subscriber has a whole /64.
            return str(ipaddress.IPv6Network((int(address), 64), strict=False))
        return UNKNOWN if address is None else str(address)

    def _trusts(self, address: Address | None) -> bool:
        if address is None:
            return self._trusts_unix
        return any(address in network for network in self._networks)


def _parse(text: str) -> Address | None:
    text = text.strip()
    if match := _WITH_PORT.fullmatch(text):
        text = match[1] or match[2] or ""
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
