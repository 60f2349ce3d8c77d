"""Who believes that they hold what. Beliefs are what users act on, so they must never conflict."""

import contextlib
from collections import defaultdict

from tests.simulation.guarantees import Guarantee

_WAKING_SECONDS = 0.002


class Tenure:
    def __init__(self, world, grant, weight=1):
        self._world = world
        self.process = world.current
        self.grant = grant
        self.weight = weight
        self.since = world.now
        self.is_told = False

    def hear_of_loss(self, hold):
        self.is_told = True

    def is_believed(self):
        """What it would find if it looked now, though it may be paused or dead."""
        with self._world.within(self.process):
            return not self.grant.lost

    def is_awake(self):
        process = self.process
        has_woken = self._world.now > process.resumed_at + _WAKING_SECONDS
        return has_woken and not (process.is_paused or process.is_dead)

    def __repr__(self):
        return f"{self.process.name} (weight {self.weight}, since {self.since:.6f}s)"


class Tenures:
    def __init__(self, world, permits):
        self._world = world
        self._permits = permits
        self.open = defaultdict(list)

    @contextlib.contextmanager
    def inside(self, names, grant, weight=1):
        """The body of an `async with` is told of a loss by being cancelled, and so leaves this."""
        tenure = Tenure(self._world, grant, weight)
        for name in names:
            if not grant.lost:
                self._check_room(name, tenure)
            self.open[name].append(tenure)
        try:
            yield tenure
        finally:
            for name in names:
                self.open[name].remove(tenure)

    def _check_room(self, name, new):
        room, others = self._permits - new.weight, self.open[name]
        if _weight(others) <= room:
            return
        untold = [other for other in others if other.is_awake() and not other.is_told]
        believers = [other for other in others if other.is_believed()]
        detail = f"{name!r}, of {self._permits} permits, was granted to {new} beside"
        self._world.check(_weight(believers) <= room, Guarantee.EXCLUSION, f"{detail} {believers}")
        self._world.check(_weight(untold) <= room, Guarantee.WARNING, f"{detail} {untold}")


def _weight(tenures):
    return sum(tenure.weight for tenure in tenures)
