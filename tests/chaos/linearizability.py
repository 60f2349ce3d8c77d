"""Looks for an order of one key's operations that fits both their times and a sequential model.

It walks through the starts and ends in time, and keeps every way in which the past can have gone.
An operation is placed as late as it can be: when it ends, or when one that ends needs it first.
One without an answer never ends, so it stays available, and it need never be placed.
"""

import collections
import dataclasses
import math

ILLEGAL = object()
"""What a model's step gives if the operation cannot have had its result in that state."""

MOST_STEPS = 5_000_000


@dataclasses.dataclass(eq=False, frozen=True)
class Operation:
    name: str
    args: tuple
    result: object
    start: float
    end: float
    """Infinite if it may have been applied at any time after its start, or never."""


class NotLinearizable(Exception):
    def __init__(self, operation, states):
        super().__init__(operation, states)
        self.operation, self.states = operation, states


class GaveUp(Exception):
    """Nothing is known: the history may be right or wrong."""


def check(operations, step, initial, most_steps=MOST_STEPS):
    """`step(state, operation)` gives the next state, which must be hashable, or `ILLEGAL`."""
    events = [(op.start, False, op) for op in operations]
    events += [(op.end, True, op) for op in operations if op.end < math.inf]
    search = _Search(step, initial, most_steps)
    for _, is_end, operation in sorted(events, key=lambda event: event[:2]):
        (search.end if is_end else search.start)(operation)


class _Search:
    """A way is a state, the open operations that it has placed, and the unanswered ones it used."""

    def __init__(self, step, initial, most_steps):
        self._step, self._most_steps, self._steps = step, most_steps, 0
        self._ways = {(initial, frozenset()): [frozenset()]}
        self._open = []
        self._unanswered = collections.defaultdict(list)

    def start(self, operation):
        if operation.end < math.inf:
            self._open.append(operation)
        else:
            self._unanswered[operation.name, operation.args].append(operation)

    def end(self, ending):
        self._open.remove(ending)
        seen, survivors = {}, {}
        pending = collections.deque(
            (*way, used) for way, choices in self._ways.items() for used in choices
        )
        while pending:
            state, placed, used = pending.popleft()
            if ending in placed:
                self._keep(survivors, (state, placed - {ending}), used)
            elif self._keep(seen, (state, placed), used):
                pending += self._moves(ending, state, placed, used)
        if not survivors:
            raise NotLinearizable(ending, list(dict.fromkeys(state for state, _ in self._ways)))
        self._ways = survivors

    def _moves(self, ending, state, placed, used):
        self._spend(1 + len(self._open) + len(self._unanswered))
        for operation in (ending, *self._open):
            if operation not in placed and (after := self._step(state, operation)) is not ILLEGAL:
                yield after, placed | {operation}, used
        for alike in self._unanswered.values():
            # Those that ask the same can stand in for each other, so the earliest will do.
            operation = next((one for one in alike if one not in used), None)
            if operation and (after := self._step(state, operation)) not in (ILLEGAL, state):
                yield after, placed, used | {operation}

    def _keep(self, ways, way, used):
        """Unless the same was reached with fewer unanswered operations, which leaves more open."""
        choices = ways.setdefault(way, [])
        self._spend(1 + len(choices))
        if any(choice <= used for choice in choices):
            return False
        choices[:] = [*(choice for choice in choices if not used <= choice), used]
        return True

    def _spend(self, steps):
        self._steps += steps
        if self._steps > self._most_steps:
            raise GaveUp(f"no verdict within {self._most_steps:,} steps")
