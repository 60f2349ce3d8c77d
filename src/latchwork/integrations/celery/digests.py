"""The name that `unique=True` gives to a call. It is the same in every process and release."""

import contextlib
import copyreg
import hashlib
import inspect
import types
from collections.abc import Iterator
from typing import Any

import msgspec
from kombu import serialization
from kombu.exceptions import SerializationError

from latchwork.guards.arguments import Arguments, Keywords


def digest(
    signature: inspect.Signature, args: Arguments, kwargs: Keywords, serializer: str | None = None
) -> str:
    """The same whether an argument is given by position, by name or not at all.

    `serializer` is the one that the arguments have yet to pass through.
    """
    text = _as_json(signature, args, kwargs)
    if text is None and serializer is not None:
        # JSON, for one, turns {7: 1} into {"7": 1}. If this fails, the publish will say why.
        with contextlib.suppress(SerializationError):
            kind, encoding, body = serialization.dumps([list(args), dict(kwargs)], serializer)
            args, kwargs = serialization.loads(body, kind, encoding, accept=[kind])
        text = _as_json(signature, args, kwargs)
    return hashlib.sha256(text or _by_structure(signature, args, kwargs)).hexdigest()[:32]


def _as_json(signature: inspect.Signature, args: Arguments, kwargs: Keywords) -> bytes | None:
    """Running deployments have keys made of this text, so it must not change."""
    call = signature.bind(*args, **kwargs)
    call.apply_defaults()
    try:
        return msgspec.json.encode(call.arguments, order="deterministic", enc_hook=_fields_of)
    except (TypeError, ValueError, OverflowError, RecursionError, msgspec.EncodeError):
        return None


def _fields_of(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if isinstance(value, str):  # Such as Django's SafeString.
        return str.__str__(value)
    raise TypeError


def _by_structure(signature: inspect.Signature, args: Arguments, kwargs: Keywords) -> bytes:
    """Defaults are left out: they are never sent, so they may be anything at all."""
    given = {}
    for name, value in signature.bind(*args, **kwargs).arguments.items():
        given[name] = _spell(value)
        with contextlib.suppress(TypeError):
            if given[name] == _spell(signature.parameters[name].default):
                del given[name]
    return ascii(given).encode()


def _spell(value: Any, enclosing: tuple[int, ...] = ()) -> str:
    """What pickle would save. Its own bytes vary with the order of sets and with shared objects."""
    kind = type(value)
    if value is None or kind in (bool, int, float, str, bytes):
        return ascii(value)
    if isinstance(value, type | types.FunctionType):
        return f"{value.__module__}.{value.__qualname__}"
    if id(value) in enclosing:
        return f"^{enclosing.index(id(value))}"
    enclosing = (*enclosing, id(value))
    if kind in (list, tuple):
        return f"[{','.join([_spell(item, enclosing) for item in value])}]"
    if kind is dict or isinstance(value, set | frozenset):
        parts = sorted(
            _spell(item, enclosing) for item in (value.items() if kind is dict else value)
        )
        return f"{kind.__qualname__}({','.join(parts)})"
    return f"object{_spell(_reduce(value), enclosing)}"


def _reduce(value: Any) -> list[Any]:
    try:
        reducer = copyreg.dispatch_table.get(type(value))
        parts = reducer(value) if reducer else value.__reduce_ex__(4)
    except TypeError:
        raise TypeError(
            f"unique=True cannot compare a {type(value).__name__}; name the arguments that count, "
            'as in unique="{account_id}"'
        ) from None
    if isinstance(parts, str):  # The name of a global.
        return [getattr(value, "__module__", None), parts]
    return [list(part) if isinstance(part, Iterator) else part for part in parts]
