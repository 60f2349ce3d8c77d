"""Real cluster nodes, on a simulated etcd."""

import grpc
import msgspec

from latchwork.server import blocks, grace
from latchwork.server.cluster import term
from latchwork.server.cluster.layout import Head, Keys
from latchwork.server.cluster.node import ClusterNode
from latchwork.settings import ServerSettings
from tests.simulation.etcd import MEMBERS, SimulatedEtcd
from tests.simulation.servers import Servers
from tests.simulation.stand_ins import replaced


class Cluster(Servers):
    def __init__(self, world, network, plan, stack):
        super().__init__(world, network, plan)
        dice = world.random
        self.hosts = tuple(f"node-{number}" for number in range(dice.choice([2, 2, 3])))
        self.etcd = SimulatedEtcd(world, network)
        self._settings = ServerSettings(
            etcd=",".join(MEMBERS), takeover_after=dice.choice([0.5, 0.5, 1.5])
        )
        stack.enter_context(replaced(grpc.aio, "insecure_channel", self.etcd.channel))
        stack.enter_context(replaced(grace, "SECONDS", 0))  # It would take up most of a short run.
        if world.chance(0.7):  # So that a short run has snapshots, trims and batches in parts.
            for module, name, sizes in [
                (term, "_LEAST_LOG_BYTES", [2000, 20_000]),
                (term, "_TRIM_DELAY_SECONDS", [0, 0.3]),
                (term, "LONGEST_INLINE_BYTES", [300]),
                (blocks, "PIECE_BYTES", [600, 5000]),
            ]:
                stack.enter_context(replaced(module, name, dice.choice(sizes)))

    def head(self):
        stored = self.etcd.store.values.get(Keys(self._settings.cluster).head)
        return msgspec.json.decode(stored, type=Head) if stored else Head(format=0)

    def leader(self):
        return self.head().address.partition(":")[0] or self.hosts[0]

    def serve(self, process, host):
        node = ClusterNode(self._settings)
        process.start(self._run(node, process, host))
        return node.service

    async def _run(self, node, process, host):
        await node.run(f"{host}:9410")
        process.kill()
        self.restart_soon(host)
