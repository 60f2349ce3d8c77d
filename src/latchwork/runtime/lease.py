"""The client's view of one leased row in the backend."""

import math
import weakref
from collections.abc import MutableMapping
from typing import Any, Final, Protocol

from latchwork.protocol.commands import Command, Release, Renew, Withdraw
from latchwork.protocol.replies import Reply
from latchwork.runtime.owners import Owner, OwnerRef, has_ended

GONE: Final = "the backend no longer has it"

# Our clock may run slower than the backend's, and the alarm takes a moment to reach the holder.
_TRUSTED_SHARE: Final = 0.99
_MARGIN_SECONDS: Final = 0.002


class Holder(Protocol):
    """The public object through which a lease is used. Re-entry gives one lease several."""

    _in_block: bool
    """Whether a `with` block or a decorator is going to release it."""

    def _interrupt(self, cause: str) -> bool:
        """Stop the work. Must not block. False if the holder knew of a loss already."""

    def _announce_loss(self) -> None:
        """Tell users' callbacks, without waiting for them."""


def trusted_until(asked_at: float, seconds: float) -> float:
    return asked_at + seconds * _TRUSTED_SHARE - _MARGIN_SECONDS


class Lease:
    """Only the keeper changes one, once it has been added there."""

    __slots__ = (
        "caller",
        "cause_of_loss",
        "deadline",
        "due",
        "holders",
        "id",
        "is_kept",
        "is_reentrant",
        "key",
        "last_end",
        "owner",
        "renews",
        "resent",
        "seconds",
        "token",
        "weight",
    )

    def __init__(
        self,
        key: str,
        lease_id: str,
        grant: Reply,
        weight: int,
        seconds: float,
        owner: Owner,
        caller: Owner,
    ) -> None:
        self.key = key
        self.id = lease_id
        self.token = grant.number
        self.weight = weight
        self.seconds = seconds
        self.resent = grant.resent
        self.owner: OwnerRef = weakref.ref(owner)
        self.caller: OwnerRef = weakref.ref(caller)
        """Differs from `owner` when a helper such as `wait_for` ran the call as a task."""
        self.deadline = trusted_until(grant.asked_at, seconds)
        self.due = grant.asked_at + seconds / 3
        """When the keeper next looks at it."""
        self.renews = True
        self.last_end = math.inf
        """It is never made to last beyond this."""
        self.is_reentrant = False
        self.is_kept = True
        self.cause_of_loss: str | None = None
        self.holders: MutableMapping[Any, None] = {}

    def renewal(self, seconds: float, token: int = 0) -> Command:
        return Renew(self.key, self.id, math.ceil(seconds * 1e6), token)

    def ending(self) -> Command:
        # A second copy of the request may still be on its way, and would be granted anew.
        return (Withdraw if self.resent else Release)(self.key, self.id)

    def is_abandoned(self) -> bool:
        """Whether its owner has ended and nothing else refers to its holders."""
        if not (has_ended(self.owner) and has_ended(self.caller)):
            return False
        if isinstance(self.holders, dict):
            self.holders = weakref.WeakKeyDictionary(self.holders)
        return not self.holders
