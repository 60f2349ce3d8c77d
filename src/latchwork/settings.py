"""Settings from code, the environment and a file, checked and merged in that order of rank."""

import difflib
import logging
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Final

from latchwork.durations import FOREVER, Duration, to_lease, to_seconds, to_wait
from latchwork.errors import ConfigError
from latchwork.protocol import limits

ENV_PREFIX: Final = "LATCHWORK_"


@dataclass(frozen=True)
class KindSettings:
    """The defaults of one kind of primitive."""

    key_prefix: str
    wait: float = 30.0
    lease: float = 30.0


@dataclass(frozen=True)
class Settings:
    kinds: Mapping[str, KindSettings]
    url: str | None = field(default=None, repr=False)
    namespace: str = "latchwork"
    io_timeout: float = 5.0
    max_connections: int = 8
    token: str | None = field(default=None, repr=False)
    tls_ca: str | None = None
    tls_cert: str | None = None
    tls_key: str | None = None
    allow_plaintext: bool = False
    eviction: str = "refuse"
    replicas: int | None = None
    max_name_bytes: int = 1024
    max_value_bytes: int = 1 << 20
    max_waiters: int = 10_000
    max_queue_items: int = 100_000
    metrics: object = False
    """A flag, or a Prometheus registry."""
    tracing: object = False
    """A flag, or an OpenTelemetry provider."""

    @property
    def attempt_timeout(self) -> float:
        """Leaves time to try a new connection when the first has gone silent."""
        return self.io_timeout / 2


@dataclass(frozen=True)
class ServerSettings:
    listen: str = f"127.0.0.1:{limits.DEFAULT_PORT}"
    data: str | None = None
    in_memory: bool = False
    max_bytes: int | None = None
    """The default depends on where state is kept."""
    etcd: str | None = None
    cluster: str = "default"
    advertise: str | None = None
    takeover_after: float = 1.5
    etcd_compact: bool | None = None
    etcd_ca: str | None = None
    etcd_cert: str | None = None
    etcd_key: str | None = None
    etcd_user: str | None = None
    etcd_password: str | None = field(default=None, repr=False)
    tokens: str | None = field(default=None, repr=False)
    read_only_tokens: str | None = field(default=None, repr=False)
    admin_tokens: str | None = field(default=None, repr=False)
    tokens_file: str | None = None
    tls_cert: str | None = None
    tls_key: str | None = None
    tls_client_ca: str | None = None
    allow_anonymous: bool = False
    allow_plaintext: bool = False
    max_connections: int | None = None
    http: str | None = None
    http_open: bool = False


@dataclass(frozen=True)
class ConsoleSettings:
    listen: str = "127.0.0.1:9413"
    token: str | None = field(default=None, repr=False)
    hosts: str = ""
    tls_cert: str | None = None
    tls_key: str | None = None


def _text(value: object, what: str) -> str:
    if not isinstance(value, str | os.PathLike):
        raise TypeError(f"{what} must be text, not {type(value).__name__}")
    return str(value).strip()


def _name(value: object, what: str) -> str:
    """Unlike a path it goes on the wire, and the environment may hold any bytes."""
    if re.search("[\ud800-\udfff]", text := _text(value, what)):
        raise ValueError(f"{what} is not valid UTF-8")
    return text


def _path(value: object, what: str) -> str:
    return os.path.expanduser(_text(value, what))


def _flag(value: object, what: str) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError(f"{what} must be true or false, not {value!r}")
    return word in ("true", "yes", "on", "1")


def _flag_or_object(value: object, what: str) -> object:
    return _flag(value, what) if isinstance(value, str | int | float | list | dict) else value


def _count(most: int) -> Callable[[object, str], int]:
    def read(value: object, what: str) -> int:
        digits = str(value).strip().replace("_", "")
        if not re.fullmatch(r"[0-9]{1,18}", digits) or not 1 <= int(digits) <= most:
            raise ValueError(f"{what} must be a whole number from 1 to {most:,}, not {value!r}")
        return int(digits)

    return read


_SIZE_UNITS: Final = {"k": 1, "m": 2, "g": 3, "t": 4}


def _size(most: int) -> Callable[[object, str], int]:
    def read(value: object, what: str) -> int:
        text = str(value).strip().lower().replace("_", "")
        size = 0
        if match := re.fullmatch(r"([0-9]{1,18}(?:\.[0-9]+)?) *(?:([kmgt])(i?))?b?", text):
            unit = (1024 if match[3] else 1000) ** _SIZE_UNITS.get(match[2], 0)
            size = int(float(match[1]) * unit) if match[2] or "." not in text else 0
        if not 1 <= size <= most:
            raise ValueError(
                f"{what} must be a size from 1 to {most:,} bytes, such as 4096 or '512KiB', "
                f"not {value!r}"
            )
        return size

    return read


def _listen(value: object, what: str) -> str:
    return _text(str(value) if type(value) is int else value, what)  # A port alone.


def _eviction(value: object, what: str) -> str:
    if (word := str(value).strip().lower()) not in ("refuse", "allow"):
        raise ValueError(f"{what} must be refuse or allow, not {value!r}")
    return word


