"""Rate limits."""

import asyncio

import latchwork as lw
from tests.simulation.guarantees import Guarantee
from tests.simulation.workloads.base import Workload


class RateLimits(Workload):
    TURNS = ("charge",)

    def __init__(self, run):
        super().__init__(run)
        self._algorithm = self.dice.choice(["window", "window", "bucket"])
        self._limits = self.dice.choice([[(4, 0.5)], [(6, 1)], [(3, 0.25), (12, 2)]])
        self._admitted = []
        """The earliest and the latest time at which each was charged, and its cost."""

    async def charge(self, client, wait=None):
        text = ";".join(f"{amount}/{seconds}s" for amount, seconds in self._limits)
        limit = client.rate_limit("r", text, algorithm=self._algorithm)
        cost, started_at = self.dice.choice([1, 1, 2, 3]), self.world.now
        decision = await limit.acquire.aio(wait or self.any_wait(), cost=cost)
        earliest = self.run.turns.get(asyncio.current_task(), started_at)
        actual = self.dice.choice([cost, cost, cost, 1, cost + 1])
        self._admitted.append((earliest, self.world.now, min(cost, actual)))
        self._check_bounds()
        if actual != cost:
            await self.work()
            await decision.settle.aio(actual)

    async def audit(self, client):
        await self.charge(client, lw.FOREVER)

    def _check_bounds(self):
        """For each interval that ends now, by the charges that surely lie within it."""
        total, now, error = 0, self.world.now, self.run.servers.clock_error()
        for earliest, _, cost in sorted(self._admitted, reverse=True):
            total, length = total + cost, now - earliest + error
            for amount, period in self._limits:
                is_bucket = self._algorithm == "bucket"
                excess = total - amount * (1 + (length / period if is_bucket else length // period))
                if excess > 0:
                    detail = f"a {self._algorithm} of {amount} in {period}s admitted {total}"
                    self.world.fail(Guarantee.RATE, f"{detail} in {now - earliest:.6f}s")
