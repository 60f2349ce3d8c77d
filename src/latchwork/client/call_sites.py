"""Reads from a caller's bytecode whether it is going to await or enter what its call gives.

`await queue.get()` makes the blocking call first, and fails only when the item has been taken. So
the mistake has to be seen before the call runs.
"""

import dis
import enum
import itertools
from collections.abc import Sequence
from types import CodeType, FrameType
from typing import Final


class Use(enum.Enum):
    PLAIN = enum.auto()
    RETURNED = enum.auto()
    AWAITED = enum.auto()
    ENTERED = enum.auto()
    ENTERED_ASYNC = enum.auto()


_BY_NEXT_INSTRUCTION: Final = {
    "RETURN_VALUE": Use.RETURNED,
    "GET_AWAITABLE": Use.AWAITED,
    "BEFORE_WITH": Use.ENTERED,
    "BEFORE_ASYNC_WITH": Use.ENTERED_ASYNC,
}
_BY_SPECIAL_METHOD: Final = {"__exit__": Use.ENTERED, "__aexit__": Use.ENTERED_ASYNC}  # From 3.14.
_BY_FUNCTION: Final = {
    "create_task": Use.AWAITED,
    "ensure_future": Use.AWAITED,
    "gather": Use.AWAITED,
    "shield": Use.AWAITED,
    "wait_for": Use.AWAITED,
    "enter_async_context": Use.ENTERED_ASYNC,
}
_MOST_PLACES: Final = 4096

# By the code's id, since hashing it is slow. The entry keeps the code, and so the id, in being.
_known: dict[tuple[int, int], tuple[Use, CodeType]] = {}


def use_of_result(caller: FrameType | None) -> Use:
    """`caller` is in the middle of the call. A result that it only returns is followed upwards."""
    while caller is not None:
        code, offset = caller.f_code, caller.f_lasti
        if (found := _known.get((id(code), offset))) is None:
            if len(_known) >= _MOST_PLACES:
                _known.clear()
            found = _known[id(code), offset] = _use_at(code, offset), code
        if found[0] is not Use.RETURNED:
            return found[0]
        caller = caller.f_back
    return Use.PLAIN


def _use_at(code: CodeType, offset: int) -> Use:
    steps = list(dis.get_instructions(code))
    call = sum(step.offset <= offset for step in steps) - 1
    if not steps[call].opname.startswith("CALL"):
        return Use.PLAIN
    for step in steps[call + 1 : call + 3]:
        if step.opname == "LOAD_SPECIAL" and step.argrepr in _BY_SPECIAL_METHOD:
            return _BY_SPECIAL_METHOD[step.argrepr]
    use = _BY_NEXT_INSTRUCTION.get(steps[call + 1].opname)
    return use or _BY_FUNCTION.get(_receiving_function(steps, call), Use.PLAIN)


def _receiving_function(steps: Sequence[dis.Instruction], call: int) -> str:
    """The name of the function to which the call's result is an argument, if it is one."""
    effects = (dis.stack_effect(step.opcode, step.arg, jump=False) for step in steps)
    depths = list(itertools.accumulate(effects))
    user = next((at for at in range(call, len(steps)) if depths[at] < depths[call]), call)
    if steps[user].opname == "PRECALL":  # Python 3.11 calls in two steps.
        user += 1
    if user == call or not steps[user].opname.startswith("CALL"):
        return ""
    # A function takes two places on the stack, below its arguments and where its result will be.
    for at in reversed(range(call)):
        if depths[at] <= depths[user] + 1 and steps[at].opname != "PUSH_NULL":
            return str(steps[at].argval)
    return ""
