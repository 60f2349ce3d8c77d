"""Commands of every kind, with any fields that the wire lets through. No client sends most."""

import contextlib
import functools
from random import Random

import msgspec.inspect as types

from latchwork.engine.admin import ForTheServer
from latchwork.engine.engine import Engine, encode_row
from latchwork.protocol.commands import TAGS
from latchwork.protocol.ids import ID_LENGTH
from tests.kernels.histories import IDS, PAUSES
from tests.kernels.twins import START_US

_TYPES = {tag: types.type_info(kind) for kind, tag in TAGS.items()}
KERNELS = sorted({tag.partition("_")[0] for tag in _TYPES})


def any_command(random, kernel=""):
    kind = _TYPES[random.choice([tag for tag in _TYPES if tag.startswith(kernel)])]
    command = _any(random, kind)
    command.key = kernel or command.key
    return command


def _any(random, kind):
    match kind:
        case types.StructType():
            return kind.cls(*(_any(random, field.type) for field in kind.fields))
        case types.VarTupleType():
            size = max(kind.min_length or 0, random.choice([0, 1, 1, 2, 3]))
            return tuple(_any(random, kind.item_type) for _ in range(size))
        case types.IntType():
            usual = [0, 0, 1, 2, 3, 100, 1_000_000, 60_000_000, -1]
            return max(kind.ge, min(kind.le, random.choice([*usual, *usual, kind.ge, kind.le])))
        case types.StrType(min_length=length) if length == ID_LENGTH:
            return random.choice([*IDS, "ö" * ID_LENGTH])
        case types.StrType():
            return random.choice(["a", "a", "a", "a timer", "\x00ö\n", "b"])
        case types.BytesType():
            return random.choice([b"", b"\xff", bytes(8), b"\x7f" * 9, random.randbytes(3000)])
        case types.BoolType():
            return random.random() < 0.5
    raise NotImplementedError(kind)


def history(random, kernels, steps):
    """Yields each reply, with the rows that its command changed."""
    engine, now_us, pauses = Engine(), START_US, PAUSES[: random.randint(3, len(PAUSES))]
    for _ in range(steps):
        now_us += random.choice(pauses)
        with contextlib.suppress(ForTheServer):
            reply = engine.apply(any_command(random, random.choice(kernels)), now_us)
            yield reply, engine.take_changes()


def store(rows, changes):
    for row_id, row in changes.items():
        rows.pop(row_id, None)
        if row is not None:
            rows[row_id] = encode_row(row)


@functools.cache
def any_state(seed):
    rows = {}
    for _, changes in history(Random(seed), KERNELS, 150):
        store(rows, changes)
    return rows
