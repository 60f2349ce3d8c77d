"""What all commands have, and the bounds of their fields."""

from typing import Annotated, ClassVar, Final, TypeAlias

import msgspec
from msgspec import Meta

from latchwork.protocol.ids import ID_LENGTH
from latchwork.protocol.limits import (
    MAX_BATCH_BYTES,
    MAX_KEY_BYTES,
    MAX_NUMBER,
    VALUE_OVERHEAD_BYTES,
)

_MOST_VALUES: Final = MAX_BATCH_BYTES // VALUE_OVERHEAD_BYTES

Key: TypeAlias = Annotated[str, Meta(min_length=1, max_length=MAX_KEY_BYTES)]
Id: TypeAlias = Annotated[str, Meta(min_length=ID_LENGTH, max_length=ID_LENGTH)]
Label: TypeAlias = Annotated[str, Meta(max_length=512)]
Natural: TypeAlias = Annotated[int, Meta(ge=0, le=MAX_NUMBER)]
Positive: TypeAlias = Annotated[int, Meta(ge=1, le=MAX_NUMBER)]
Signed: TypeAlias = Annotated[int, Meta(ge=-MAX_NUMBER, le=MAX_NUMBER)]
Values: TypeAlias = Annotated[tuple[bytes, ...], Meta(max_length=_MOST_VALUES)]
"""Users' data. A command has it last, as `values`."""
SomeValues: TypeAlias = Annotated[tuple[bytes, ...], Meta(min_length=1, max_length=_MOST_VALUES)]

# Why a command is INVALID.
DELAY_AND_TIME: Final = "give a delay or a time, not both"
NOT_ONE_VALUE: Final = "it takes one value"

# Rights. `admin.py` has the others.
READ: Final = "read"
"""Not the same as READ_ONLY: a wait joins a wait queue, and reading a topic makes it."""
USE: Final = "use"


class Command(msgspec.Struct, array_like=True, gc=False):
    key: Key

    RIGHT: ClassVar[str | None] = None
    """What a token needs for it. A command that states none is denied to all."""
    READ_ONLY: ClassVar[bool] = False
    """Whether a second copy is harmless."""
    NEEDS_DEDUP: ClassVar[bool] = True
    """Whether it may be sent again only while the backend remembers the first copy."""


class Request(Command):
    """A command that can wait, or be sent twice."""

    id: Id
