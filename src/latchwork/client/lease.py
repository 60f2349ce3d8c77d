"""The client's view of one leased row in the backend."""

import math
import weakref
from collections.abc import MutableMapping
from typing import Any, Final, Protocol, Self

import msgspec

from latchwork.client.owners import Owner, OwnerRef, has_ended
from latchwork.common.durations import to_micros
from latchwork.protocol.commands import Command, Release, Renew, Withdraw
from latchwork.protocol.replies import Reply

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


class Lease(msgspec.Struct, eq=False):
    """Once it has been added to the keeper, only that moves its deadline or declares it lost."""

    key: str
    id: str
    token: int
    resent: bool
    weight: int
    seconds: float
    deadline: float
    due: float
    """When the keeper next looks at it."""
    owner: OwnerRef
    caller: OwnerRef
    """Differs from `owner` when a helper such as `wait_for` ran the call as a task."""
    holders: MutableMapping[Any, None] = {}
    renews: bool = True
    last_end: float = math.inf
    """It is never made to last beyond this."""
    is_reentrant: bool = False
    is_kept: bool = True
    cause_of_loss: str | None = None

    @classmethod
    def granted(
        cls,
        key: str,
        lease_id: str,
        grant: Reply,
        weight: int,
        seconds: float,
        owner: Owner,
        caller: Owner,
    ) -> Self:
        asked_at, owner_ref = grant.asked_at, weakref.ref(owner)
        return cls(
            key,
            lease_id,
            grant.number,
            grant.resent,
            weight,
            seconds,
            trusted_until(asked_at, seconds),
            asked_at + seconds / 3,
            owner_ref,
            owner_ref if caller is owner else weakref.ref(caller),
        )

    def renewal(self, seconds: float, token: int = 0) -> Command:
        return Renew(self.key, self.id, to_micros(seconds), token)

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
