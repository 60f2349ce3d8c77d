"""The real `Service` and `Connection`, on machines that fail."""

import itertools
import math

from latchwork.engine.engine import encode_row
from latchwork.protocol.limits import DEFAULT_BUDGET_BYTES
from latchwork.server.connection import Connection
from latchwork.server.journaled import JournaledService
from latchwork.server.journals import JournalError
from tests.simulation.world import Process

# A lease allows for a client's clock that is 1% slower than the server's.
MOST_DRIFT = 0.0049


def draw_drift(world, plan):
    if "drift" not in plan.faults:
        return 0.0
    world.faults["drifting clock"] += 1
    return world.random.choice([-MOST_DRIFT, MOST_DRIFT])


class _NumberedConnection(Connection):
    """Or the order of a set of connections would depend on their addresses."""

    def __init__(self, service, number):
        self._number = number
        super().__init__(service)

    def __hash__(self):
        return self._number


class Servers:
    """A subclass has `hosts`, and `serve(process, host)` to start one."""

    def __init__(self, world, network, plan):
        self.world = world
        self.network = network
        self.plan = plan
        self.running = {}
        self.services = {}
        self._most_skew = world.random.choice([0.05, 10]) if "skew" in plan.faults else 0
        self._numbers = itertools.count()

    def clock_error(self):
        """By how much the servers' times of day may differ from each other, or have drifted."""
        drift = 2 * MOST_DRIFT * self.world.now if "drift" in self.plan.faults else 0
        return 2 * self._most_skew + drift + 1e-5

    def start(self, host):
        world, skew = self.world, self._most_skew * self.world.random.uniform(-1, 1)
        world.faults["skewed clock"] += bool(skew)
        process = self.running[host] = Process(world, host, draw_drift(world, self.plan), skew)
        with world.within(process):
            service = self.services[host] = self.serve(process, host)
        self.network.listeners[host] = (
            process,
            lambda: _NumberedConnection(service, next(self._numbers)),
        )

    def time_left(self, lease_id):
        """For how long the backend will keep a lease that is not renewed, if that can be told."""
        return math.inf

    def leader(self):
        return self.hosts[0]

    def kill(self, host, fault="server killed"):
        if not self.running[host].is_dead:
            self.world.fault(fault, host)
            self.running[host].kill()
            self.restart_soon(host)

    def restart_soon(self, host):
        downtime = self.world.between(0.01, 3)
        self.network.deliver(self.world.now + downtime, self.start, host)


class SingleServer(Servers):
    hosts = ("server",)

    def __init__(self, world, network, plan):
        super().__init__(world, network, plan)
        self.disk = {}

    def serve(self, process, host):
        return JournaledService(_Journal(self, process, host), DEFAULT_BUDGET_BYTES)

    def time_left(self, lease_id):
        process, service = self.running["server"], self.services["server"]
        if process.is_dead:
            return math.inf
        with self.world.within(process):
            now_us = service.clock.now_us()
        ends = [row.at for (_, _, row_id), row in service.engine.leases() if row_id == lease_id]
        return (min(ends, default=now_us) - now_us) / 1e6 / process.rate


class _Journal:
    def __init__(self, servers, process, host):
        self._servers = servers
        self._process = process
        self._host = host

    def load(self):
        return sorted(self._servers.disk.items())  # As in SQLite, the order of arrival is gone.

    def commit(self, changes):
        servers, world = self._servers, self._servers.world
        if self._process.is_dead:
            return
        has_failed = world.chance(servers.network.rates.get("commit"))
        is_stored = not has_failed or world.chance(0.5)
        for row_id, row in changes.items() if is_stored else ():
            if row is None:
                servers.disk.pop(row_id, None)
            else:
                servers.disk[row_id] = encode_row(row)
        if has_failed and world.chance(0.3):
            servers.kill(self._host, f"server killed {'after' if is_stored else 'in'} a commit")
        elif has_failed:
            world.fault("commit failed but was stored" if is_stored else "commit failed")
            raise JournalError("the simulated disk failed")

    def maintain(self):
        pass

    def close(self):
        pass
