"""What all primitives share: a client, options, and the way from a name to a key."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, ClassVar, Self

from latchwork.client.session import Session
from latchwork.client.spellings import MadeByFactory, advice_on_option, make
from latchwork.common.checks import check_text
from latchwork.common.durations import Duration, to_wait
from latchwork.errors import LimitExceeded
from latchwork.protocol.limits import MAX_KEY_BYTES

_ROOM_FOR_SUFFIX = 64


class Primitive(metaclass=MadeByFactory):
    """It holds no state of the backend's and does no I/O when made, so it is cheap to make."""

    KIND: ClassVar[str]
    OPTIONS: ClassVar[frozenset[str]]

    _wait: float | None = None
    _key_prefix: str | None = None

    def __init__(self, session: Callable[[], Session], options: Mapping[str, Any]) -> None:
        self.__session__ = session
        self._options = options
        if options:
            if not options.keys() <= self.OPTIONS:
                name = min(options.keys() - self.OPTIONS)
                advice = advice_on_option(name, self.OPTIONS)
                raise TypeError(f"{self.KIND} has no option {name!r}; {advice}")
            self._configure(**options)

    @property
    def options(self) -> Mapping[str, Any]:
        """Those that it was given."""
        return MappingProxyType(self._options)

    def __reduce__(self) -> tuple[Any, ...]:
        """By name and options. Its client refuses to be pickled, unless it is the default one."""
        return make, (type(self), *self._arguments(self._options))

    def __deepcopy__(self, memo: object) -> Self:
        return self  # Nothing in it changes, and a copy must have the same client.

    def _arguments(self, options: Mapping[str, Any]) -> tuple[Any, ...]:
        """Those that make it again, with these options."""
        raise NotImplementedError

    def _configure(
        self, *, wait: Duration | None = None, key_prefix: str | None = None, **_: Any
    ) -> None:
        """Check and store the options. Left out, they have the defaults that the class has."""
        self._wait = None if wait is None else to_wait(wait)
        if key_prefix is not None and key_prefix != "":
            check_text(key_prefix, "key_prefix")
        self._key_prefix = key_prefix

    def _changed(self, changes: Mapping[str, Any]) -> Self:
        return make(type(self), *self._arguments({**self._options, **changes}))

    def _key(self, session: Session, name: str) -> str:
        settings, prefix = session.settings, self._key_prefix
        key = (settings.kinds[self.KIND].key_prefix if prefix is None else prefix) + name
        if len(key) * 4 > settings.max_name_bytes:  # Or it fits, whatever its characters.
            for what, text, most in (
                ("name", name, settings.max_name_bytes),
                ("key", key, MAX_KEY_BYTES - _ROOM_FOR_SUFFIX),
            ):
                if len(text) > most or len(text.encode()) > most:
                    raise LimitExceeded(
                        f"the {what} {text[:40]!r}… is longer than {most:,} bytes (max_name_bytes)",
                        key[:200],
                        is_name=True,
                    )
        return key

    def _wait_seconds(self, session: Session, wait: Duration | None) -> float:
        if wait is not None:
            return to_wait(wait)
        return session.settings.kinds[self.KIND].wait if self._wait is None else self._wait
