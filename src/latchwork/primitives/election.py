"""Leader election: a lock whose holder states a value that anyone can read."""

import base64
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, Self, TypeVar, Unpack

from latchwork.client.leases.records import Grant
from latchwork.client.operation import operation, query
from latchwork.client.owners import Owner
from latchwork.client.requests import clean_up
from latchwork.client.session import Session
from latchwork.client.spellings import make
from latchwork.client.steps import Recipe
from latchwork.client.waiting import check_open, through_outages, until_woken
from latchwork.guards.calls import Call
from latchwork.primitives.base.named import Named, caller_label
from latchwork.primitives.base.values import Codec, codec_for
from latchwork.primitives.condition import leaving, signal_key
from latchwork.primitives.holds.acquiring import Acquisition
from latchwork.primitives.holds.leased import LeaseOptions
from latchwork.primitives.lock import Lock
from latchwork.protocol.commands import AwaitSignal, Enlist, InspectGrant, Notify
from latchwork.protocol.commands.grant import GrantResult
from latchwork.protocol.ids import unattached_id
from latchwork.protocol.replies import WAIT

T = TypeVar("T")


def _observers_key(key: str) -> str:
    return signal_key(key, "")  # No condition has an empty name.


class Campaign(Lock):
    """A guard whose hold is the leadership. It waits for ever unless told otherwise."""

    KIND = "election"
    OPTIONS = LeaseOptions.__optional_keys__ - {"scene"}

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

    def _arguments(self, options: Mapping[str, Any]) -> tuple[Any, ...]:
        return self.__session__, self._names[0], options, self._value, self._type

    def _acquisition(
        self,
        session: Session,
        timeout: float,
        raises_if_busy: bool,
        generator: "Owner | None" = None,
    ) -> Acquisition:
        acquisition = super()._acquisition(session, timeout, raises_if_busy, generator)
        codec = codec_for(self._type)
        data = codec.encode(session, self.key, self._value)
        acquisition.value = (base64.b64encode(data) if codec.is_raw else data).decode()
        return acquisition

    def _take(
        self,
        session: Session,
        keys: Sequence[str],
        timeout: float,
        raises_if_busy: bool,
        call: Call | None = None,
    ) -> Recipe[Grant[Any]]:
        grant = yield from super()._take(session, keys, timeout, raises_if_busy, call)
        if grant.holder is not None:
            session.leases.sender.send_later(Notify(_observers_key(keys[0]), unattached_id(), 0))
        return grant


class Election(Named, Generic[T]):
    """Candidates lead in order of arrival, each until it releases or loses its hold."""

    KIND = "election"
    OPTIONS = Campaign.OPTIONS | {"type"}

    def _configure(self, *, type: Any = None, **rest: Any) -> None:
        self._codec: Codec[T] = codec_for(type)
        self._campaign_options = rest
        super()._configure(**rest)
        make(
            Campaign, self.__session__, self.name, rest, None, type
        )  # It checks the other options.

    def campaign(self, value: T, **options: Unpack[LeaseOptions]) -> Campaign:
        """Stand for leader with `value`, such as an address. Use it as a lock is used."""
        if value is None:
            raise TypeError("a candidate's value cannot be None, which stands for no leader")
        merged = {**self._campaign_options, **options}
        return make(Campaign, self.__session__, self.name, merged, value, self._options["type"])

    @query
    def leader(self, session: Session) -> Recipe[T | None]:
        """The leader's value, or None if nobody leads."""
        key = self._key(session, self.name)
        return self._value_of(key, GrantResult((yield InspectGrant(key))))

    def observe(self) -> "Observation[T]":
        """Iterate, with `for` or `async for`, over the leader's value each time that it changes."""
        return Observation(self.__session__, self._own_key, self._value_of)

    def _own_key(self, session: Session) -> str:
        return self._key(session, self.name)

    def _value_of(self, key: str, result: GrantResult) -> T | None:
        # A backend of 0.2.0 drops the value of a hold that is detached.
        if not result.token or result.holder is None or (value := result.holder.value) is None:
            return None
        data = base64.b64decode(value) if self._codec.is_raw else value.encode()
        return self._codec.decode(key, data)


class Observation(Generic[T]):
    """It starts with the present or first leader, and gives None when the place falls vacant.

    It gives the latest state, so a term that was over before it looked is passed over.
    """

    def __init__(
        self,
        session: Callable[[], Session],
        key_in: Callable[[Session], str],
        value_of: Callable[[str, GrantResult], T | None],
    ) -> None:
        self.__session__ = session
        self._key_in = key_in
        self._value_of = value_of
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
        key = self._key_in(session)
        result = yield from through_outages(session, key, lambda: self._watch(session, key))
        self._token = result.token
        return self._value_of(key, result)

    def _watch(self, session: Session, key: str) -> Recipe[GrantResult]:
        """A new leader sends a signal. One that leaves sends none, so look once a second."""
        signals, max_waiters = _observers_key(key), session.settings.max_waiters
        request = Enlist(signals, session.ids.take(), caller_label(session), max_waiters)
        session.listen()
        try:
            while True:
                since = session.clock.waited()
                yield request
                result = GrantResult((yield InspectGrant(key)))
                # While the place is being handed to a waiter, it is not vacant.
                if result.token != self._token and (result.token or result.holder is None):
                    break
                yield until_woken(request, result.reply.wake_us, since)
                check_open(session, key)
                if (yield AwaitSignal(signals, request.id)).status != WAIT:
                    session.ids.finish(request.id)
                    request = Enlist(signals, session.ids.take(), request.owner, max_waiters)
        except BaseException as error:
            yield from clean_up(session, [leaving(request)], error, request.id)
            raise
        yield from clean_up(session, [leaving(request)], None, request.id)
        return result
