"""Leader election: a lock whose holder states a value that anyone can read."""

import base64
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, Self, TypeVar, Unpack

from msgspec.structs import replace

from latchwork.client.operation import operation, query
from latchwork.client.owners import Owner
from latchwork.client.requests import clean_up
from latchwork.client.session import Session
from latchwork.client.steps import Recipe
from latchwork.client.waiting import check_open, through_outages, until_hinted
from latchwork.guards.calls import Call
from latchwork.primitives.base.named import Named, caller_label
from latchwork.primitives.base.values import Codec, codec_for
from latchwork.primitives.condition import leaving, signal_key
from latchwork.primitives.holds.hold import Hold
from latchwork.primitives.holds.leased import LeaseOptions
from latchwork.primitives.holds.terms import Terms
from latchwork.primitives.lock import Lock
from latchwork.protocol.commands import AwaitSignal, Enlist, InspectGrant, Notify
from latchwork.protocol.ids import unattached_id
from latchwork.protocol.replies import WAIT, Reply

T = TypeVar("T")


def _observers_key(key: str) -> str:
    return signal_key(key, "")  # No condition has an empty name.


class Campaign(Lock):
    """A guard whose hold is the leadership. It waits for ever unless told otherwise."""

    KIND = "election"
    OPTIONS = LeaseOptions.__optional_keys__ - {"scene"}

    _terms = Terms(KIND)
    _is_literal = True  # A decorating guard reads its name as a template, and this one is none.

    def __init__(
        self,
        session: Callable[[], Session],
        name: str,
        options: Mapping[str, Any],
        value: object,
        type: Any,
    ) -> None:
        super().__init__(session, [name], options)
        self._value, self._type = value, type

    def _arguments(self) -> tuple[Any, ...]:
        return self._session, self._names[0], self._options, self._value, self._type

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
        codec = codec_for(self._type)
        data = codec.encode(session, keys[0], self._value)
        statement = "\n" + (base64.b64encode(data) if codec.is_raw else data).decode()
        terms = replace(terms or self._terms, statement=statement)
        hold = yield from super()._take(session, keys, wait, must, caller, call, terms)
        if hold is not None:
            session.keeper.courier.send_later(Notify(_observers_key(keys[0]), unattached_id(), 0))
        return hold


class Election(Named, Generic[T]):
    """Candidates lead in order of arrival, each until it releases or loses its hold."""

    KIND = "election"
    OPTIONS = Campaign.OPTIONS | {"type"}

    def _configure(self, *, type: Any = None, **rest: Any) -> None:
        self._codec: Codec[T] = codec_for(type)
        self._campaign_options = rest
        self._key_prefix = Campaign(self._session, self.name, rest, None, type)._key_prefix

    def campaign(self, value: T, **options: Unpack[LeaseOptions]) -> Campaign:
        """Stand for leader with `value`, such as an address. Use it as a lock is used."""
        if value is None:
            raise TypeError("a candidate's value cannot be None, which stands for no leader")
        merged = {**self._campaign_options, **options}
        return Campaign(self._session, self.name, merged, value, self._options["type"])

    @query
    def leader(self, session: Session) -> Recipe[T | None]:
        """The leader's value, or None if nobody leads."""
        key = self._key(session, self.name)
        return self._value_of(key, (yield InspectGrant(key)))

    def observe(self) -> "Observation[T]":
        """Iterate, with `for` or `async for`, over the leader's value each time that it changes."""
        return Observation(self)

    def _value_of(self, key: str, reply: Reply) -> T | None:
        data = reply.values[0].partition(b"\n")[2] if reply.number else None
        if data is None or b"\n" not in reply.values[0]:  # A detached hold states nothing.
            return None
        return self._codec.decode(key, base64.b64decode(data) if self._codec.is_raw else data)


class Observation(Generic[T]):
    """It starts with the present or first leader, and gives None when the place falls vacant.

    It gives the latest state, so a term that was over before it looked is passed over.
    """

    def __init__(self, election: Election[T]) -> None:
        self._election = election
        self._session = election._session
        self._token = 0

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> T | None:
        return self._await_change()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> T | None:
        return await self._await_change.aio()

    @operation
    def _await_change(self, session: Session) -> Recipe[T | None]:
        key = self._election._key(session, self._election.name)
        reply = yield from through_outages(session, key, lambda: self._watch(session, key))
        self._token = reply.number
        return self._election._value_of(key, reply)

    def _watch(self, session: Session, key: str) -> Recipe[Reply]:
        """A new leader sends a signal. One that leaves sends none, so look once a second."""
        signals, seats = _observers_key(key), session.settings.max_waiters
        request = Enlist(signals, session.ids.take(), caller_label(session), seats)
        session.listen()
        try:
            while True:
                since = session.clock.waited()
                yield request
                reply: Reply = yield InspectGrant(key)
                # While the place is being handed to a waiter, it is not vacant.
                if reply.number != self._token and (reply.number or not reply.values):
                    break
                yield until_hinted(request, reply.wake_us, since)
                check_open(session, key)
                if (yield AwaitSignal(signals, request.id)).status != WAIT:
                    session.ids.finish(request.id)
                    request = Enlist(signals, session.ids.take(), request.owner, seats)
        except BaseException as error:
            yield from clean_up(session, [leaving(request)], error, request.id)
            raise
        yield from clean_up(session, [leaving(request)], None, request.id)
        return reply
