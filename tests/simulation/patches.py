"""Changes the product's source in memory, for as long as a `with` block lasts."""

import ast
import contextlib
import functools
import importlib
import inspect
from types import CodeType

from tests.simulation.stand_ins import replaced


class StalePatch(Exception):
    """The product has changed, and the patch must be written anew."""


@contextlib.contextmanager
def patched(module_name, old, new):
    """`old` must stand exactly once in the module, within a function or a method."""
    module = importlib.import_module(f"latchwork.{module_name}")
    source = inspect.getsource(module)
    if (count := source.count(old)) != 1:
        raise StalePatch(f"{module.__name__} has {old!r} {count} times: mend planted.py")
    line = source[: source.index(old)].count("\n") + 1
    path = _path_to_function(ast.parse(source), line)
    if not path:
        raise StalePatch(f"{old!r} is in no function of {module.__name__}: mend planted.py")
    function = functools.reduce(inspect.getattr_static, path, module)
    function = inspect.unwrap(getattr(function, "recipe", function))
    code = compile(source.replace(old, new), module.__file__, "exec")
    for name in path:
        code = next(c for c in code.co_consts if isinstance(c, CodeType) and c.co_name == name)
    # The function itself is changed, so the bug reaches every table and import that has it.
    with replaced(function, "__code__", code):
        yield


def _path_to_function(scope, line):
    for node in scope.body:
        if node.lineno <= line <= node.end_lineno:
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                return [node.name]
            if isinstance(node, ast.ClassDef) and (rest := _path_to_function(node, line)):
                return [node.name, *rest]
    return []
