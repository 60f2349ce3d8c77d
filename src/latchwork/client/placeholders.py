"""For objects that are easily taken for the value that they stand for."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Final, Generic, NoReturn, TypeVar

T = TypeVar("T")

_PLAIN_VALUES: Final = (int, float, str, bytes, list, tuple, dict, set, type(None))


class Placeholder:
    """Testing or comparing it raises, where Python would answer by the object's identity."""

    __slots__ = ()

    def _misuse(self, lack: str) -> str:
        """A message that says what it lacks, and names the call that gives the value."""
        raise NotImplementedError

    def _is_value(self, other: object) -> bool:
        return isinstance(other, _PLAIN_VALUES)

    def __bool__(self) -> NoReturn:
        raise TypeError(self._misuse("has no truth value"))

    if not TYPE_CHECKING:  # For the message alone: a type checker should still refuse these.

        def _compare(self, other):
            if self._is_value(other):
                raise TypeError(self._misuse("cannot be compared with a value"))
            return NotImplemented  # Frameworks compare all things with their sentinels.

        __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _compare
        __hash__ = object.__hash__


class _BoundLocalQuery(Placeholder, Generic[T]):
    __slots__ = ("_instance", "_method")

    def __init__(self, method: Callable[[Any], T], instance: object) -> None:
        self._method = method
        self._instance = instance

    def __call__(self) -> T:
        return self._method(self._instance)

    def _misuse(self, lack: str) -> str:
        name = self._method.__name__
        return f"the method {name} {lack}; call it: `{name}()`"


class local_query(Generic[T]):  # noqa: N801 - It is used as a decorator, like `property`.
    """As `query`, for a method that makes no round trip."""

    def __init__(self, method: Callable[[Any], T]) -> None:
        self._method = method
        self.__doc__ = method.__doc__

    def __get__(self, instance: object, owner: type) -> Callable[[], T]:
        return _BoundLocalQuery(self._method, instance)
