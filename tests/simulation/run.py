"""One run: set up, work under faults, heal, demand progress, and audit what is left."""

import asyncio
import contextlib
import itertools
from collections import Counter
from typing import NamedTuple

import latchwork as lw
from latchwork.client.client import redirect_clients
from latchwork.client.session import Session
from latchwork.protocol.replies import WAIT
from tests.simulation.backend import SimulatedBackend
from tests.simulation.cluster import Cluster
from tests.simulation.faults import Faults
from tests.simulation.guarantees import Guarantee, Violation
from tests.simulation.network import Network
from tests.simulation.plan import Plan
from tests.simulation.servers import SingleServer, draw_drift
from tests.simulation.stand_ins import isolated
from tests.simulation.threads import ProcessClock
from tests.simulation.wait_queues import WaitQueues, is_served_in_order
from tests.simulation.workloads import WORKLOADS
from tests.simulation.world import Process, World

# Below the longest lease, so that a hold that was left behind counts as a failure.
_PROGRESS_SECONDS = 25
_REFUSALS = (lw.Timeout, lw.RateLimited, lw.BrokenBarrier)
_FAILURES = (lw.Unavailable, lw.LockLost)


class Outcome(NamedTuple):
    plan: Plan
    violation: Violation | None
    digest: str
    seconds: float
    operations: Counter
    faults: Counter

    def __str__(self):
        seed = self.plan.seed
        if self.violation is None:
            return f"seed {seed} kept every guarantee ({self.digest})"
        replay = f"Replay it with: make simulate SEEDS='{seed} --trace'"
        return f"seed {seed} broke {self.violation}\n{self.plan}\n{replay}"


def simulate(seed, on_note=None):
    plan, world = Plan.draw(seed), World(seed, on_note)
    network = Network(world, plan.latency)
    with isolated(world, network), contextlib.ExitStack() as stack:
        run = Run(world, network, plan, stack)
        stack.callback(redirect_clients, redirect_clients(run.sessions.get))
        with world:
            world.outside.start(run.direct())
            world.run()
            digest, operations, faults = world.digest.hexdigest(), +world.operations, +world.faults
        for client in run.sessions:
            client.close()
    return Outcome(plan, world.violation, digest, world.now, operations, faults)


class Run:
    def __init__(self, world, network, plan, stack):
        self.world = world
        self.network = network
        self.plan = plan
        if plan.backend == "cluster":
            self.servers = Cluster(world, network, plan, stack)
        else:
            self.servers = SingleServer(world, network, plan)
        self.sessions = {}
        self.clients = {}
        """The processes that faults may strike, each with its actors."""
        self.turns = {}
        """The tasks that may be cancelled, each with when it last sent what was told to wait."""
        self.is_healed = False
        self.faults = Faults(self)
        self._wait_queues = WaitQueues(world)
        self._client_numbers = itertools.count()
        self._workloads = [WORKLOADS[family](self) for family in plan.families]
        self._pace = world.between(0.03, 0.15) * plan.clients * plan.tasks
        self._deadline = None

    async def direct(self):
        world = self.world
        for host in self.servers.hosts:
            self.servers.start(host)
        auditor, client = self._connect("auditor")
        self._expect("the service to start")
        await self._call_on(auditor, self._prepare(client))
        self._deadline.cancel()
        for _ in range(self.plan.clients):
            self._start_client()
        await self.faults.rage()
        self.is_healed = True
        self._expect("every client to finish")
        await self._call_on(auditor, self._wind_down(client))
        while any(not actor.done() for actors in self.clients.values() for actor in actors):
            await asyncio.sleep(0.05)
        self._expect("the audit to finish")
        await self._call_on(auditor, self._audit(client))
        if self.plan.backend == "cluster":
            world.faults["takeover"] = self.servers.head().term - 1
        world.is_over = True

    def replace_client(self, process):
        del self.clients[process]
        self._start_client()

    def on_call(self, command):
        world, sent_at, task = self.world, self.world.now, asyncio.current_task()
        world.note(f"-> {command}")
        self.faults.on_call(task)
        watch_order = self._wait_queues.on_call(command) if is_served_in_order(command) else None

        def on_outcome(reply):
            said = "no answer" if reply is None else f"{reply.status} {reply.number}"
            world.note(f"<- {said} to {type(command).__name__} {getattr(command, 'id', '')}")
            if watch_order:
                watch_order(reply)
            if reply is not None and task in self.turns:
                self.faults.on_reply(task)
                if reply.status == WAIT:
                    self.turns[task] = sent_at

        return on_outcome

    def _expect(self, what):
        if self._deadline:
            self._deadline.cancel()
        self._deadline = self.world.outside.call_later(_PROGRESS_SECONDS, self._give_up, what)

    def _give_up(self, what):
        stuck = [
            f"{turn.get_loop().name} {turn.get_name()}"
            for turn in self.turns
            if not turn.get_loop().is_dead
        ]
        detail = f"waited {_PROGRESS_SECONDS}s for {what}; still at work: {stuck}"
        self.world.fail(Guarantee.PROGRESS, detail)

    async def _call_on(self, process, work):
        done = self.world.outside.create_future()
        process.start(work).add_done_callback(done.set_result)
        await done

    async def _prepare(self, client):
        await self._await_service(client)
        for workload in self._workloads:
            await workload.prepare(client)

    async def _wind_down(self, client):
        for workload in self._workloads:
            while True:
                with contextlib.suppress(*_FAILURES):  # A takeover may be under way yet.
                    await workload.wind_down(client)
                    break
                await asyncio.sleep(0.05)

    async def _audit(self, client):
        await self._await_service(client)
        for workload in self._workloads:
            await workload.audit(client)

    async def _await_service(self, client):
        while True:
            with contextlib.suppress(lw.Unavailable):
                await client.lock("probe").locked.aio()
                return
            await asyncio.sleep(0.05)

    def _connect(self, name, drift=0.0):
        process = Process(self.world, name, drift, skew=self.world.random.uniform(-10, 10))
        client = lw.Client("memory://", io_timeout=self.plan.io_timeout, namespace="sim")
        timeout = client.settings.attempt_timeout
        with self.world.within(process):
            session = self.sessions[client] = Session(
                client.settings,
                lambda inbox: SimulatedBackend(self.network, process, inbox, timeout, self),
                ProcessClock(process),
            )
        session.label = f"{name} "  # The real one has the pid in it.
        return process, client

    def _start_client(self):
        name = f"client-{next(self._client_numbers)}"
        process, client = self._connect(name, draw_drift(self.world, self.plan))
        self.clients[process] = [process.start(self._act(client)) for _ in range(self.plan.tasks)]

    async def _act(self, client):
        """Takes turns until one that began after the faults has met no failure."""
        world = self.world
        while True:
            await asyncio.sleep(world.random.expovariate(1 / self._pace))
            is_last, workload = self.is_healed, world.random.choice(self._workloads)
            turn = asyncio.create_task(workload.take_turn(client))
            self.turns[turn] = world.now
            try:
                await turn
            except (*_REFUSALS, asyncio.CancelledError) as error:
                world.note(f"{turn.get_name()} ends in {type(error).__name__}")
            except _FAILURES as error:
                world.note(f"{turn.get_name()} ends in {error!r}")
                world.check(not self.plan.is_harmless, Guarantee.RENEWAL, repr(error))
                is_last = False
            finally:
                del self.turns[turn]
            if is_last:
                return
