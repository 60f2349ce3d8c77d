"""Where the server and the console may listen, given how they are protected."""

import os
import socket

from latchwork.errors import ConfigError
from latchwork.protocol.addresses import Address, format_address, is_loopback, parse_address
from latchwork.protocol.limits import DEFAULT_PORT
from latchwork.server.access.tokens import SHORTEST_EXPOSED
from latchwork.settings import ConsoleSettings, ServerSettings


def listening_address(text: str, default_port: int = DEFAULT_PORT) -> Address:
    for scheme in ("latchwork://", "latchworks://", "latchwork+", "http://", "https://"):
        text = text.removeprefix(scheme)
    if text.startswith(("unix:", "/", "./", "~")):
        return os.path.abspath(os.path.expanduser(text.removeprefix("unix:").removeprefix("//")))
    return parse_address(f":{text}" if text.isdigit() else text.rstrip("/"), default_port)


def is_beyond_loopback(address: Address) -> bool:
    if isinstance(address, str):
        return False
    try:
        return not all(is_loopback(str(info[4][0])) for info in socket.getaddrinfo(*address))
    except (OSError, UnicodeError) as error:
        raise cannot_listen(address, error) from None


def cannot_listen(address: Address, error: Exception) -> ConfigError:
    cause = str(error)
    if isinstance(error, OSError) and error.errno and not isinstance(error, socket.gaierror):
        cause = os.strerror(error.errno)  # The error's own text repeats the address.
    return ConfigError(f"cannot listen on {format_address(address)}: {cause}")


def check_listener(address: Address, settings: ServerSettings) -> bool:
    """Gives whether other machines can reach it."""
    if isinstance(address, str) and settings.tls_cert:
        raise ConfigError("TLS is for HOST:PORT: a Unix socket is guarded by its permissions")
    if not is_beyond_loopback(address):
        return False
    if not (_has_tokens(settings) or settings.tls_client_ca or settings.allow_anonymous):
        raise _refusal(
            address,
            "without authentication: set LATCHWORK_TOKENS, or give --tokens-file or "
            "--tls-client-ca. To let in anyone who can reach it, give --allow-anonymous",
        )
    _check_tokens_are_hidden(address, settings)
    return True


def check_http_listener(address: Address, settings: ServerSettings) -> bool:
    """Gives whether it needs the server's tokens and TLS."""
    if settings.http_open or not is_beyond_loopback(address):
        return False
    if not _has_tokens(settings):
        raise _refusal(
            address,
            "without tokens to guard /metrics. To let anyone who can reach it read them, give "
            "--http-open",
        )
    _check_tokens_are_hidden(address, settings)
    return True


def check_console_listener(address: Address, settings: ConsoleSettings, expose: bool) -> None:
    """With `expose`, a generated token will do."""
    if not is_beyond_loopback(address):
        return
    if settings.token is None and not expose:
        raise _refusal(
            address,
            "without a token of your own: set LATCHWORK_CONSOLE__TOKEN, or give --expose to use a "
            "generated one",
        )
    if settings.token is not None and len(settings.token) < SHORTEST_EXPOSED:
        raise _refusal(
            address,
            f"with a token that could be guessed: console.token needs {SHORTEST_EXPOSED} "
            "characters or more",
        )
    if not (settings.tls_cert or settings.allow_plaintext):
        raise _refusal(
            address,
            "with a token that would travel in the clear: set console.tls_cert and "
            "console.tls_key. If the network encrypts by itself, or only a proxy that serves HTTPS "
            "can reach it, give --allow-plaintext",
        )


def _check_tokens_are_hidden(address: Address, settings: ServerSettings) -> None:
    if _has_tokens(settings) and not (settings.tls_cert or settings.allow_plaintext):
        raise _refusal(
            address,
            "with tokens that would travel in the clear: give --tls-cert and --tls-key. If the "
            "network encrypts by itself, give --allow-plaintext",
        )


def _has_tokens(settings: ServerSettings) -> bool:
    return any(
        (settings.tokens, settings.admin_tokens, settings.read_only_tokens, settings.tokens_file)
    )


def _refusal(address: Address, cause: str) -> ConfigError:
    return ConfigError(f"will not listen on {format_address(address)}, beyond loopback, {cause}")
