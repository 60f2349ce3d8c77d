"""Puts one question to several servers, so that one that is silent delays nobody for long."""

import collections
import functools
import queue
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from latchwork.backends.base import LinkError
from latchwork.common.clock import run_aside
from latchwork.errors import LatchworkError
from latchwork.protocol.addresses import Address

T = TypeVar("T")


def canvass(
    addresses: Iterable[Address], ask: Callable[[Address], T], timeout: float, stagger: float
) -> Iterator[tuple[Address, T | LinkError | LatchworkError]]:
    """Ask one server after another, and give the outcomes as they come.

    The next is asked after `stagger` at the latest, so one that is silent costs little.
    """
    outcomes: queue.SimpleQueue[tuple[Address, T | LinkError | LatchworkError]]
    outcomes, unasked = queue.SimpleQueue(), collections.deque(addresses)

    def put_to(address: Address) -> None:
        try:
            outcomes.put((address, ask(address)))
        except (LinkError, LatchworkError) as error:
            outcomes.put((address, error))

    ends_at, missing = time.monotonic() + timeout, len(unasked)
    while missing and (left := ends_at - time.monotonic()) > 0:
        if unasked:
            run_aside("latchwork-discovery", functools.partial(put_to, unasked.popleft()))
        try:
            outcome = outcomes.get(timeout=min(left, stagger) if unasked else left)
        except queue.Empty:
            continue
        missing -= 1
        yield outcome


def first_answer(
    addresses: Iterable[Address], ask: Callable[[Address], T], timeout: float
) -> tuple[Address, T]:
    """If none answers, a refusal is raised rather than a failure to connect."""
    failure: Exception = LinkError("timed out", sent=False)
    for address, outcome in canvass(addresses, ask, timeout, stagger=min(0.1, timeout / 8)):
        if not isinstance(outcome, LinkError | LatchworkError):
            return address, outcome
        if isinstance(failure, LinkError):
            failure = outcome
    raise failure
