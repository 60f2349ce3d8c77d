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
    COLLECTED = enum.auto()
    """By a comprehension that has a frame of its own."""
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
_known: dict[tuple[int, int, object], tuple[Use, CodeType]] = {}


def use_of_result(caller: FrameType | None) -> Use:
    """`caller` is in the middle of the call. A result that it only returns is followed upwards."""
    is_direct, read = True, _use_at
    while caller is not None:
        code, offset = caller.f_code, caller.f_lasti
        if (found := _known.get((id(code), offset, read))) is None:
            if len(_known) >= _MOST_PLACES:
                _known.clear()
            steps = list(dis.get_instructions(code))
            at = sum(step.offset <= offset for step in steps) - 1
            found = _known[id(code), offset, read] = read(code, steps, at), code
        if (use := found[0]) is Use.COLLECTED:
            read = _use_of_collection
        elif use is not Use.RETURNED:
            # C code between two frames may have kept the result, and returned something else.
            return use if is_direct or use is not Use.ENTERED else Use.PLAIN
        caller, is_direct = caller.f_back, False
    return Use.PLAIN


def _use_at(code: CodeType, steps: Sequence[dis.Instruction], call: int, /) -> Use:
    if not steps[call].opname.startswith("CALL"):
        return Use.PLAIN
    for step in steps[call + 1 : call + 3]:
        if step.opname == "LOAD_SPECIAL" and step.argrepr in _BY_SPECIAL_METHOD:
            return _BY_SPECIAL_METHOD[step.argrepr]
    following = steps[call + 1].opname
    if code.co_name in ("<listcomp>", "<genexpr>") and following in ("LIST_APPEND", "YIELD_VALUE"):
        return Use.COLLECTED
    if following == "LIST_APPEND":
        return _use_of_collection(code, steps, call + 1)
    use = _BY_NEXT_INSTRUCTION.get(following)
    return use or _BY_FUNCTION.get(_receiving_function(steps, call), Use.PLAIN)


def _use_of_collection(code: CodeType, steps: Sequence[dis.Instruction], at: int, /) -> Use:
    """Looks for `gather(*[…])` around this place."""
    is_unpacking = steps[at].opname == "CALL_FUNCTION_EX"  # As it is while a generator runs.
    calls = (step for step in steps[at + (not is_unpacking) :] if step.opname.startswith("CALL"))
    call = next((step for step in calls if not step.opname.startswith("CALL_INTRINSIC")), None)
    if call is None or call.opname != "CALL_FUNCTION_EX" or not call.positions:
        return Use.PLAIN
    line, _, column, _ = call.positions
    names = (step for step in steps[:at] if step.argval == "gather" and step.positions)
    is_gather = any(name.positions and name.positions[::2] == (line, column) for name in names)
    return Use.AWAITED if is_gather else Use.PLAIN


def _receiving_function(steps: Sequence[dis.Instruction], call: int) -> str:
    """The name of the function whose first argument the result is, or of `gather` for any."""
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
            name, is_first = str(steps[at].argval), depths[call] == depths[user] + 2
            return name if is_first or name == "gather" else ""
    return ""
