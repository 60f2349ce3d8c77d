"""Connects to one Redis. redis-py does the URL, TLS and login, and we take the socket."""

import socket
from collections.abc import Mapping
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from latchwork.backends.base import LinkError
from latchwork.backends.redis.codec import RedisCodec
from latchwork.backends.redis.scripts import HINT_CHANNEL, Script, all_scripts
from latchwork.backends.sockets.link import Link
from latchwork.errors import ConfigError, Unauthorized
from latchwork.settings import Settings

# What a URL shared with other libraries may say about pools and replies is none of our business.
_IGNORED_OPTIONS = ("max_connections", "timeout", "retry_on_timeout", "retry_on_error")


class RedisDialer:
    def __init__(
        self, url: str, settings: Settings, scripts: Mapping[str, Script] | None = None
    ) -> None:
        self._scripts = scripts or all_scripts()
        try:
            options: dict[str, Any] = parse_url(url.removeprefix("redis+"))  # type: ignore[no-untyped-call]
        except ValueError:
            # Its message can quote part of a password as the port.
            raise ConfigError(
                "cannot read the Redis URL: check its port and options, "
                "and percent-encode any of / ? # @ in the password"
            ) from None
        self._connection_class = options.pop("connection_class", redis.Connection)
        if self._connection_class is redis.SSLConnection:
            files = {
                "ssl_ca_certs": settings.tls_ca,
                "ssl_certfile": settings.tls_cert,
                "ssl_keyfile": settings.tls_key,
            }
            options = {
                "ssl_check_hostname": True,
                **{k: v for k, v in files.items() if v},
                **options,
            }
        if "path" not in options:
            options.setdefault("socket_keepalive", True)
        self._options = {
            **{name: value for name, value in options.items() if name not in _IGNORED_OPTIONS},
            "protocol": 2,
            "decode_responses": False,
            "health_check_interval": 0,
            "retry": Retry(NoBackoff(), 0),
        }
        place = (
            options.get("path") or f"{options.get('host', 'localhost')}:{options.get('port', 6379)}"
        )
        self.name = f"Redis at {place}"

    def dial(self, timeout: float, hints_for: str | None = None) -> Link:
        try:
            connection = self._connection_class(
                **{**self._options, "socket_timeout": timeout, "socket_connect_timeout": timeout}
            )
        except (TypeError, redis.RedisError) as error:
            raise ConfigError(f"the Redis URL has an option that is not usable: {error}") from None
        try:
            connection.connect()
            if hints_for:
                _ask(connection, "SUBSCRIBE", HINT_CHANNEL + hints_for)
            else:
                self._load_scripts(connection)
            sock: socket.socket = connection._sock
            connection._sock = None  # Or it would shut the socket down when it is collected.
        except (redis.AuthenticationError, redis.exceptions.NoPermissionError) as error:
            raise Unauthorized(f"{self.name} refused us: {error}") from None
        except redis.ResponseError as error:
            if str(error).startswith("BUSY"):
                raise LinkError(str(error), sent=False) from None
            raise ConfigError(f"{self.name} cannot be used: {error}") from None
        except (redis.RedisError, OSError) as error:
            raise LinkError(str(error), sent=False) from None
        finally:
            connection.disconnect()
        return Link(sock, RedisCodec(self._scripts))

    def _load_scripts(self, connection: redis.Connection) -> None:
        scripts = list(self._scripts.values())
        known = _ask(connection, "SCRIPT", "EXISTS", *(script.sha for script in scripts))
        for script, is_known in zip(scripts, known, strict=True):
            if not is_known:
                _ask(connection, "SCRIPT", "LOAD", script.source)


def _ask(connection: Any, *words: str) -> Any:
    connection.send_command(*words)
    return connection.read_response()
