"""The one shape of every reply."""

from collections.abc import Sequence
from typing import Final

import msgspec

DONE: Final = 0
WAIT: Final = 1
"""Not yet: send the same command again after a wake-up, or after `wake_us`."""
NO: Final = 2
"""A plain no, such as a release of something that is not held."""

# Refusals. The command changed nothing, and `values[0]` gives the cause.
FULL: Final = 3
"""`number` is 1 if the backend itself is out of room, and 0 if one name is at its limit."""
WRONG_KIND: Final = 4
INVALID: Final = 5
STALE: Final = 6
DENIED: Final = 7
FAULT: Final = 8

UNCLEAR_RENAME: Final = (
    "its limits were renamed and changed at once, so their usage cannot be matched up; "
    "first deploy the new names with the old rates, or else call reset()"
)


class Reply(msgspec.Struct, array_like=True, gc=False):
    """Read `number`, `numbers` and `values` by name, through the `result` of its command."""

    status: int = DONE
    number: int = 0
    numbers: Sequence[int] = ()
    values: Sequence[bytes] = ()
    wake_us: int = 0
    """With WAIT: how soon time alone may change the answer, or 0 if it cannot."""
    resent: bool = False
    """Set by the client: an earlier copy of the command may have arrived, or may yet."""
    asked_at: float = 0.0
    """Set by the driver: when it sent the command, which is when a lease starts to run."""


def refusal(status: int, cause: str) -> Reply:
    return Reply(status, values=(cause.encode(),))


def out_of_room(cause: str) -> Reply:
    return Reply(FULL, 1, values=(cause.encode(),))
