"""Finds a guard that stands above a route's decorator, where it would guard nothing.

Such a decorator registers the function that it is given, so requests never reach the guard's
wrapper. Nothing shows that when the guard decorates, so the web integrations ask later.
"""

import inspect
import weakref
from collections.abc import Callable
from sys import _getframe
from typing import Any

from latchwork.errors import ConfigError

_replaced: weakref.WeakSet[Callable[..., Any]] = weakref.WeakSet()
"""Functions under a guard's `@`, which only the decorators below that can still know of."""


def note_decoration(function: Callable[..., Any]) -> None:
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None or not inspect.isfunction(function):
        return
    caller = _getframe(1)
    while caller.f_back and caller.f_globals.get("__name__", "").startswith("latchwork."):
        caller = caller.f_back
    last_line = max(line or 0 for *_, line in code.co_lines())
    if code in caller.f_code.co_consts and code.co_firstlineno <= caller.f_lineno < last_line:
        _replaced.add(function)
        if "_ninja_operation" in vars(function):  # Django Ninja does mark what it has registered.
            check_route(function)


def check_route(function: Any) -> None:
    if inspect.isfunction(function) and function in _replaced:
        raise ConfigError(
            f"the guard on {function.__qualname__} stands above the route's decorator, where no "
            "request passes through it; put the guard below that decorator"
        )
