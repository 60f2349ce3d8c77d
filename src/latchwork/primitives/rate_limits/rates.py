"""Rates as people write them: "10/second", "100 per 5 minutes; 1,000/day"."""

import functools
import math
import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Final, TypeAlias

from msgspec.structs import replace

from latchwork.common.checks import check_count, check_text, whole_number
from latchwork.common.durations import LONGEST_SECONDS, to_seconds
from latchwork.errors import CostTooHigh
from latchwork.protocol.commands import Limit
from latchwork.protocol.limits import MAX_STACKED_LIMITS

Rates: TypeAlias = str | Sequence[str] | Mapping[str, str]
Counts: TypeAlias = int | Mapping[str, int]
"""One number for all the limits, or one for each by its name."""

MAX_AMOUNT: Final = 10**15

_SEPARATOR: Final = re.compile(r"[;|]|(?<=[A-Za-z])\s*,")
_AMOUNT: Final = r"(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9][0-9_]*)(?:\.[0-9]+)?|\.[0-9]+"
_RATE: Final = re.compile(rf"({_AMOUNT})\s*(?:r\s*/|/|per\s)\s*(.+)", re.IGNORECASE)
_THOUSANDS_OR_FRACTION: Final = re.compile(r"[1-9][0-9]{0,2}\.[0-9]{3}")
_MINUTE_OR_MONTH: Final = re.compile(r"(?<![A-Za-z])M(?![A-Za-z])")
_CALENDAR: Final = re.compile(r"([0-9]+)\s*(month|year)s?")
_DAYS: Final = {"month": 30, "year": 365}
_LONGEST_TEXT: Final = 1024
_LONGEST_LABEL: Final = 100


def read_limits(rates: Rates, is_bucket: bool, burst: Counts | None) -> tuple[Limit, ...]:
    """Each comes with a cost of 1."""
    if type(rates) is str and burst is None:  # Many programs make a rate limit for each call.
        return _read_text(rates, is_bucket)
    return _read_any(rates, is_bucket, burst)


@functools.lru_cache(maxsize=256)
def _read_text(text: str, is_bucket: bool) -> tuple[Limit, ...]:
    return _read_any(text, is_bucket, None)


def _read_any(rates: Rates, is_bucket: bool, burst: Counts | None) -> tuple[Limit, ...]:
    if isinstance(rates, Mapping):
        texts = {check_text(label, "a limit's name"): text for label, text in rates.items()}
    elif isinstance(rates, list | tuple):
        texts = {"": ";".join(check_text(text, "limit") for text in rates)}
    else:
        texts = {"": check_text(rates, "limit")}
    if burst is not None and not is_bucket:
        raise ValueError(
            "burst needs algorithm='bucket': a window never admits more than its limit"
        )
    limits: list[Limit] = []
    for label, text in texts.items():
        if len(label) > _LONGEST_LABEL:
            raise ValueError(f"a limit's name may have {_LONGEST_LABEL} characters at most")
        limits += _parse(label, check_text(text, "limit"), is_bucket)
    if not 1 <= len(limits) <= MAX_STACKED_LIMITS:
        raise ValueError(f"give from 1 to {MAX_STACKED_LIMITS} limits, not {len(limits)}")
    if burst is not None:
        # It shapes the shortest period. A day's quota would be useless with a second's burst.
        shortest = {limit.label: limit for limit in reversed(limits)}
        bursts = by_label(burst, limits, "burst", least=1)
        for label, size in bursts.items():
            limits[limits.index(shortest[label])] = replace(shortest[label], burst=size)
    return tuple(limits)


def with_cost(limits: Sequence[Limit], cost: Counts) -> tuple[Limit, ...]:
    """A limit that a mapping leaves out keeps the cost that it has."""
    costs, costed = by_label(cost, limits, "cost", least=0, most=math.inf), []
    for limit in limits:
        amount, most = costs.get(limit.label, limit.cost), limit.burst or limit.amount
        if amount > most and zero_limit(limits) is None:
            name = f"the limit {limit.label!r}" if limit.label else "a limit"
            raise CostTooHigh(f"a cost of {amount:,} can never fit into {name} of {most:,}")
        costed.append(Limit(limit.label, limit.amount, limit.period_us, limit.burst, amount))
    return tuple(costed)


