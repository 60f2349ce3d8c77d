"""The recipes that take over, or end, the hold that a ticket stands for."""

import logging
from collections.abc import Sequence

from latchwork.client.lease import Lease
from latchwork.client.owners import Owner, current_owner, label_of
from latchwork.client.requests import clean_up
from latchwork.client.session import Session
from latchwork.client.steps import Recipe
from latchwork.common.durations import to_micros
from latchwork.errors import NotHeld
from latchwork.primitives.holds.hold import Hold
from latchwork.primitives.holds.taking import abandon
from latchwork.primitives.holds.terms import Terms
from latchwork.protocol.commands import Transfer, Withdraw
from latchwork.protocol.replies import NO, Reply

_log = logging.getLogger("latchwork")


def resume_ticket(
    terms: Terms, session: Session, keys: Sequence[str], detached_id: str, caller: Owner
) -> Recipe[Hold]:
    owner, seconds = current_owner(), terms.lease_seconds(session)
    hold, label = Hold(session, 0, terms.on_lost), session.label + label_of(owner)
    try:
        for key in keys:
            new_id = session.ids.take()
            try:
                reply: Reply = yield Transfer(key, detached_id, new_id, label, to_micros(seconds))
            except BaseException as error:
                yield from clean_up(session, [Withdraw(key, new_id)], error, new_id)
                raise
            session.ids.finish(new_id)
            if reply.status == NO:
                raise _spent_ticket(key)
            hold._weight = reply.numbers[0]
            lease = Lease.granted(key, new_id, reply, hold._weight, seconds, owner, caller)
            terms.impose(lease, reply.asked_at)
            hold._leases.append(lease)
            session.keeper.add(lease, hold)
        hold.token = max(lease.token for lease in hold._leases)
        hold.check()
    except BaseException as error:
        # A ticket that is partly used is of no use to anyone.
        rest = keys[len(hold._leases) :] if hold._leases else ()
        yield from abandon(hold, error, [Withdraw(key, detached_id) for key in rest])
        raise
    hold._granted_at = session.clock.now()
    _log.debug("resumed %r (token %d)", hold.key, hold.token)
    return hold


def release_ticket(session: Session, keys: Sequence[str], detached_id: str) -> Recipe[None]:
    spent = None
    for key in keys:
        # Not a Release: a late copy of the Transfer that made the ticket must not revive it.
        reply: Reply = yield Withdraw(key, detached_id)
        if reply.status == NO and not reply.resent:
            spent = key
    if spent is not None:
        raise _spent_ticket(spent)
    _log.debug("released %r by its ticket", keys[0])


def _spent_ticket(key: str) -> NotHeld:
    return NotHeld(f"{key!r}: the ticket's hold has been resumed or released, or has run out", key)
