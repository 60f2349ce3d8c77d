"""Names such as `order:{order.id}`, filled from the arguments of a decorated function.

Equal arguments must give equal names in every process, or the guard would guard nothing. So only
types with one stable spelling are let in, and never an object's default `repr`.
"""

import datetime
import decimal
import enum
import inspect
import numbers
import os
import re
import string
import uuid
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from latchwork.primitives.base.primitive import check_text

Name: TypeAlias = str | Callable[..., object]
Arguments: TypeAlias = tuple[Any, ...]
Keywords: TypeAlias = Mapping[str, Any]
Namer: TypeAlias = Callable[[Arguments, Keywords], str]

_ARGUMENT = re.compile(r"[^\W\d]\w*")
_ACCESS = re.compile(r"\.([^\W\d]\w*)|\[([^\]]+)\]")


def compile_name(name: Name, function: Callable[..., Any]) -> Namer:
    if not isinstance(name, str):
        return lambda args, kwargs: spell(name(*args, **kwargs), "the name function's result")
    try:
        pieces = list(string.Formatter().parse(name))
    except ValueError as error:
        raise ValueError(f"the name {name!r} is not a template: {error}") from None
    parts = [
        (
            literal,
            None if field is None else _compile_field(name, field, spec, conversion, function),
        )
        for literal, field, spec, conversion in pieces
    ]
    return lambda args, kwargs: "".join(
        [literal + fill(args, kwargs) if fill else literal for literal, fill in parts]
    )


def _compile_field(
    name: str, field: str, spec: str | None, conversion: str | None, function: Callable[..., Any]
) -> Namer:
    what = f"{{{field}}} in {name!r}"
    argument = _ARGUMENT.match(field)
    if (
        argument is None
        or _ACCESS.sub("", field[argument.end() :])
        or conversion
        or "{" in str(spec)
    ):
        raise ValueError(f"{what} must be written {{arg}}, {{arg.attr}} or {{arg[key]}}")
    fetch = _compile_argument(argument[0], function, what)
    path = [
        (attribute, int(item) if re.fullmatch(r"-?[0-9]+", item) else item.strip("'\""))
        for attribute, item in _ACCESS.findall(field, argument.end())
    ]

    def fill(args: Arguments, kwargs: Keywords) -> str:
        value = fetch(args, kwargs)
        try:
            for attribute, item in path:
                value = getattr(value, attribute) if attribute else value[item]
        except (AttributeError, LookupError, TypeError) as error:
            raise ValueError(f"{what} cannot be filled: {error!r}") from error
        text = spell(value, what)
        if not spec:
            return text
        try:
            text = format(_plain(value), spec)
        except (ValueError, TypeError, OverflowError) as error:
            raise ValueError(f"{what} cannot be formatted as {spec!r}: {error}") from None
        return check_text(text, what)

    return fill


def _compile_argument(
    argument: str, function: Callable[..., Any], what: str
) -> Callable[[Arguments, Keywords], Any]:
    """It finds one argument as a call would bind it, at a fraction of `Signature.bind`'s cost."""
    parameters = inspect.signature(function).parameters
    title = getattr(function, "__qualname__", repr(function))
    if argument not in parameters:
        raise ValueError(f"{what} is not an argument of {title}({', '.join(parameters)})")
    parameter, position = parameters[argument], list(parameters).index(argument)
    if parameter.kind is parameter.VAR_POSITIONAL:
        return lambda args, kwargs: args[position:]
    if parameter.kind is parameter.VAR_KEYWORD:
        return lambda args, kwargs: kwargs
    by_position = parameter.kind is not parameter.KEYWORD_ONLY
    by_keyword = parameter.kind is not parameter.POSITIONAL_ONLY

    def fetch(args: Arguments, kwargs: Keywords) -> Any:
        if by_position and position < len(args):
            return args[position]
        if by_keyword and argument in kwargs:
            return kwargs[argument]
        if parameter.default is parameter.empty:
            raise TypeError(f"{title}() is missing the argument {argument!r}")
        return parameter.default

    return fetch


def spell(value: object, what: str) -> str:
    if type(value) is int:
        return str(value)
    value = _plain(value)
    if isinstance(value, str):
        return check_text(value, what)
    if isinstance(value, numbers.Real | decimal.Decimal):
        return _spell_number(value, what)
    if isinstance(value, uuid.UUID):
        return str(value)
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, os.PathLike):
        return check_text(os.fspath(value), what)
    raise TypeError(
        f"{what} is {'None' if value is None else f'a {type(value).__name__}'}; a name can be made "
        "only of text, numbers, UUIDs, enums, paths and dates"
    )


def _plain(value: object) -> object:
    if isinstance(value, enum.Enum):
        return value.value if isinstance(value.value, str | int) else value.name
    if isinstance(value, datetime.datetime) and value.utcoffset() is not None:
        return value.astimezone(datetime.UTC)
    return value


def _spell_number(value: Any, what: str) -> str:
    """7, 7.0 and Decimal("7.00") are equal, and so name the same thing."""
    if isinstance(value, bool):
        return str(value)
    if isinstance(value, numbers.Integral):
        return str(int(value))
    try:
        exact = value if isinstance(value, decimal.Decimal) else decimal.Decimal(repr(float(value)))
    except OverflowError:
        exact = decimal.Decimal("Infinity")
    if not exact.is_finite() or abs(exact.adjusted()) > 400:
        raise ValueError(f"{what} is {exact:.3g}, which cannot be part of a name")
    whole, _, fraction = f"{exact:f}".partition(".")
    return f"{whole}.{fraction.rstrip('0')}".removesuffix(".") if exact else "0"