def zero_limit(limits: Sequence[Limit]) -> Limit | None:
    """A limit that refuses every call, whatever its burst and the other limits."""
    for limit in limits:
        if not limit.amount:
            return replace(limit, burst=0)
    return None


def by_label(
    counts: Counts, limits: Sequence[Limit], what: str, least: int, most: float = MAX_AMOUNT
) -> dict[str, int]:
    if type(counts) is int or not isinstance(counts, Mapping):
        count = _check_count(counts, what, least, most)
        return {limit.label: count for limit in limits}
    labels = {limit.label for limit in limits}
    for label in counts.keys() - labels:
        known = ", ".join(map(repr, sorted(labels - {""}))) or "not named"
        raise ValueError(f"{what} names the limit {label!r}, but the limits are {known}")
    return {label: _check_count(count, what, least, most) for label, count in counts.items()}


def _check_count(count: object, what: str, least: int, most: float) -> int:
    if type(count) is not int:
        count = whole_number(count, what)
    return count if least <= count <= most else check_count(count, what, least, MAX_AMOUNT)


@functools.lru_cache(maxsize=256)
def _parse(label: str, text: str, is_bucket: bool) -> tuple[Limit, ...]:
    """Shortest period first."""
    amounts: dict[int, int] = {}
    if len(text) > _LONGEST_TEXT:
        raise _not_a_rate(text)
    for part in filter(None, map(str.strip, _SEPARATOR.split(text))):
        match = _RATE.fullmatch(part)
        if match is None:
            raise _not_a_rate(part)
        amount, period_us = _made_whole(_read_amount(match[1], part), _read_period(match[2], part))
        check_count(amount, "a limit's amount", 0, MAX_AMOUNT)
        if period_us > LONGEST_SECONDS * 10**6:
            raise ValueError(f"the limit {part[:60]!r} allows less than one call in 50 years")
        amounts[period_us] = min(amount, amounts.get(period_us, amount))
    if not amounts:
        raise _not_a_rate(text)
    return tuple(
        Limit(label, amount, period_us, amount if is_bucket else 0, 1)
        for period_us, amount in sorted(amounts.items())
    )


def _read_amount(amount: str, rate: str) -> Fraction:
    if _THOUSANDS_OR_FRACTION.fullmatch(amount):
        raise ValueError(
            f"the limit {rate[:60]!r} is ambiguous: write {amount.replace('.', '')} for thousands, "
            f"or {amount}0 for a fraction"
        )
    return Fraction(re.sub("[,_]", "", amount))


def _made_whole(amount: Fraction, period_us: int) -> tuple[int, int]:
    """The same pace in whole calls, such as 1 in 2 minutes for 0.5 a minute."""
    whole = math.ceil(amount)
    return whole, math.ceil(period_us * whole / amount) if amount else period_us


def _read_period(period: str, rate: str) -> int:
    if period[0] not in "Pp" and _MINUTE_OR_MONTH.search(period):
        raise ValueError(f"the limit {rate[:60]!r} is ambiguous: for 'M' write 'minute' or 'month'")
    period = period.lower()
    period = f"1{period}" if period[0].isalpha() and period[0] != "p" else period
    if match := _CALENDAR.fullmatch(period):
        period = f"{int(match[1]) * _DAYS[match[2]]}d"
    try:
        seconds = to_seconds(period, "period")
    except ValueError:
        raise _not_a_rate(rate) from None
    if seconds < 0.001:
        raise ValueError(f"the period of the limit {rate!r} must be 1ms or more")
    return round(seconds * 1e6)  # It names the meter, so "1.1s" and "1100ms" must agree.


def _not_a_rate(text: str) -> ValueError:
    return ValueError(
        f"the limit {text[:60]!r} is not a rate: write '10/second', '100/5m' or "
        "'10 per second; 1000 per day'"
    )
