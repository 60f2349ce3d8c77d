"""Settings from code, the environment and a file, checked and merged in that order of rank."""

import difflib
import logging
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Final

from latchwork import settings_values as values
from latchwork.durations import FOREVER, to_lease, to_wait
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


_KIND_DEFAULTS: Final[dict[str, dict[str, float]]] = {
    "lock": {},
    "semaphore": {},
    "rate_limit": {"wait": 0.0},
    "election": {"wait": FOREVER},
    **{kind: {} for kind in ("latch", "barrier", "phaser", "atomic", "timer")},
    **{kind: {} for kind in ("queue", "topic", "condition")},
}

_READERS: Final[dict[str, Callable[[Any, str], object]]] = {
    "url": values.read_text,
    "default_url": values.read_text,
    "namespace": values.read_name,
    "io_timeout": values.read_io_timeout,
    "max_connections": values.read_count(1000),
    "token": values.read_name,
    "tls_ca": values.read_path,
    "tls_cert": values.read_path,
    "tls_key": values.read_path,
    "allow_plaintext": values.read_flag,
    "eviction": values.read_eviction,
    "replicas": values.read_replicas,
    "max_name_bytes": values.read_size(limits.MAX_NAME_BYTES),
    "max_value_bytes": values.read_size(limits.MAX_VALUE_BYTES),
    "max_waiters": values.read_count(limits.MAX_COUNT),
    "max_queue_items": values.read_count(limits.MAX_COUNT),
    "metrics": values.read_flag_or_object,
    "tracing": values.read_flag_or_object,
    **{
        f"{kind}.{name}": reader
        for kind in _KIND_DEFAULTS
        for name, reader in (
            ("wait", to_wait),
            ("lease", to_lease),
            ("key_prefix", values.read_name),
        )
        if name != "lease"
        or kind in ("lock", "semaphore", "election", "queue", "barrier", "phaser")
        if (kind, name) != ("condition", "key_prefix")
    },
    "console.listen": values.read_listen,
    "console.token": values.read_name,
    "console.hosts": values.read_endpoints,
    "console.tls_cert": values.read_path,
    "console.tls_key": values.read_path,
    "server.listen": values.read_listen,
    "server.data": values.read_path,
    "server.in_memory": values.read_flag,
    "server.max_bytes": values.read_size(2**50),
    "server.etcd": values.read_endpoints,
    "server.cluster": values.read_cluster_name,
    "server.advertise": values.read_text,
    "server.takeover_after": values.read_takeover_after,
    "server.etcd_compact": values.read_flag,
    "server.etcd_ca": values.read_path,
    "server.etcd_cert": values.read_path,
    "server.etcd_key": values.read_path,
    "server.etcd_user": values.read_name,
    "server.etcd_password": values.read_name,
    "server.tokens": values.read_endpoints,
    "server.read_only_tokens": values.read_endpoints,
    "server.admin_tokens": values.read_endpoints,
    "server.tokens_file": values.read_path,
    "server.tls_cert": values.read_path,
    "server.tls_key": values.read_path,
    "server.tls_client_ca": values.read_path,
    "server.allow_anonymous": values.read_flag,
    "server.allow_plaintext": values.read_flag,
    "server.max_connections": values.read_count(1_000_000),
    "server.http": values.read_listen,
    "server.http_open": values.read_flag,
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
        if _READERS[name] is values.read_path and value:  # Whatever the working directory is.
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
