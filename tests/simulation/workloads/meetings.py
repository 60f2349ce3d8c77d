"""Barriers and phasers."""

import asyncio

import latchwork as lw
from tests.simulation.guarantees import Guarantee
from tests.simulation.workloads.base import Workload
from tests.simulation.workloads.tenures import Tenure


class _Round:
    def __init__(self, name):
        self.name = name
        self.arrivals = self.actions = 0
        self.passed = []
        self.broken = []


class Barriers(Workload):
    """A name gets its next parties only once its last round has passed, so rounds are known."""

    TURNS = ("meet",)

    def __init__(self, run):
        super().__init__(run)
        self._parties = self.dice.randint(2, min(3, run.plan.clients * run.plan.tasks))
        self._has_action = self.world.chance(0.5)
        self._lease = self.any_lease()
        self._rounds = [_Round("b0")]

    async def meet(self, client, timeout=None):
        this = self._rounds[-1]
        if this.arrivals == self._parties or (this.broken and self.world.chance(0.5)):
            this = _Round(this.name if this.passed else f"b{len(self._rounds)}")
            self._rounds.append(this)
        this.arrivals += 1

        async def act():
            await self.work()
            this.actions += 1

        action = act if self._has_action else None
        barrier = client.barrier(this.name, self._parties, action, lease=self._lease)
        try:
            this.passed.append(await barrier.wait.aio(timeout or self.dice.choice([0.05, 1, 4])))
        except lw.BrokenBarrier as error:
            this.broken.append(str(error))
            raise
        finally:
            self._check_round(this)

    async def audit(self, client):
        self._rounds.append(_Round("last"))
        await asyncio.gather(*(self.meet(client, lw.FOREVER) for _ in range(self._parties)))

    def _check_round(self, this):
        if this.passed:
            detail = f"in a round of {self._parties} on {this.name}, {vars(this)}"
            is_whole = this.arrivals == self._parties and this.actions == self._has_action
            self.check(is_whole, Guarantee.NOT_EARLY, detail)
            is_as_one = not this.broken and len(set(this.passed)) == len(this.passed)
            self.check(is_as_one, Guarantee.AS_ONE, detail)


class Phasers(Workload):
    TURNS = ("take_part", "take_part", "look")

    def __init__(self, run):
        super().__init__(run)
        self._lease = self.any_lease()
        self._next_phases = {}
        """For each party, the first phase at which it has not tried to arrive."""
        self._phase = 0

    async def take_part(self, client):
        floor = self._phase
        async with await client.phaser("p").register.aio(lease=self._lease) as party:
            tenure, phase = Tenure(self.world, party), party.phase
            self._next_phases[tenure] = phase
            try:
                self._see(phase, floor)
                for _ in range(self.dice.randint(1, 3)):
                    await self.work()
                    self._next_phases[tenure] = phase = phase + 1
                    reached = await party.arrive_and_wait.aio(self.any_wait() or 1)
                    detail = f"a party went from phase {phase - 1} to {reached}"
                    self.check(reached == phase, Guarantee.AS_ONE, detail)
                    self._see(reached, 0)
            finally:
                del self._next_phases[tenure]

    async def look(self, client):
        floor = self._phase
        self._see((await client.phaser("p").state.aio()).phase, floor)

    async def audit(self, client):
        async with await client.phaser("p").register.aio() as party:
            await party.arrive_and_wait.aio(lw.FOREVER)

    def _see(self, phase, floor):
        if self.run.faults.has_paused_past_dedup_records:
            return  # A phaser that has stood empty for a minute starts again from 0.
        self.check(phase >= floor, Guarantee.READS, f"the phase went from {floor} to {phase}")
        self._phase = max(self._phase, phase)
        for tenure, next_phase in self._next_phases.items():
            if next_phase < phase and tenure.is_believed():
                detail = f"phase {phase} began before {tenure} had arrived at {next_phase}"
                self.world.fail(Guarantee.AS_ONE, detail)
