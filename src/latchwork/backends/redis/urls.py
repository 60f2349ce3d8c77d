"""Reads Redis URLs. No error quotes one, since any part of it may be a piece of a password."""

import difflib
import inspect
import re
from typing import Any, Final
from urllib.parse import parse_qsl, unquote, urlsplit

import redis
from redis.connection import AbstractConnection, parse_url

from latchwork.addresses import Address
from latchwork.backends.redis.target import LOGIN_OPTIONS, Login, Target
from latchwork.errors import ConfigError

_REDIS_PORT: Final = 6379
_SENTINEL_PORT: Final = 26379

_OWN_SETTINGS: Final = ("eviction", "data_loss", "replicas")
_SENTINEL_OPTIONS: Final = ("sentinel_username", "sentinel_password")
# A URL is often shared with other libraries, so all of redis-py's options may stand in it.
_KNOWN_OPTIONS: Final = {
    *LOGIN_OPTIONS,
    *_OWN_SETTINGS,
    *_SENTINEL_OPTIONS,
    *inspect.signature(redis.Redis.__init__).parameters,
    *inspect.signature(AbstractConnection.__init__).parameters,
    "timeout",
    "virtual_host",
}

_PLACE = re.compile(r"(?P<hosts>[\w.,:%\[\] -]*)(?P<path>/[^?@#]*)?(\?(?P<query>.*))?")


def read_url(url: str) -> Target:
    scheme, _, rest = url.partition("://")
    protocol, _, shape = scheme.lower().partition("+")
    is_unix = "unix" in (protocol, shape)
    credentials, hosts, path, query = _split(rest, is_unix)
    given = dict(parse_qsl(query))
    options = _read_options(query, given) | credentials
    is_tls = protocol == "rediss" or bool(given.get("ssl", "").lower() in ("true", "yes", "1"))
    own: dict[str, str] = {name: given[name] for name in _OWN_SETTINGS if name in given}
    if is_unix:
        if not path:
            raise ConfigError("write the socket's whole path: redis+unix:///run/redis/redis.sock")
        return Target("single", [unquote(hosts + path)], Login(options), own_settings=own)

    parts = [unquote(part) for part in path.split("/") if part]
    service = parts.pop(0) if shape == "sentinel" and parts else ""
    if len(parts) > 1 or not all(part.isdecimal() for part in parts):
        raise ConfigError("the Redis URL's path must end in the number of a database, such as /0")
    if parts:
        options.setdefault("db", int(parts[0]))
    login = Login(options, is_tls)
    addresses = _read_addresses(hosts, _SENTINEL_PORT if shape == "sentinel" else _REDIS_PORT)
    if shape == "sentinel":
        if not service:
            raise ConfigError(f"name the service after the sentinels: {scheme}://HOST:26379/NAME")
        logins = _sentinel_logins(login, given)
        return Target("sentinel", addresses, login, service, logins, own_settings=own)
    if shape == "cluster":
        if options.get("db"):
            raise ConfigError("a Redis Cluster has only database 0")
        return Target("cluster", addresses, login, own_settings=own)
    if len(addresses) > 1:
        raise ConfigError(f"several hosts need {protocol}+sentinel:// or {protocol}+cluster://")
    return Target("single", addresses, login, own_settings=own)


def _split(rest: str, is_unix: bool) -> tuple[dict[str, str], str, str, str]:
    """People leave / ? # @ in passwords as they are. So the credentials end at the first @ after
    which the rest makes sense."""
    if is_unix and rest.startswith("/"):
        path, _, query = rest.partition("?")
        return {}, "", path, query
    for start in (0, *(at.end() for at in re.finditer("@", rest))):
        place = _PLACE.fullmatch(rest, start)
        query = (place and place["query"]) or ""
        with_at = {pair.partition("=")[0] for pair in query.split("&") if "@" in pair}
        if place and with_at <= _KNOWN_OPTIONS:
            username, _, password = rest[: max(start - 1, 0)].partition(":")
            found = {"username": username, "password": password}
            credentials = {name: unquote(text) for name, text in found.items() if text}
            return credentials, place["hosts"], place["path"] or "", query
    raise ConfigError("cannot read the Redis URL: write redis://USER:PASSWORD@HOST:PORT/DATABASE")


def _read_options(query: str, given: dict[str, str]) -> dict[str, Any]:
    for name in given.keys() - _KNOWN_OPTIONS:
        close = difflib.get_close_matches(name, _KNOWN_OPTIONS, n=1)
        shown = "" if any(other.endswith("password") for other in given) else f" {name[:40]!r}"
        advice = f"; did you mean {close[0]}?" if close else ""
        raise ConfigError(f"the Redis URL has an unknown option{shown}{advice}")
    try:
        options: dict[str, Any] = parse_url(f"redis://?{query.replace('#', '%23')}")  # type: ignore[no-untyped-call]
    except ValueError as error:  # It names the option, and not the value.
        raise ConfigError(f"cannot read the Redis URL: {error}") from None
    if "ssl_cert_reqs" in options:  # Celery writes CERT_REQUIRED.
        options["ssl_cert_reqs"] = options["ssl_cert_reqs"].lower().removeprefix("cert_")
    return {name: value for name, value in options.items() if name in LOGIN_OPTIONS}


def _read_addresses(hosts: str, default_port: int) -> list[Address]:
    try:
        parts = [urlsplit(f"//{host}") for host in re.findall(r"[^, ]+", hosts) or [""]]
        return [
            (unquote(part.hostname or "localhost"), part.port or default_port) for part in parts
        ]
    except ValueError:
        pass  # Raised outside, or the error would carry this one, which quotes the text.
    raise ConfigError("cannot read the Redis URL: a host is written HOST:PORT, or [IPV6]:PORT")


def _sentinel_logins(login: Login, given: dict[str, str]) -> tuple[Login, ...]:
    """Sentinels have credentials of their own, or none, or those of the servers."""
    shared = {name: value for name, value in login.options.items() if name != "db"}
    bare = {name: value for name, value in shared.items() if name not in ("username", "password")}
    own = {n.removeprefix("sentinel_"): given[n] for n in _SENTINEL_OPTIONS if n in given}
    choices = [bare | own] if own or bare == shared else [bare, shared]
    return tuple(Login(options, login.is_tls) for options in choices)
