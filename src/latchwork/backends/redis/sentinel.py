"""`redis+sentinel://`: the primary is whichever server the sentinels name."""

import contextlib
import functools
import threading
from collections.abc import Callable, Sequence
from typing import Final, NamedTuple, TypeVar

import redis

from latchwork.addresses import Address, format_address
from latchwork.backends.base import LinkError, OnHints
from latchwork.backends.redis.codec import RedisCodec
from latchwork.backends.redis.connections import (
    Conversation,
    as_table,
    canvass,
    converse,
    first_answer,
)
from latchwork.backends.redis.dialer import RedisDialer
from latchwork.backends.redis.replicas import PAUSE_SECONDS
from latchwork.backends.redis.scripts import all_scripts
from latchwork.backends.redis.target import HostAndPort, Target
from latchwork.backends.sockets.backend import SocketBackend
from latchwork.backends.sockets.link import Link
from latchwork.errors import ConfigError, LatchworkError, Unauthorized
from latchwork.settings import Settings

_GET_ADDRESS: Final = "GET-MASTER-ADDR-BY-NAME"

T = TypeVar("T")


class _View(NamedTuple):
    """What one sentinel believes."""

    epoch: int
    primary: HostAndPort
    replicas: int
    is_calm: bool
    """It hears from the primary, and has no plan to replace it."""
    is_doomed: bool
    """Enough sentinels have given the primary up."""


class SentinelDialer:
    def __init__(self, target: Target, settings: Settings) -> None:
        self._target = target
        self._settings = settings
        self._sentinels = target.addresses
        self._primary: RedisDialer | None = None
        self._lock = threading.Lock()
        places = ",".join(map(format_address, target.addresses))
        self.name = f"the Redis {target.service!r} of the sentinels at {places}"

    def dial(self, timeout: float, hints_for: str | None = None) -> Link:
        return self.find_primary(timeout).dial(timeout, hints_for)

    def find_primary(self, timeout: float) -> RedisDialer:
        ask = functools.partial(self._view_of, timeout=timeout)
        try:
            sentinel, view = first_answer(self._sentinels, ask, timeout)
        except LinkError as error:
            if self._primary is None:
                raise LinkError(f"no sentinel answers: {error}", sent=False) from None
            return self._primary  # Its replicas show whether it still is.
        self._prefer(sentinel)
        if view.is_doomed:  # If it is frozen, dialing it would use up the caller's time.
            raise LinkError("the sentinels are replacing the primary", sent=False)
        with self._lock:
            former = primary = self._primary
            if primary is None or primary.address != view.primary:
                vouch = functools.partial(self._vouch, view.primary)
                primary = self._primary = RedisDialer(
                    self._target, view.primary, self._settings, vouch, view.replicas
                )
        if former is not None and former is not primary:
            former.hang_up()
        return primary

    def subscribe(self, timeout: float) -> Link:
        """To the sentinels' word of each failover."""

        def subscribe(talk: Conversation) -> Link:
            talk.ask("SUBSCRIBE", "+switch-master")
            return Link(talk.take_socket(), RedisCodec(all_scripts()))

        ask = functools.partial(self._view_of, timeout=timeout)
        return self._ask(first_answer(self._sentinels, ask, timeout)[0], subscribe, timeout)

    def _vouch(self, primary: HostAndPort, timeout: float) -> bool:
        """Only the sentinel that leads a failover knows of it, so all are asked."""
        ask, patience = functools.partial(self._view_of, timeout=timeout), min(timeout / 2, 0.5)
        outcomes = canvass(self._sentinels, ask, patience, stagger=0)
        views = {sentinel: view for sentinel, view in outcomes if isinstance(view, _View)}
        if views:
            self._prefer(max(views, key=lambda sentinel: views[sentinel].epoch))
        # A failover needs more than half of them.
        return 2 * len(views) >= len(self._sentinels) and all(
            view.primary == primary and view.is_calm for view in views.values()
        )

    def _prefer(self, sentinel: Address) -> None:
        self._sentinels = list(dict.fromkeys([sentinel, *self._sentinels]))

    def _view_of(self, sentinel: Address, timeout: float) -> _View:
        service = self._target.service

        def read(talk: Conversation) -> _View:
            questions = [("SENTINEL", what, service) for what in ("MASTER", _GET_ADDRESS)]
            answer, address = answers = talk.ask_all(questions)
            if "No such master" in str(answer):
                raise ConfigError(f"the sentinels know no service called {service!r}")
            for error in answers:
                if isinstance(error, redis.ResponseError):
                    raise error
            state, primary = as_table(answer), (address[0].decode(), int(address[1]))
            flags = set(state["flags"].split(","))
            is_heard = int(state["last-ok-ping-reply"]) < PAUSE_SECONDS * 1000
            if primary != (state["ip"], int(state["port"])):
                # It has promoted one, and describes the former until all replicas follow that.
                flags, is_heard = {"master"}, True
            return _View(
                int(state["config-epoch"]),
                self._target.remap(primary),
                int(state["num-slaves"]),
                is_calm=is_heard and flags == {"master"},
                is_doomed=bool(flags & {"o_down", "failover_in_progress"}),
            )

        return self._ask(sentinel, read, timeout)

    def _ask(self, sentinel: Address, question: Callable[[Conversation], T], timeout: float) -> T:
        name = f"the sentinel at {format_address(sentinel)}"
        for login in self._target.sentinel_logins:
            try:
                with converse(name, sentinel, login, timeout) as talk:
                    return question(talk)
            except Unauthorized as error:
                refusal = error
        raise Unauthorized(f"{refusal} (see sentinel_username and sentinel_password)")


class _Announcements:
    """Dials the sentinels in place of the primary."""

    def __init__(self, dialer: SentinelDialer) -> None:
        self.name = dialer.name
        self._dialer = dialer

    def dial(self, timeout: float, hints_for: str | None = None) -> Link:
        try:
            return self._dialer.subscribe(timeout)
        except LatchworkError as error:  # We then learn of a failover from the next call.
            raise LinkError(str(error), sent=False) from None


class SentinelBackend(SocketBackend):
    """A primary that freezes or is cut off breaks no connection, so the sentinels must tell us."""

    def __init__(self, target: Target, settings: Settings, inbox: str) -> None:
        self._sentinels = SentinelDialer(target, settings)
        super().__init__(self._sentinels, settings, inbox)

    def listen(self, on_hints: OnHints) -> None:
        super().listen(on_hints)
        self._listen_to(_Announcements(self._sentinels), self._on_announcement)

    def _on_announcement(self, _: Sequence[str] | None) -> None:
        with contextlib.suppress(LinkError, LatchworkError):
            self._sentinels.find_primary(self._timeout)
