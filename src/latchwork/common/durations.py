"""Durations as people write them, turned into seconds."""

import math
import re
from datetime import timedelta
from functools import lru_cache
from numbers import Real
from typing import Final, TypeAlias

import msgspec

Duration: TypeAlias = float | str | timedelta

FOREVER: Final = math.inf

# Far enough for any use, and near enough that now + this is exact as microseconds in a double.
LONGEST_SECONDS: Final = 50 * 365 * 86400
SHORTEST_LEASE_SECONDS: Final = 0.02

UNIT_SECONDS: Final = {
    spelling: seconds
    for spellings, seconds in (
        ("ms msec msecs millisecond milliseconds", 0.001),
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", 86400),
        ("w week weeks", 7 * 86400),
    )
    for spelling in spellings.split()
}

_NUMBER = r"[0-9]+(?:\.[0-9]+)?|\.[0-9]+"
_TERM = re.compile(rf"({_NUMBER})\s*([a-z]+)\s*")
# A capital M means months in many tools, unless it follows hours. So does an m before larger units.
_MINUTES_OR_MONTHS = re.compile(r"^[^Hh]*[0-9]\s*M(?![A-Za-z])|[0-9]\s*m\s*[0-9.]+\s*[HhDdWw]")
_LONGEST_TEXT = 64
# A shade under a million, or 8.3, which as a float is a shade more, would be rounded up.
_MICROS = math.nextafter(1e6, 0)


def to_seconds(value: Duration, what: str, *, endless: bool = False) -> float:
    """Read a duration. `what` names it in errors, and `endless` lets `FOREVER` through."""
    seconds: float | None
    if type(value) is int or type(value) is float:
        seconds = value
    elif isinstance(value, str):
        seconds = _parse(value) if len(value) <= _LONGEST_TEXT else None
        if seconds is None:
            raise _unreadable(value[:_LONGEST_TEXT], what)
    elif isinstance(value, timedelta):
        seconds = value.total_seconds()
    elif isinstance(value, int | float | Real) and not isinstance(value, bool):
        seconds = value
    else:
        problem = f"{what} must be seconds, a timedelta or text such as '500ms', "
        problem += f"not {type(value).__name__}"
        if isinstance(value, bool):  # As in threading's `acquire(False)`.
            ours = "timeout" if what == "timeout" else "wait"
            problem += (
                f"; write {ours}=0 to try only once, or {ours}=lw.FOREVER to wait without end"
            )
        raise TypeError(problem)
    if 0 <= seconds <= LONGEST_SECONDS or (endless and seconds == FOREVER):
        return float(seconds)
    ending = ", or latchwork.FOREVER" if endless else ""
    raise ValueError(f"{what} must lie between 0 and 50 years{ending}, not {value!r}")


def to_wait(value: Duration, what: str = "wait") -> float:
    return to_seconds(value, what, endless=True)


def to_lease(value: Duration, what: str = "lease") -> float:
    seconds = to_seconds(value, what)
    if seconds < SHORTEST_LEASE_SECONDS:
        raise ValueError(f"{what} must be 20ms or more, not {value!r}")
    return seconds


def to_micros(seconds: float) -> int:
    """Rounded up, so that nothing ends or comes early."""
    return math.ceil(seconds * _MICROS)


def describe(seconds: float) -> str:
    """A duration for a message or a log line."""
    if seconds == FOREVER:
        return "ever"
    if seconds < 0.9995:
        return f"{seconds * 1000:.3g}ms" if seconds else "0s"
    return f"{round(seconds, 2):g}s" if seconds < 3600 else str(timedelta(seconds=round(seconds)))


def _unreadable(text: str, what: str) -> ValueError:
    if _MINUTES_OR_MONTHS.search(text):
        return ValueError(
            f"{what} is {text!r}, which could mean minutes or months: "
            "write minutes as in '5min', and months as days, as in '30d'"
        )
    return ValueError(
        f"{what} is {text!r}, which is not a duration: "
        "write seconds, '500ms', '1h30m' or ISO 8601 such as 'PT90S'"
    )


@lru_cache(maxsize=256)
def _parse(written: str) -> float | None:
    text = written.strip().lower()
    if text in ("forever", "inf", ".inf"):
        return FOREVER
    if re.fullmatch(_NUMBER, text):
        return float(text)
    if text.startswith("p"):
        try:
            return msgspec.convert(text.upper(), timedelta).total_seconds()
        except msgspec.ValidationError:
            return None
    if _MINUTES_OR_MONTHS.search(written):
        return None
    terms = _TERM.findall(text)
    if not terms or _TERM.sub("", text) or any(unit not in UNIT_SECONDS for _, unit in terms):
        return None
    return float(sum(float(number) * UNIT_SECONDS[unit] for number, unit in terms))