def _replicas(value: object, what: str) -> int | None:
    if not re.fullmatch("auto|[0-9]{1,2}", word := str(value).strip().lower()):
        raise ValueError(f"{what} must be auto, or how many replicas must confirm, not {value!r}")
    return None if word == "auto" else int(word)


def _endpoints(value: object, what: str) -> str:
    return ",".join(_text(one, what) for one in (value if isinstance(value, list) else [value]))


def _cluster_name(value: object, what: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,64}", name := _text(value, what)):
        raise ValueError(f"{what} may have up to 64 letters, digits, dots and dashes: {value!r}")
    return name


def _takeover_after(value: Duration, what: str) -> float:
    if not 0.5 <= (seconds := to_seconds(value, what)) <= 60:
        raise ValueError(f"{what} must be from 500ms to 1m, not {value!r}")
    return seconds


def _io_timeout(value: Duration, what: str) -> float:
    seconds = to_seconds(value, what)
    if not 0 < seconds <= limits.RESEND_WINDOW_SECONDS:
        raise ValueError(
            f"{what} must be above 0 and at most {limits.RESEND_WINDOW_SECONDS}s, "
            f"so that the backend still remembers a call when it is retried; it is {value!r}"
        )
    return seconds


_KIND_DEFAULTS: Final[dict[str, dict[str, float]]] = {
    "lock": {},
    "semaphore": {},
    "rate_limit": {"wait": 0.0},
    "election": {"wait": FOREVER},
    **{kind: {} for kind in ("latch", "barrier", "phaser", "atomic", "timer")},
    **{kind: {} for kind in ("queue", "topic", "condition")},
}

_READERS: Final[dict[str, Callable[[Any, str], object]]] = {
    "url": _text,
    "default_url": _text,
    "namespace": _name,
    "io_timeout": _io_timeout,
    "max_connections": _count(1000),
    "token": _name,
    "tls_ca": _path,
    "tls_cert": _path,
    "tls_key": _path,
    "allow_plaintext": _flag,
    "eviction": _eviction,
    "replicas": _replicas,
    "max_name_bytes": _size(limits.MAX_NAME_BYTES),
    "max_value_bytes": _size(limits.MAX_VALUE_BYTES),
    "max_waiters": _count(limits.MAX_COUNT),
    "max_queue_items": _count(limits.MAX_COUNT),
    "metrics": _flag_or_object,
    "tracing": _flag_or_object,
    **{
        f"{kind}.{name}": reader
        for kind in _KIND_DEFAULTS
        for name, reader in (("wait", to_wait), ("lease", to_lease), ("key_prefix", _name))
        if name != "lease"
        or kind in ("lock", "semaphore", "election", "queue", "barrier", "phaser")
        if (kind, name) != ("condition", "key_prefix")
    },
    "console.listen": _listen,
    "console.token": _name,
    "console.hosts": _endpoints,
    "console.tls_cert": _path,
    "console.tls_key": _path,
    "server.listen": _listen,
    "server.data": _path,
    "server.in_memory": _flag,
    "server.max_bytes": _size(2**50),
    "server.etcd": _endpoints,
    "server.cluster": _cluster_name,
    "server.advertise": _text,
    "server.takeover_after": _takeover_after,
    "server.etcd_compact": _flag,
    "server.etcd_ca": _path,
    "server.etcd_cert": _path,
    "server.etcd_key": _path,
    "server.etcd_user": _name,
    "server.etcd_password": _name,
    "server.tokens": _endpoints,
    "server.read_only_tokens": _endpoints,
    "server.admin_tokens": _endpoints,
    "server.tokens_file": _path,
    "server.tls_cert": _path,
    "server.tls_key": _path,
    "server.tls_client_ca": _path,
    "server.allow_anonymous": _flag,
    "server.allow_plaintext": _flag,
    "server.max_connections": _count(1_000_000),
    "server.http": _listen,
    "server.http_open": _flag,
}

# As variables, these may go without their SERVER__.
_SERVERS_OWN: Final = ("tokens", "read_only_tokens", "admin_tokens", "tokens_file")

# A blank one is most likely a secret that did not arrive. As unset, it would leave the server open.
_GUARDS: Final = tuple(f"server.{name}" for name in (*_SERVERS_OWN, "tls_cert", "tls_client_ca"))

# Any other is then not set.
_MAY_BE_EMPTY: Final = (".key_prefix", "server.data", "server.etcd", *_GUARDS)

# Kubernetes sets the last ones in every pod once a service is named latchwork.
_FOREIGN_VARIABLE = re.compile(r"CONFIG|FENCING_TOKEN|(.*_)?(PORT|SERVICE)(_.*)?")


def load_settings(given: Mapping[str, object]) -> Settings:
    """A client's settings, with `given` as the ones from code."""
    merged = _merge(given)
    default_url = merged.pop("default_url", None)
    merged.setdefault("url", default_url)
    namespace = merged.get("namespace", Settings.namespace)
    kinds = {
        kind: KindSettings(
            **{"key_prefix": f"{namespace}:{kind}:", **defaults, **_section(merged, kind)}
        )
        for kind, defaults in _KIND_DEFAULTS.items()
    }
    return Settings(kinds, **{name: value for name, value in merged.items() if "." not in name})


