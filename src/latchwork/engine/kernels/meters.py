"""How much of one limit is in use. Its twin is `meters.lua`.

A window logs each charge with its time. To bound the log, a charge joins the newest entry when
both fall in the same 128th of the period and are small, or the log is long. The entry takes the
later time, so merging can only free capacity late, never early.

A bucket's level is tokens in use times the period, so that draining is a plain product. It is a
float because Lua's numbers are.
"""

import math
from typing import Final

from latchwork.engine.world import Row
from latchwork.protocol.commands import Limit

SLICES: Final = 128


class Meter(Row):
    """Rows are never changed in place: a charge that is refused leaves no trace."""

    label: str
    period_us: int
    amount: int
    is_bucket: bool
    since: int
    """Charges made before this are forgotten: the meter was new, or its bucket full again."""
    at: int
    """The time of `level`."""
    level: float
    log: list[int]
    """A window's entries, oldest first: time, cost, time, cost and so on."""

    def payload_bytes(self) -> int:
        return 40 * len(self.log)


def meter_id(limit: Limit) -> str:
    """The amount is left out, so that a changed limit keeps its usage."""
    return f"{'b' if limit.burst else 'w'}{limit.period_us}:{limit.label}"


def new_meter(limit: Limit, donor: Meter | None, now: int) -> Meter:
    """`donor` measured the same thing over another period, or by the other algorithm.

    Its usage counts from when it was stored. A refusal stores nothing, so usage that counted from
    now would never be freed.
    """
    meter = Meter(limit.label, limit.period_us, limit.amount, limit.burst > 0, now, now, 0.0, [])
    if donor is not None:
        meter.since, meter.at = donor.since, donor.at
        if meter.is_bucket or donor.is_bucket:
            add(meter, min(used(donor), limit.burst or limit.amount), donor.at)
        else:
            meter.level, meter.log = donor.level, donor.log
        meter = advanced(meter, now)
    return meter


def advanced(meter: Meter, now: int) -> Meter:
    """A copy without the usage that time has freed."""
    level, log, start = meter.level, meter.log, 0
    if meter.is_bucket:
        level = max(0.0, level - max(0, now - meter.at) * float(meter.amount))
    else:
        while start < len(log) and log[start] + meter.period_us <= now:
            level -= log[start + 1]
            start += 2
    return Meter(
        meter.label,
        meter.period_us,
        meter.amount,
        meter.is_bucket,
        now if meter.is_bucket and not level else meter.since,
        max(now, meter.at),
        level,
        log[start:],
    )


def used(meter: Meter) -> int:
    return math.ceil(meter.level / meter.period_us if meter.is_bucket else meter.level)


def until_fits(meter: Meter, limit: Limit, now: int) -> int:
    """Microseconds until the limit's cost fits, or 0 if it does now."""
    if meter.is_bucket:
        excess = meter.level + (limit.cost - limit.burst) * float(meter.period_us)
        return max(0, math.ceil(excess / meter.amount))
    excess, index = meter.level + limit.cost - limit.amount, 0
    while excess > 0 and index < len(meter.log):
        excess -= meter.log[index + 1]
        index += 2
    return meter.log[index - 2] + meter.period_us - now if index else 0


def until_idle(meter: Meter, now: int) -> int:
    if meter.is_bucket:
        return math.ceil(meter.level / meter.amount)
    return meter.log[-2] + meter.period_us - now if meter.log else 0


def add(meter: Meter, cost: int, now: int) -> None:
    if meter.is_bucket:
        meter.level += cost * float(meter.period_us)
    elif cost:
        meter.level += cost
        log, width = meter.log, max(1, meter.period_us // SLICES)
        if log and log[-2] // width >= now // width:
            merged = log[-1] + cost
            if merged * SLICES <= meter.amount or len(log) >= 2 * SLICES or log[-2] >= now:
                log[-2:] = max(now, log[-2]), merged
                return
        log += now, cost


def give_back(meter: Meter, cost: int, charged_us: int, now: int) -> None:
    """Take back part of a charge, unless time or a reset has freed it already."""
    if charged_us < meter.since:
        return
    if meter.is_bucket:
        meter.level = max(0.0, meter.level - cost * float(meter.period_us))
    elif charged_us + meter.period_us > now:
        log = meter.log
        # The charge is in the first entry that is not older than it.
        index = next((i for i in range(0, len(log), 2) if log[i] >= charged_us), None)
        if index is not None:
            cost = min(cost, log[index + 1])
            meter.level -= cost
            log[index + 1] -= cost
            if not log[index + 1]:
                del log[index : index + 2]
