"""What locks and semaphores share: their options, and the methods that find a caller's holds."""

import math
from collections.abc import Sequence
from typing import Any, Literal

from latchwork.client.operation import operation
from latchwork.client.owners import Owner, current_owner
from latchwork.client.placeholders import local_query
from latchwork.client.primitive import check_choice, check_flag
from latchwork.client.session import Session
from latchwork.client.steps import Recipe
from latchwork.common.durations import Duration, to_lease
from latchwork.errors import NotHeld
from latchwork.guards.calls import Call
from latchwork.guards.guard import Guard, GuardOptions
from latchwork.primitives.holds import transactions
from latchwork.primitives.holds.hold import Hold
from latchwork.primitives.holds.resuming import release_ticket, resume_ticket
from latchwork.primitives.holds.taking import take_all, take_one
from latchwork.primitives.holds.terms import Terms
from latchwork.primitives.holds.tickets import read_ticket
from latchwork.protocol.commands import InspectGrant
from latchwork.protocol.replies import Reply


class LeaseOptions(GuardOptions, total=False):
    lease: Duration | None
    renew: bool
    max_hold: Duration | None
    on_lost: Literal["raise", "warn", "ignore"]


class LeasedGuard(Guard[Hold]):
    _terms: Terms
    """The class has those of a guard without options."""

    def _configure(
        self,
        *,
        lease: Duration | None = None,
        renew: bool = True,
        max_hold: Duration | None = None,
        on_lost: str = "raise",
        reentrant: bool = False,
        **rest: Any,
    ) -> None:
        super()._configure(**rest)
        self._terms = Terms(
            self.KIND,
            *self._read_share(**rest),
            None if lease is None else to_lease(lease),
            check_flag(renew, "renew"),
            math.inf
            if max_hold is None or max_hold == math.inf
            else to_lease(max_hold, "max_hold"),
            check_choice(on_lost, "on_lost", "raise", "warn", "ignore"),
            check_flag(reentrant, "reentrant"),
        )

    def _read_share(self, **options: Any) -> tuple[int, int]:
        """Its weight, and the permits of which that is a part."""
        return self._terms.weight, self._terms.permits

    @operation
    def release(self, session: Session, ticket: str | None = None) -> Recipe[None]:
        """Release the caller's latest hold, or the detached one that `ticket` stands for."""
        if ticket is not None:
            return release_ticket(session, *self._read_own_ticket(session, ticket))
        holds = self._callers_holds(session)
        if not holds:
            key = self._keys(session)[0]
            raise NotHeld(
                f"{key!r} is not held by this thread or task; another's hold is released with "
                "hold.release()",
                key,
            )
        by_hand = [hold for hold in holds if not hold._in_block]
        return (by_hand or holds)[-1]._end(None, is_explicit=True)

    @operation
    def resume(self, session: Session, ticket: str) -> Recipe[Hold]:
        """Take over a detached hold, with this guard's lease. A ticket works once."""
        keys, detached_id = self._read_own_ticket(session, ticket)
        return resume_ticket(self._terms, session, keys, detached_id, current_owner())

    @local_query
    def owned(self) -> bool:
        """Whether the calling thread or task holds it. This makes no round trip."""
        return any(not hold.lost for hold in self._callers_holds(self._session()))

    def _take(
        self,
        session: Session,
        keys: Sequence[str],
        wait: float,
        must: bool,
        caller: Owner,
        call: Call | None,
        terms: Terms | None = None,
    ) -> Recipe[Hold | None]:
        terms, generator = terms or self._terms, None if call is None else call.generator
        find_open = transactions.find_open
        if find_open is not None and terms.kind == "lock" and (found := find_open()):
            return transactions.Taking(found, terms, session, caller, generator).run(
                keys, wait, must
            )
        if len(keys) == 1:
            return take_one(terms, session, keys[0], wait, must, caller, generator)
        return take_all(terms, session, keys, wait, must, caller, generator)

    def _read_own_ticket(self, session: Session, ticket: str) -> tuple[list[str], str]:
        keys, detached_id = read_ticket(ticket)
        if keys != self._keys(session):
            raise ValueError(f"the ticket is for {keys[0]!r}, not {self._keys(session)[0]!r}")
        return keys, detached_id

    def _callers_holds(self, session: Session) -> list[Hold]:
        keys, me = self._keys(session), current_owner()
        with session.keeper.lock:
            return [
                hold
                for lease in session.keeper.leases(keys[0])
                if lease.owner() is me or lease.caller() is me
                for hold in lease.holders
                if hold._granted_at and self._is_same_side(hold)
                if [other.key for other in hold._leases] == keys
            ]

    def _is_same_side(self, hold: Hold) -> bool:
        return True

    def _weight_in_use(self, session: Session) -> Recipe[int]:
        most = 0
        for key in self._keys(session):
            reply: Reply = yield InspectGrant(key)
            most = max(most, reply.numbers[0])
        return most
