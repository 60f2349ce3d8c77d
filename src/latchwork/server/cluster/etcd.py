"""Requests to etcd, over whichever of its members answers."""

import asyncio
import contextlib
import re
import ssl
import time
from pathlib import Path
from typing import Any, Final

import grpc
from aetcd.rpc import rpc_pb2, rpc_pb2_grpc

from latchwork.errors import ConfigError
from latchwork.protocol.addresses import format_address, parse_addresses
from latchwork.settings import ServerSettings

rpc: Final[Any] = rpc_pb2

_DEFAULT_PORT: Final = 2379
_SERVICES: Final = ("KV", "Lease", "Auth", "Maintenance")
_PAUSE_SECONDS: Final = 0.02
_STATUS_SECONDS: Final = 0.2
_OPTIONS: Final = [
    ("grpc.max_receive_message_length", 64 << 20),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
]
# With this, a member that is cut off from the others refuses at once.
_NEEDS_QUORUM: Final = (("hasleader", "true"),)
_STALE_TOKEN: Final = re.compile("invalid auth token|revision of auth store is old")
_REFUSED: Final = re.compile("authentication|user name is empty|permission denied")
_NO_USE_RESENDING: Final = re.compile("mvcc:|too large|lease not found")


class EtcdError(Exception):
    """A write may have been applied, and may be yet."""


class EtcdRefusal(EtcdError):
    """Our credentials are wrong, or lack a right."""


class _Member:
    def __init__(self, address: str, tls: Any) -> None:
        self.address = address
        self.channel = (
            grpc.aio.secure_channel(address, tls, _OPTIONS)
            if tls
            else grpc.aio.insecure_channel(address, _OPTIONS)
        )
        stubs = [getattr(rpc_pb2_grpc, f"{name}Stub") for name in _SERVICES]
        self.methods = {
            name: method for stub in stubs for name, method in vars(stub(self.channel)).items()
        }


class Etcd:
    def __init__(self, settings: ServerSettings) -> None:
        endpoints = settings.etcd or ""
        if "@" in endpoints:
            raise ConfigError("give etcd's credentials as etcd_user and etcd_password")
        if bool(settings.etcd_user) != bool(settings.etcd_password):
            raise ConfigError("give both etcd_user and etcd_password, or neither")
        wants_tls = "https://" in endpoints or settings.etcd_ca or settings.etcd_cert
        tls = _load_tls(settings) if wants_tls else None
        addresses = parse_addresses(re.sub("https?://|/", "", endpoints), _DEFAULT_PORT)
        self._members = [_Member(format_address(address), tls) for address in addresses]
        self._member = self._members[0]
        self._settings = settings
        self._metadata: tuple[tuple[str, str], ...] | None = None

    async def call(self, method: str, request: Any, timeout_seconds: float | None = None) -> Any:
        """Send it until it is answered, so it must bear being applied twice, or late."""
        takeover_after = self._settings.takeover_after
        deadline = time.monotonic() + (timeout_seconds or 2 * takeover_after)
        timeout, cause = takeover_after / 3, "timed out"
        while (left := deadline - time.monotonic()) > 0:
            member = self._member
            try:
                metadata = self._metadata or await self._log_in(member, min(3 * timeout, left))
                return await member.methods[method](
                    request, timeout=min(timeout, left), metadata=metadata
                )
            except grpc.aio.AioRpcError as error:
                details = error.details() or error.code().name
                if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
                    timeout *= 1.3
                else:
                    cause = f"{member.address}: {details}"
            if _STALE_TOKEN.search(details):
                self._metadata = None
            elif _REFUSED.search(details):
                raise EtcdRefusal(f"etcd refuses us ({details}); check etcd_user and its rights")
            elif _NO_USE_RESENDING.search(details):
                raise EtcdError(f"etcd said {details!r}")
            elif self._member is member:
                self._member = self._members[self._members.index(member) - 1]
            await asyncio.sleep(_PAUSE_SECONDS)
        raise EtcdError(f"etcd cannot be reached or has no quorum ({cause})")

    async def read(self, *operations: Any, timeout_seconds: float | None = None) -> list[Any]:
        """The results of some `get`s, all as of one moment after this was called."""
        response = await self.call("Txn", rpc.TxnRequest(success=operations), timeout_seconds)
        return [result.response_range for result in response.responses]

    async def prefer_its_leader(self) -> None:
        """Any other member passes each write on, which makes it half as slow again."""
        for member in dict.fromkeys([self._member, *self._members]):
            with contextlib.suppress(grpc.aio.AioRpcError):
                status = await member.methods["Status"](
                    rpc.StatusRequest(), timeout=_STATUS_SECONDS, metadata=self._metadata
                )
                if status.leader == status.header.member_id:
                    self._member = member
                    return

    async def close(self) -> None:
        for member in self._members:
            await member.channel.close()

    async def _log_in(self, member: _Member, timeout: float) -> tuple[tuple[str, str], ...]:
        settings = self._settings
        metadata: tuple[tuple[str, str], ...] = _NEEDS_QUORUM
        if settings.etcd_user:
            request = rpc.AuthenticateRequest(
                name=settings.etcd_user, password=settings.etcd_password
            )
            response = await member.methods["Authenticate"](request, timeout=timeout)
            metadata += (("token", response.token),)
        self._metadata = metadata
        return metadata


def get(key: bytes, end: bytes = b"", **options: object) -> dict[str, Any]:
    return {"request_range": {"key": key, "range_end": end, **options}}


def put(key: bytes, value: bytes) -> dict[str, Any]:
    return {"request_put": {"key": key, "value": value}}


def delete(key: bytes, end: bytes) -> dict[str, Any]:
    return {"request_delete_range": {"key": key, "range_end": end}}


def after(prefix: bytes) -> bytes:
    """The first key beyond all that start with this."""
    return prefix[:-1] + bytes([prefix[-1] + 1])


def _load_tls(settings: ServerSettings) -> Any:
    ca, cert = settings.etcd_ca, settings.etcd_cert
    key = cert and (settings.etcd_key or cert)
    try:
        context = ssl.create_default_context(cafile=ca)  # gRPC would not say what is wrong.
        if cert:
            context.load_cert_chain(cert, key, password="")
        files = [Path(path).read_bytes() if path else None for path in (ca, key, cert)]
    except OSError as error:
        raise ConfigError(f"cannot load etcd_ca, etcd_cert or etcd_key: {error}") from None
    return grpc.ssl_channel_credentials(*files)
