"""Names for what a reply holds. A command's `result` reads its replies by those names.

    token = request.result(reply).token

A result is only a view of the reply, so a field that nobody reads costs nothing.
"""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Protocol, TypeVar, cast

import msgspec

from latchwork.protocol.replies import Reply

T_co = TypeVar("T_co", covariant=True)


class Result(msgspec.Struct, gc=False):
    reply: Reply


class ResultField(Protocol[T_co]):
    def __get__(self, result: Result, owner: object) -> T_co: ...


def derived(read: Callable[[Reply], T_co]) -> ResultField[T_co]:
    return cast("ResultField[T_co]", property(lambda result: read(result.reply)))


def number() -> ResultField[int]:
    return cast("ResultField[int]", property(attrgetter("reply.number")))


def flag() -> ResultField[bool]:
    return derived(lambda reply: reply.number > 0)


def number_at(index: int) -> ResultField[int]:
    return derived(lambda reply: reply.numbers[index])


def values() -> ResultField[Sequence[bytes]]:
    return cast("ResultField[Sequence[bytes]]", property(attrgetter("reply.values")))


def first_value() -> ResultField[bytes | None]:
    return derived(lambda reply: reply.values[0] if reply.values else None)


def text() -> ResultField[str | None]:
    return derived(lambda reply: reply.values[0].decode(errors="replace") if reply.values else None)


class RefusalResult(Result):
    """Of any command, with a status above NO."""

    cause = text()
    is_backend_full = flag()
    """With FULL. Otherwise one name is at its limit."""


class DeletionResult(Result):
    existed = flag()


class BackupResult(Result):
    """Of a frame's `backup`."""

    piece = derived(lambda reply: reply.values[0])
    is_last = flag()
    names = number()
    """How many were restored, or with NO how many are in use."""
