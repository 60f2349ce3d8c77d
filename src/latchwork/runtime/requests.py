"""The recipes that primitives are made of: ask, wait in line, and clean up."""

import inspect
import logging
from collections.abc import Callable, Sequence
from typing import Any, Final, TypeVar

from latchwork.backends.base import LinkError
from latchwork.durations import describe
from latchwork.errors import ConfigError, LatchworkError, OutcomeUnknown, Unavailable
from latchwork.protocol.commands import Command, Request
from latchwork.protocol.limits import REFRESH_US, RESEND_WINDOW_SECONDS
from latchwork.protocol.replies import WAIT, Reply
from latchwork.runtime.session import Session
from latchwork.runtime.steps import Attempt, Await, Pause, Recipe

_CLEAN_UP_SECONDS: Final = 0.5
_OUTAGE_PAUSE_US: Final = 250_000

_log = logging.getLogger("latchwork")

R = TypeVar("R", bound=Request)


def apply_once(session: Session, request: Request) -> Recipe[Reply]:
    """For a request that never waits, and is not undone if its caller is cancelled."""
    try:
        reply: Reply = yield request
    finally:
        session.ids.finish(request.id)
    return reply


def ask(
    session: Session,
    request: R,
    wait: float,
    undo: Callable[[R], Command],
    *,
    concludes: bool = True,
    check: Callable[[], None] | None = None,
) -> Recipe[Reply]:
    """Send a request, and wait for its turn. A reply of WAIT means that `wait` ran out.

    Unless the caller gets another reply, nothing of the request stays behind in the backend.
    Without `concludes`, a caller that gets a reply sees to that itself, and frees the id's lane.
    """
    try:
        reply: Reply = yield request
    except BaseException as error:
        yield from take_back(session, request, undo, error)
        raise
    if reply.status == WAIT:
        return (yield from await_turn(session, request, reply, wait, undo, concludes, check))
    if concludes:
        session.ids.finish(request.id)
    return reply


def take_back(
    session: Session, request: R, undo: Callable[[R], Command], error: BaseException
) -> Recipe[None]:
    """End a request that has had no reply."""
    if _may_have_been_applied(error):
        yield from clean_up(session, [undo(request)], error, request.id)
    else:
        session.ids.finish(request.id)


def await_turn(
    session: Session,
    request: R,
    reply: Reply,
    wait: float,
    undo: Callable[[R], Command],
    concludes: bool = True,
    check: Callable[[], None] | None = None,
) -> Recipe[Reply]:
    """The rest of `ask`, after a first reply of WAIT."""
    if wait:
        try:
            started_at = session.clock.waited_at(reply.asked_at)
            reply = yield from wait_in_line(session, request, reply, started_at, wait, check)
        except BaseException as error:
            yield from clean_up(session, [undo(request)], error, request.id)
            raise
    if concludes:
        if reply.status == WAIT:
            yield from give_up(session, request, reply, wait, undo)
        else:
            session.ids.finish(request.id)
    return reply


def give_up(
    session: Session, request: R, reply: Reply, wait: float, undo: Callable[[R], Command]
) -> Recipe[None]:
    """End a request whose last reply was WAIT."""
    if wait or reply.resent:
        yield from clean_up(session, [undo(request)], None, request.id)
    else:
        session.ids.finish(request.id)


def outcome_of(result: Any) -> Recipe[Any]:
    """What a user's function gave, awaited if need be."""
    return (yield Await(result)) if inspect.isawaitable(result) else result


def clean_up(
    session: Session,
    commands: Sequence[Command],
    reason: BaseException | None,
    request_id: str | None = None,
    until: float = 0,
) -> Recipe[None]:
    """Make one quick attempt at these, and leave to the courier whatever that does not settle.

    It raises only if it is interrupted. The lane of `request_id` is freed only on success: until
    then its receipt is needed.
    """
    done = 0
    try:
        is_down = any(session.route(command.key) in session.outages for command in commands)
        if not isinstance(reason, GeneratorExit | Unavailable) and not is_down:
            for command in commands:
                yield Attempt(command, _CLEAN_UP_SECONDS)
                done += 1
            if request_id:
                session.ids.finish(request_id)
    except (LinkError, LatchworkError):
        pass
    finally:
        for command in commands[done:]:
            session.keeper.courier.send_later(command, until)


def _may_have_been_applied(error: BaseException) -> bool:
    return isinstance(error, OutcomeUnknown) or not isinstance(error, LatchworkError | ValueError)


def wait_in_line(
    session: Session,
    request: Request,
    reply: Reply,
    started_at: float,
    wait: float,
    check: Callable[[], None] | None = None,
) -> Recipe[Reply]:
    """A waiter rides out an outage, since it was going to wait anyway, but never calls it busy.

    `check` is called whenever it wakes, and may end the wait by raising.
    """
    clock, since, wake_us, resent = session.clock, started_at, reply.wake_us, reply.resent
    outage: Unavailable | None = None
    in_doubt_since: float | None = None
    _log.debug("waiting for %r, for up to %s", request.key, describe(wait))
    session.listen()
    while (left := started_at + wait - clock.waited()) > 0:
        yield Pause(request.id, min(left, min(wake_us or REFRESH_US, REFRESH_US) / 1e6), since)
        if session.is_closed:
            raise ConfigError(f"{request.key!r}: the client was closed during the wait")
        if check is not None:
            check()
        since = clock.waited()
        if request.NEEDS_RECEIPT and since > (in_doubt_since or since) + _resend_margin(session):
            break
        try:
            reply = yield request
        except Unavailable as error:
            if outage is None:
                _log.warning("still waiting through an outage: %s", error)
            if isinstance(error, OutcomeUnknown):
                resent, in_doubt_since = True, in_doubt_since or since
            if not isinstance(outage, OutcomeUnknown):
                outage = error
            wake_us = _OUTAGE_PAUSE_US
            continue
        outage, in_doubt_since, wake_us = None, None, reply.wake_us
        resent = reply.resent = resent or reply.resent
        if reply.status != WAIT:
            break
    if outage is not None:
        raise outage
    return reply


def _resend_margin(session: Session) -> float:
    return RESEND_WINDOW_SECONDS - session.settings.io_timeout