def load_server_settings(config: Path | None, given: Mapping[str, object]) -> ServerSettings:
    merged = _merge({"config": config, "server": given})
    for name in _GUARDS:
        if merged.get(name) == "":
            raise ConfigError(f"{name} is set, but empty: fill it in, or remove it to do without")
    return ServerSettings(**_section(merged, "server"))


def load_console_settings(config: Path | None, given: Mapping[str, object]) -> ConsoleSettings:
    return ConsoleSettings(**_section(_merge({"config": config, "console": given}), "console"))


def _section(merged: Mapping[str, Any], section: str) -> dict[str, Any]:
    prefix = f"{section}."
    return {name.removeprefix(prefix): v for name, v in merged.items() if name.startswith(prefix)}


def _merge(given: Mapping[str, object]) -> dict[str, Any]:
    given = dict(given)
    file = given.pop("config", None) or os.environ.get(f"{ENV_PREFIX}CONFIG", "").strip()
    merged: dict[str, Any] = {}
    if file:
        merged = _read_file(Path(str(file)).expanduser())
    return merged | _read_environment() | _read_table(given, "")


def _read_file(path: Path) -> dict[str, object]:
    from latchwork.settings_files import parse_file

    table = parse_file(path)
    for wrapper in ("tool", "latchwork"):  # As in pyproject.toml, or a file shared with an app.
        if wrapper in table:
            for name, _ in _flatten(table, ""):
                if name in _READERS and name.partition(".")[0] in _KIND_DEFAULTS:
                    raise ConfigError(f"{name!r} in {path} must stand inside {wrapper!r}")
            table = table[wrapper] or {}
            if not isinstance(table, dict):
                raise ConfigError(f"{wrapper!r} in {path} must hold names with values")
    found = _read_table(table, f" in {path}")
    for name, value in found.items():
        if _READERS[name] is _path and value:  # Whatever the working directory is.
            found[name] = str(path.absolute().parent / str(value))
    return found


def _read_environment() -> dict[str, object]:
    found = {}
    for variable, value in os.environ.items():
        rest = variable.upper().removeprefix(ENV_PREFIX)
        if not variable.upper().startswith(ENV_PREFIX):
            continue
        name = rest.lower().replace("__", ".")
        name = f"server.{name}" if name in _SERVERS_OWN else name
        if not value.strip() and name not in _GUARDS:
            continue
        if name in _READERS:
            if name in found and name.endswith(_SERVERS_OWN):
                raise ConfigError(f"{name} is set by two variables, one of which is {variable}")
            found[name] = _read(name, value, variable)
        elif not _FOREIGN_VARIABLE.fullmatch(rest):
            near = _nearest(name, cutoff=0.6 if "." in name or len(name) < 5 else 0.8)
            if near or "." in name:
                raise _unknown(variable, near and ENV_PREFIX + near.upper().replace(".", "__"))
            # It resembles none of ours, so it may well be the application's own.
            logging.getLogger("latchwork").warning("%r is not a Latchwork setting", variable)
    return found


def _read_table(table: Mapping[str, object], where: str) -> dict[str, object]:
    found = {}
    for name, value in _flatten(table, ""):
        if name in _READERS:
            if name in found:
                raise ConfigError(f"{name!r} is set twice{where}")
            if value is None and where and name in _GUARDS:  # Nothing after the colon, in YAML.
                value = ""
            if value is not None and (value != "" or name.endswith(_MAY_BE_EMPTY)):
                found[name] = _read(name, value, name + where)
        elif value is not None or not any(known.startswith(f"{name}.") for known in _READERS):
            raise _unknown(f"{name!r}{where}", _nearest(name, cutoff=0.6))
    return found


def _flatten(table: Mapping[str, object], prefix: str) -> Iterator[tuple[str, object]]:
    for written, value in table.items():
        name = prefix + str(written).strip().lower().replace("-", "_").replace("__", ".")
        if isinstance(value, Mapping) and not prefix and name not in _READERS:
            yield from _flatten(value, f"{name}.")
        else:
            yield name, value


def _read(name: str, value: object, what: str) -> object:
    try:
        return _READERS[name](value, what)
    except (TypeError, ValueError) as error:
        raise ConfigError(str(error)) from None


def _nearest(name: str, cutoff: float) -> str | None:
    known = [other for other in (*_READERS, "config") if other != name]
    if "token" in name and f"server.{name}" in known:
        return f"server.{name}"
    misplaced = [other for other in known if other.rpartition(".")[2] == name.rpartition(".")[2]]
    close = difflib.get_close_matches(name, known, n=1, cutoff=cutoff)
    return next(iter(close + misplaced), None)


def _unknown(what: str, near: str | None) -> ConfigError:
    advice = f"; did you mean {near}?" if near else ""
    return ConfigError(f"{what} is not a Latchwork setting{advice}")
