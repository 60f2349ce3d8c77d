"""Tells what a visitor has left out of a request from a programmer's slip.

The first is a `MissingValue`, to which the web integrations answer 400. A request is looked at only
after a name or a cost could not be made, and no framework is imported.
"""

import inspect
import re
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from inspect import Parameter
from types import CodeType
from typing import Any, Final

from latchwork.errors import LatchworkError, MissingValue
from latchwork.guards.arguments import Arguments, Keywords

_REQUEST_CLASSES: Final = {
    ("django", "HttpRequest"),
    ("rest_framework", "Request"),
    ("starlette", "HTTPConnection"),
    ("werkzeug", "Request"),
}
_JSON: Final = frozenset({"data", "json", "get_json", "body"})
_SENT_DATA: Final = _JSON | {
    *("GET", "POST", "FILES", "COOKIES", "META"),
    *("headers", "cookies", "query_params", "args", "form", "files", "values"),
}
"""The attributes under which the frameworks' requests keep what the visitor sent."""
_IDENTITY: Final = frozenset({"user", "auth", "authorization", "session"})
_WRONG_JSON_TYPE: Final = re.compile(r"'(bool|int|float|str|list|dict)'|(list|string) indices")
"""As Python's errors say it, when a value is used as one of another type."""


def is_visitors_field(
    value: Any, path: Sequence[tuple[str, Any]], parameter: Parameter | None, kwargs: Keywords
) -> bool:
    """For a template's field that failed. Its path has attributes, or else items, of `value`."""
    if _is_optional_input(parameter, kwargs):
        return True
    is_in_request = is_sent = False
    for attribute, item in path:
        if value is None:
            break
        is_in_request = is_in_request or _is_request(value) or _is_parsed_body(value)
        if not attribute and is_sent:  # The visitor decides what is there, and of which type.
            return True
        is_sent = is_in_request and (attribute in _SENT_DATA or _is_parsed_body(value))
        try:
            value = getattr(value, attribute) if attribute else value[item]
        except (AttributeError, LookupError, TypeError):
            return False
    return is_in_request and value is None


def is_visitors_result(
    result: object,
    function: Callable[..., Any],
    parameters: Mapping[str, Parameter],
    args: Arguments,
    kwargs: Keywords,
) -> bool:
    """For a function whose result cannot be a name or a cost."""
    if isinstance(result, bool | float | str | list | dict):
        return is_from_body(function, *args, *kwargs.values())
    if result is not None or (code := _code_of(function)) is None:
        return False
    return _reads_request(code, _SENT_DATA | _IDENTITY, (*args, *kwargs.values())) or any(
        _is_optional_input(parameters.get(name), kwargs) or _is_parsed_body(kwargs[name])
        for name in kwargs.keys() & code.co_varnames
    )


def check_cost(
    cost: object,
    what: str,
    function: Callable[..., Any],
    parameters: Mapping[str, Parameter],
    args: Arguments,
    kwargs: Keywords,
) -> None:
    """Refuses what a visitor has made of it. The rate limit itself refuses a programmer's slip."""
    if type(cost) is int and cost >= 0:
        return
    for part in cost.values() if isinstance(cost, Mapping) else [cost]:
        if type(part) is int and part < 0:
            raise MissingValue(f"{what} gave a negative cost")
        if type(part) is not int and is_visitors_result(part, function, parameters, args, kwargs):
            raise MissingValue(f"{what} gave {type(part).__name__}, in place of a whole number")


def is_from_body(function: Callable[..., Any], *arguments: object) -> bool:
    """Whether a user's function reads the request's JSON, whose types the visitor chooses."""
    code = _code_of(function)
    return code is not None and _reads_request(code, _JSON, arguments)


def raise_if_not_sent(error: Exception, what: str) -> None:
    """If a user's function raised `error` as it looked through what the visitor sent."""
    if isinstance(error, LatchworkError):
        return
    about_types = str(error) if isinstance(error, TypeError | AttributeError) else ""
    if isinstance(error, LookupError | ValueError) or "NoneType" in about_types:
        sources = _SENT_DATA
    elif _WRONG_JSON_TYPE.search(about_types):
        sources = _JSON
    else:
        return
    if any(
        _reads_request(frame.f_code, sources, frame.f_locals.values())
        for frame, _ in traceback.walk_tb(error.__traceback__)
        if not frame.f_globals.get("__name__", "").startswith("latchwork.")
    ):
        # Not the text of a ValueError, which may quote a secret.
        cause = repr(error)[:80] if isinstance(error, KeyError) else type(error).__name__
        raise MissingValue(f"{what} cannot read the request: {cause}") from error


def _code_of(function: Callable[..., Any]) -> CodeType | None:
    return getattr(inspect.unwrap(function), "__code__", None)


def _is_request(value: object) -> bool:
    kinds = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(value).__mro__}
    return not kinds.isdisjoint(_REQUEST_CLASSES)


def _is_parsed_body(value: object) -> bool:
    """FastAPI and Django Ninja give bodies as pydantic models, whose None is an optional field."""
    return hasattr(type(value), "model_fields_set")


def _is_optional_input(parameter: Parameter | None, kwargs: Keywords) -> bool:
    """A framework passes None by keyword for an optional parameter that the request lacks."""
    if parameter is None or kwargs.get(parameter.name, "") is not None:
        return False
    annotation = str(parameter.annotation)
    is_nullable = "None" in annotation or "Optional" in annotation
    return is_nullable or parameter.default is not parameter.empty


def _reads_request(code: CodeType, attributes: frozenset[str], values: Iterable[object]) -> bool:
    has_request = "request" in code.co_names or any(map(_is_request, values))
    return has_request and not attributes.isdisjoint(code.co_names)
