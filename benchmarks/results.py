"""What a row has measured, and a run as it is saved."""

import statistics
from dataclasses import dataclass, field
from statistics import median


class NotAsTitled(Exception):
    def __init__(self, what):
        super().__init__(f"{what}, so the row measures something else")


def require(condition, what_went_wrong):
    if not condition:
        raise NotAsTitled(what_went_wrong)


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
    other_peers: dict[str, list[float]] = field(default_factory=dict)
    round_seconds: float | None = None
    """None if a round takes as long as its work does."""

    @property
    def ratio(self):
        return median(self.ours) / median(self.theirs) if self.theirs else None

    @property
    def meets_target(self):
        if self.target is None or self.ratio is None:
            return None
        return self.ratio <= self.target if self.less_is_better else self.ratio >= self.target

    def as_advantage(self, ratio):
        """The ratio or the target, turned so that more is better."""
        return 1 / ratio if self.less_is_better else ratio


def bounded(unit, figures, limit):
    """For a target that is an amount, and has no peer."""
    return Result(unit, figures, "the limit", [limit], 1, less_is_better=True)


@dataclass(frozen=True)
class Measured:
    label: str
    group: str
    backend: str
    work: str
    results: list[Result]
    took_seconds: float
    obstacle: str = ""
    """Why it has no results, if so."""


@dataclass(frozen=True)
class Run:
    rows: list[Measured]
    conditions: list[str]


def merge(runs):
    """A row of a later run replaces the same row of an earlier one, if it was measured."""
    rows = {row.label: row for run in runs for row in run.rows}
    rows |= {row.label: row for run in runs for row in run.rows if row.results}
    conditions = dict.fromkeys(note for run in runs for note in run.conditions)
    return Run(list(rows.values()), list(conditions))


def spread(figures):
    """Half the distance between the quartiles, as a share of the median."""
    if len(figures) < 2 or not median(figures):
        return 0.0
    low, middle, high = statistics.quantiles(figures, method="inclusive")
    return (high - low) / 2 / middle
