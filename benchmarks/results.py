"""What a row has measured."""

import statistics
from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Result:
    unit: str
    ours: list[float]
    """One figure for each round."""
    peer: str = ""
    theirs: list[float] | None = None
    target: float | None = None
    """For our median over the peer's."""
    less_is_better: bool = False

    @property
    def ratio(self):
        return median(self.ours) / median(self.theirs) if self.theirs else None

    @property
    def meets_target(self):
        if self.target is None or self.ratio is None:
            return None
        return self.ratio <= self.target if self.less_is_better else self.ratio >= self.target


def spread(figures):
    """Half the distance between the quartiles, as a share of the median."""
    if len(figures) < 2 or not median(figures):
        return 0.0
    low, middle, high = statistics.quantiles(figures, method="inclusive")
    return (high - low) / 2 / middle
