"""What each primitive would do if its calls came one at a time.

A model turns one key's calls into operations, and gives them with its step and its first state.
"""

import math

from tests.chaos.history import ANSWERED, REFUSED
from tests.chaos.linearizability import ILLEGAL, Operation

PERMITS = 3
"""Of the semaphore. A lock's or a writer's hold weighs `EXCLUSIVE`, and a reader's 1."""
EXCLUSIVE = 1000

_UNKNOWN = object()
_UNSEEN = "a value that nobody saw"


def _operation(call, args=None, seen_by=math.inf):
    """An unanswered call whose effect was seen must have been applied by then."""
    args = call.args if args is None else args
    if call.outcome == ANSWERED:
        return Operation(call.op, args, call.result, call.start, call.end)
    return Operation(call.op, args, _UNKNOWN, call.start, max(seen_by, call.start))


def _possible(calls):
    return [call for call in calls if call.outcome != REFUSED]


def _first_seen(calls, *ops):
    seen = {}
    for call in calls:
        if call.outcome == ANSWERED and call.op in ops:
            seen[call.result] = min(call.end, seen.get(call.result, math.inf))
    return seen


def _if_it_gave(operation, result, state):
    return state if operation.result is _UNKNOWN or operation.result == result else ILLEGAL


def counter(calls):
    def step(value, operation):
        value += sum(operation.args)
        return _if_it_gave(operation, value, value)

    return [*map(_operation, _possible(calls))], step, 0


def register(calls):
    """Each value is written by one call only, and is expected only by those who have read it."""

    def step(value, operation):
        match operation.name, operation.args:
            case "get", ():
                return _if_it_gave(operation, value, value)
            case "set", (new,):
                return new
            case "get_and_set", (new,):
                return _if_it_gave(operation, value, new)
            case "compare_and_set", (expected, new):
                return _if_it_gave(
                    operation, value == expected, new if value == expected else value
                )
        raise AssertionError(operation)

    seen, operations = _first_seen(calls, "get", "get_and_set"), []
    for call in _possible(calls):
        if call.outcome == ANSWERED:
            operations.append(_operation(call))
        elif call.args and call.args[-1] in seen:
            operations.append(_operation(call, seen_by=seen[call.args[-1]]))
        elif call.args:
            operations.append(_operation(call, (*call.args[:-1], _UNSEEN)))
    return operations, step, None


def fifo(calls):
    """The item of an unanswered `try_get` is in doubt: it is gone, or comes back at some time."""

    def step(state, operation):
        ready, in_doubt = state
        item = operation.result
        if operation.name == "put":
            return (*ready, *operation.args), in_doubt
        if item is _UNKNOWN:
            return ready[1:], in_doubt.union(ready[:1])
        if item in in_doubt:
            return ready, in_doubt - {item}
        return (ready[1:], in_doubt) if item == next(iter(ready), None) else ILLEGAL

    seen, operations = _first_seen(calls, "try_get"), []
    for call in _possible(calls):
        if call.op != "put" or call.outcome == ANSWERED:
            operations.append(_operation(call))
        elif call.args[0] in seen:  # Any other explains nothing.
            operations.append(_operation(call, seen_by=seen[call.args[0]]))
    return operations, step, ((), frozenset())


def _stay(call, *args):
    """A grant, and its end at the earliest moment that breaks no promise to its holder."""
    until = call.start if call.safe_until is None else min(call.safe_until, call.left_at)
    return [
        Operation("grant", args, call.result, call.start, call.end),
        Operation("leave", args, call.result, until, max(until, call.end)),
    ]


def grants(calls, capacity=EXCLUSIVE):
    """Holds fit the capacity, and their tokens rise.

    A refusal is always allowed: the wait queue, or a grant whose reply was lost, may be its cause.
    """

    def step(state, operation):
        holds, last_token = state
        hold = (token, weight) = operation.result, *operation.args
        if operation.name == "leave":
            return (holds - {hold}, last_token) if hold in holds else ILLEGAL
        fits = weight + sum(held for _, held in holds) <= capacity
        return (holds | {hold}, token) if fits and token > last_token else ILLEGAL

    granted = [c for c in calls if c.op == "acquire" and c.outcome == ANSWERED and c.result]
    return [op for call in granted for op in _stay(call, *call.args)], step, (frozenset(), 0)


def permits(calls):
    return grants(calls, PERMITS)


def job(calls):
    """One item of a queue that is worked with claims. It is there from its put until its ack."""

    def step(state, operation):
        stage, attempts = state
        match operation.name, stage:
            case "put", "absent":
                return "waiting", attempts
            case "grant", "waiting" if operation.result[1] > attempts:
                return "claimed", operation.result[1]
            case "leave", "claimed" if operation.result[1] == attempts:
                return "waiting", attempts
            case "ack", "waiting" if operation.args[1] == attempts:
                return "done", attempts
            case "found_empty", "absent" | "done":
                return state
        return ILLEGAL

    operations = []
    for call in _possible(calls):
        operations += _stay(call) if call.op == "claim" else [_operation(call)]
    return operations, step, ("absent", 0)
