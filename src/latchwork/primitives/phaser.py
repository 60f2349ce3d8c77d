"""Phasers: barriers whose parties come and go."""

from typing import NamedTuple

from latchwork.client.lease import GONE, Lease
from latchwork.client.operation import operation, query
from latchwork.client.owners import Owner, current_owner
from latchwork.client.primitive import check_count
from latchwork.client.requests import apply_once, ask
from latchwork.client.session import Session
from latchwork.client.steps import Recipe
from latchwork.common.durations import Duration, to_micros
from latchwork.primitives.barrier import BarrierOptions
from latchwork.primitives.base.named import Named, caller_label, seat, timed_out
from latchwork.primitives.holds.kept import Kept
from latchwork.protocol.commands import (
    ArriveAtPhase,
    AwaitPhase,
    Command,
    Deregister,
    InspectPhase,
    Register,
    RenewParty,
    Request,
)
from latchwork.protocol.limits import MAX_COUNT, MAX_NUMBER
from latchwork.protocol.replies import NO, WAIT, Reply


class PhaserState(NamedTuple):
    phase: int
    registered: int
    arrived: int


class _PartyLease(Lease):
    def renewal(self, seconds: float, token: int = 0) -> Command:
        return RenewParty(self.key, self.id, to_micros(seconds))

    def ending(self) -> Command:
        return _leaving(self)


def _leaving(request: Request | Lease) -> Deregister:
    return Deregister(request.key, request.id)


class Party(Kept):
    """A member of a phaser. As a context manager it deregisters on exit."""

    def __init__(self, session: Session, lease: Lease, phaser: "Phaser") -> None:
        super().__init__(session, lease)
        self.phase = lease.token
        """The latest phase that it knows to have begun."""
        self._id = lease.id
        self._phaser = phaser

    @operation
    def arrive(self, session: Session) -> Recipe[int]:
        """Count one arrival without waiting. Gives the phase that it arrived at."""
        return self._arrive(session)

    @operation
    def arrive_and_wait(self, session: Session, timeout: Duration | None = None) -> Recipe[int]:
        """Gives the new phase. If the wait runs out, the arrival still counts."""
        patience = self._phaser._timeout(session, timeout)
        phase = yield from self._arrive(session)
        if self.phase <= phase:
            yield from self._phaser._await(session, self.key, phase, patience)
            self.phase = max(self.phase, phase + 1)
            self._raise_if_lost()  # The others may have gone on without it.
        return phase + 1

    @operation
    def deregister(self, session: Session) -> Recipe[None]:
        """Leave. If the rest have all arrived, they go on."""
        return self._end(session)

    def __repr__(self) -> str:
        return f"<Party of {self.key!r}>"

    def _arrive(self, session: Session) -> Recipe[int]:
        self.check()
        reply = yield from apply_once(
            session, ArriveAtPhase(self.key, session.ids.take(), self._id)
        )
        if reply.status == NO:
            self._hold._lose(GONE, self.key)
            self.check()
        self.phase = max(self.phase, reply.numbers[0])
        return reply.number


class Phaser(Named):
    """A phase ends when all who are registered have arrived. One who dies is removed."""

    KIND = "phaser"
    OPTIONS = BarrierOptions.__optional_keys__

    @operation
    def register(
        self, session: Session, n: int = 1, lease: Duration | None = None
    ) -> Recipe[Party]:
        """Join the current phase, as a party that has to arrive `n` times in each."""
        count, seconds = check_count(n, "n", 1, MAX_COUNT), self._lease_seconds(session, lease)
        return self._register(session, count, seconds, current_owner())

    @operation
    def wait_advance(
        self, session: Session, phase: int, timeout: Duration | None = None
    ) -> Recipe[int]:
        """Wait until `phase` is over, as a party or not. Gives the phase then."""
        phase, patience = (
            check_count(phase, "phase", 0, MAX_NUMBER),
            self._timeout(session, timeout),
        )
        return self._await(session, self._key(session, self.name), phase, patience)

    @query
    def state(self, session: Session) -> Recipe[PhaserState]:
        reply: Reply = yield InspectPhase(self._key(session, self.name))
        return PhaserState(reply.number, *reply.numbers)

    def _register(
        self, session: Session, count: int, seconds: float, caller: Owner
    ) -> Recipe[Party]:
        key, lease_us = self._key(session, self.name), to_micros(seconds)
        request = Register(key, session.ids.take(), caller_label(session), lease_us, count)
        reply = yield from ask(session, request, 0, _leaving)
        lease = _PartyLease.granted(key, request.id, reply, 0, seconds, current_owner(), caller)
        return Party(session, lease, self)

    def _await(self, session: Session, key: str, phase: int, wait: float) -> Recipe[int]:
        request = AwaitPhase(key, session.ids.take(), phase, *seat(session, wait))
        reply = yield from ask(session, request, wait, _leaving)
        if reply.status == WAIT:
            raise timed_out(key, f"is not past phase {phase}", wait)
        return reply.number
