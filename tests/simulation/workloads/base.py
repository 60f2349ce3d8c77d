"""What workloads share. They use the public API alone, and judge only what it tells them."""

import asyncio
import contextlib
import math
from collections import defaultdict

import latchwork as lw


class Workload:
    """A turn is one of the methods that `TURNS` names. It may be cancelled at any await."""

    TURNS = ()

    def __init__(self, run):
        self.run = run
        self.world = run.world
        self.dice = run.world.random
        self.check = run.world.check
        self._weights = defaultdict(lambda: self.dice.choice([1, 1, 4]))  # Each run has its mix.

    async def prepare(self, client):
        """Before any fault."""

    async def take_turn(self, client):
        turn = self.dice.choices(self.TURNS, [self._weights[one] for one in self.TURNS])[0]
        self.world.note(f"{asyncio.current_task().get_name()} begins {turn}")
        self.world.operations[type(self).__name__.lower()] += 1
        await getattr(self, turn)(client)

    async def wind_down(self, client):
        """After the faults: do what those who wait for ever are waiting for."""

    async def audit(self, client):
        """After all turns."""

    def any_wait(self):
        return self.dice.choice([0, 0.05, 1, 4, lw.FOREVER])

    def any_lease(self):
        """One that outlasts the run shows a hold that was left behind, if no client may die."""
        may_be_left = {"kill client", "long pause"} & set(self.run.plan.faults)
        # A call to a cluster may take six hops, and a renewal has a third of a lease to succeed.
        is_slow = self.run.plan.is_harmless and self.run.plan.latency >= 0.01
        return self.dice.choice([1 if is_slow else 0.3, 1, 1, 4, 4 if may_be_left else 30])

    async def work(self):
        await asyncio.sleep(self.world.between(0.001, 0.1 if self.run.is_healed else 1.5))


class Write:
    """A call that changes something. Until it is known to have been refused, it may have."""

    def __init__(self, world):
        self._world = world
        self.started_at = world.now
        self.acknowledged_at = math.inf
        self.is_refused = False

    @property
    def is_acknowledged(self):
        return self.acknowledged_at < math.inf

    @contextlib.contextmanager
    def attempt(self):
        try:
            yield self
        except (lw.Timeout, lw.Unavailable) as error:
            self.is_refused = not isinstance(error, lw.OutcomeUnknown)
            raise
        if not self.is_refused:
            self.acknowledged_at = self._world.now
