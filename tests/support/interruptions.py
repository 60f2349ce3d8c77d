"""Interrupts a call at each of its steps in turn.

    for interruption in interruptions(do, client):
        ...  # Set the scene.
        with interruption:
            hold = await do(lock.acquire)
        if interruption.struck:
            ...  # Nothing is left behind.

A step is a command or a pause of `client`'s. It is interrupted before and after it takes effect.
In memory, where rounds are cheap, that is done by all that can interrupt the driver, and then again
at each step of the clean-up. Some rounds run to their end. Leaving the block checks that the
interruption reached the caller, swallows it, and waits for the clean-ups left to the background.

A pause does not sleep. It calls `on_pause`, which can make the waiter's turn come.
"""

import asyncio
import contextlib
import itertools
from unittest import mock

from tests.support.drivers import Blocking
from tests.support.servers import eventually

_MOST_MOMENTS = 200


def interruptions(do, client, on_pause=lambda: None):
    session = client.__session__()
    is_thorough = session.backend.name == "memory://"
    kinds = [asyncio.CancelledError, KeyboardInterrupt, GeneratorExit]
    if isinstance(do, Blocking):
        kinds = [KeyboardInterrupt]
    for kind in kinds if is_thorough else kinds[:1]:
        for first in itertools.count():
            assert first < _MOST_MOMENTS, "the call never ends"
            yield (once := Interruption(session, kind, [first], on_pause))
            if not once.struck:
                assert first, "the call has no step"
                break
            for second in range(first + 1, once.moments if is_thorough else 0):
                yield Interruption(session, kind, [first, second], on_pause)


class Interruption:
    def __init__(self, session, kind, strikes_at, on_pause):
        self.struck = 0
        self.moments = 0
        """How many have passed. There is one before each step, and one after."""
        self._session = session
        self._kind = kind
        self._strikes_at = strikes_at
        self._on_pause = on_pause
        self._patches = contextlib.ExitStack()

    def __enter__(self):
        backend, inbox = self._session.backend, self._session.inbox
        call, call_all, submit = backend.call, backend.call_all, backend.submit

        async def pause_task(step):
            self._step(self._on_pause)

        async def interrupted_submit(*args):
            self._moment()
            reply = await submit(*args)
            self._moment()
            return reply

        def interrupted_call_all(commands, timeout, is_urgent=False):
            if is_urgent:  # The sender's, which no caller waits for.
                return call_all(commands, timeout, is_urgent)
            return self._step(call_all, commands, timeout)

        for target, name, stand_in in (
            (backend, "call", lambda *args: self._step(call, *args)),
            (backend, "call_all", interrupted_call_all),
            (backend, "submit", interrupted_submit),
            (inbox, "pause", lambda step: self._step(self._on_pause)),
            (inbox, "pause_task", pause_task),
        ):
            self._patches.enter_context(mock.patch.object(target, name, stand_in))
        return self

    def __exit__(self, kind, error, traceback):
        self._patches.close()
        if not self.struck:
            return False
        assert kind is self._kind, f"{self} did not reach the caller"
        sender = self._session.leases.sender
        eventually(lambda: not sender.undelivered(), f"the clean-up after {self}")
        return True

    def __repr__(self):
        return f"<{self._kind.__name__} at moments {self._strikes_at}>"

    def _step(self, perform, *args):
        self._moment()
        result = perform(*args)
        self._moment()
        return result

    def _moment(self):
        assert not (self.struck and self._kind is GeneratorExit), f"it waited after {self}"
        self.moments += 1
        if self.moments - 1 in self._strikes_at:
            self.struck += 1
            raise self._kind
