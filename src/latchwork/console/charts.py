"""Lays out charts, which the templates draw as SVG."""

import itertools
import math
from collections.abc import Sequence
from typing import Final, NamedTuple

from latchwork.console.surveyor import Sample

WIDTH: Final = 600
HEIGHT: Final = 100

_LEAST_SECONDS: Final = 20


class Chart(NamedTuple):
    latest: float | None
    peak: float
    top: int
    """The value at the upper edge."""
    seconds: float
    line: str
    area: str


def chart(history: Sequence[Sample], figure: str) -> Chart:
    """The line breaks where the figure is unknown."""
    points: list[tuple[float, float | None]] = [(s.at, getattr(s, figure)) for s in history]
    if not points:
        return Chart(None, 0, 2, _LEAST_SECONDS, "", "")
    end, peak = points[-1][0], max(value or 0 for _, value in points)
    span = max(_LEAST_SECONDS, end - points[0][0])
    top, line, area = _round_above(peak), "", ""
    for is_known, stretch in itertools.groupby(points, lambda point: point[1] is not None):
        if is_known:
            places = [
                (WIDTH * (1 - (end - at) / span), HEIGHT * (1 - (value or 0) / top))
                for at, value in stretch
            ]
            path = "M" + "L".join(f"{x:.1f},{y:.1f}" for x, y in places) + "h0"
            line += path
            area += f"{path}V{HEIGHT}H{places[0][0]:.1f}Z"
    return Chart(points[-1][1], peak, top, span, line, area)


def _round_above(peak: float) -> int:
    unit: int = 10 ** math.floor(math.log10(max(peak, 1)))
    return next(step * unit for step in (2, 4, 6, 8, 10, 20) if step * unit > peak)
