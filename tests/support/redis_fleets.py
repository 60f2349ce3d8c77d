"""Redis with replicas, with sentinels, and as a cluster. All of it runs on loopback."""

import contextlib
import itertools
import re
from pathlib import Path

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from tests.support.servers import RedisServer, ServerGroup, eventually, find_program, free_port


def ask(server, *words, **login):
    """One command, with the answer as the server gives it."""
    connection = redis.Connection(
        "127.0.0.1",
        server.port,
        protocol=2,
        decode_responses=True,
        retry=Retry(NoBackoff(), 0),
        socket_timeout=10,
        **login,
    )
    try:
        connection.send_command(*words)
        return connection.read_response()
    finally:
        connection.disconnect()


def info(server, section="replication"):
    lines = ask(server, "INFO", section).splitlines()
    return dict(line.split(":", 1) for line in lines if ":" in line)


def wait_for_replicas(primary, count):
    """Until that many confirm a write."""
    with redis.Redis(port=primary.port, host="127.0.0.1", single_connection_client=True) as admin:
        eventually(lambda: admin.wait(count, 100) >= count, "the replicas' first copy")
        admin.execute_command("FUNCTION", "FLUSH")  # A write that needs no key, and leaves none.
        eventually(lambda: admin.wait(count, 100) >= count, "the replicas' confirmation")


def _epoch(node):
    return int(re.search(r"cluster_current_epoch:(\d+)", ask(node, "CLUSTER", "INFO"))[1])


class Fleet(ServerGroup):
    def __init__(self, directory, *options):
        super().__init__()
        self.directory = Path(directory)
        self.options = options
        self.servers = []

    def add(self, *options, kind=RedisServer):
        directory = self.directory / str(len(self.servers))
        quick = ("--repl-diskless-sync-delay", 0)
        self.servers.append(self.enter_context(kind(directory, *quick, *self.options, *options)))
        return self.servers[-1]


class ReplicatedRedis(Fleet):
    """A primary and its replicas, and nothing that would replace it."""

    def __init__(self, directory, *options, replicas=1):
        super().__init__(directory, *options)
        self._replica_count = replicas

    def start(self):
        self.primary = self.add()
        self.replicas = []
        self.add_replicas(self._replica_count)
        self.url = self.primary.url

    def add_replicas(self, count):
        for _ in range(count):
            self.replicas.append(self.add("--replicaof", "127.0.0.1", self.primary.port))
        wait_for_replicas(self.primary, len(self.replicas))


class SentinelServer(RedisServer):
    READY = "Sentinel ID is"
    SKIPS_FIRST_GRACE = False

    def __init__(self, directory, lines):
        super().__init__(directory)
        self.config = self.directory / "sentinel.conf"
        self.config.write_text("\n".join(lines) + "\n")

    def command(self):
        place = ["--bind", "127.0.0.1", "--port", str(self.port), "--dir", str(self.directory)]
        return [find_program("redis-server"), str(self.config), "--sentinel", *place]


class RedisSentinel(ReplicatedRedis):
    """A primary, its replicas and three sentinels."""

    SERVICE = "main"

    def __init__(self, directory, *options, replicas=2, down_after_ms=30_000):
        super().__init__(directory, *options, replicas=replicas)
        self._down_after_ms = down_after_ms

    def start(self):
        super().start()
        self.sentinels = []
        for number in range(3):
            lines = [
                f"sentinel myid {number:040}",
                f"sentinel monitor {self.SERVICE} 127.0.0.1 {self.primary.port} 2",
                f"sentinel down-after-milliseconds {self.SERVICE} {self._down_after_ms}",
                f"sentinel failover-timeout {self.SERVICE} 3000",
                # The last knows the others from the start, which saves seconds of gossip.
                *(
                    f"sentinel known-sentinel {self.SERVICE} 127.0.0.1 {other.port} {index:040}"
                    for index, other in enumerate(self.sentinels)
                ),
            ]
            sentinel = SentinelServer(self.directory / f"sentinel{number}", lines)
            self.sentinels.append(self.enter_context(sentinel))
        self.addresses = [("127.0.0.1", sentinel.port) for sentinel in self.sentinels]
        hosts = ",".join(f"{host}:{port}" for host, port in self.addresses)
        self.url = f"redis+sentinel://{hosts}/{self.SERVICE}"

    def view(self, sentinel):
        words = ask(sentinel, "SENTINEL", "MASTER", self.SERVICE)
        return dict(zip(words[::2], words[1::2], strict=True))

    def wait_until_ready_to_fail_over(self):
        def is_ready(sentinel):
            view = self.view(sentinel)
            listed = ask(sentinel, "SENTINEL", "REPLICAS", self.SERVICE)
            fit = [one for one in listed if "ok" in one and one[one.index("flags") + 1] == "slave"]
            state = view["flags"], int(view["port"]), view["num-other-sentinels"], len(fit)
            return state == ("master", self.primary.port, "2", len(self.replicas))

        eventually(lambda: all(map(is_ready, self.sentinels)), "the sentinels' readiness", 60)

    def order_failover(self):
        """The last sentinel leads it."""

        def is_accepted():
            with contextlib.suppress(redis.ResponseError):  # It has yet to look at the replicas.
                return ask(self.sentinels[-1], "SENTINEL", "FAILOVER", self.SERVICE)

        eventually(is_accepted, "a replica to promote")

    def wait_for_a_new_primary(self):
        """Gives the former one."""
        former = self.primary

        def successor():
            ports = {int(self.view(one)["port"]) for one in self.sentinels if one.is_running()}
            return len(ports) == 1 and next((s for s in self.replicas if s.port in ports), None)

        self.primary = eventually(successor, "a failover", 60)
        self.replicas = [server for server in self.servers if server is not self.primary]
        return former

    def rejoin(self, former):
        """Make the former primary a replica at once, which the sentinels take many seconds for."""
        follow = ["--replicaof", "127.0.0.1", str(self.primary.port)]
        if former.is_running():
            ask(former, "REPLICAOF", *follow[1:])
        else:
            former.options = [*former.options[: 2 + len(self.options)], *follow]
            former.start()
        wait_for_replicas(self.primary, len(self.replicas))


class RedisClusterNode(RedisServer):
    bus_port = None

    def command(self):
        if self.process is None or "in use" in self.log.read_text():
            self.bus_port = free_port()
        options = ["--cluster-enabled", "yes", "--cluster-port", str(self.bus_port)]
        return [*super().command(), *options]


class RedisCluster(Fleet):
    """Three primaries, each with `replicas` of its own."""

    def __init__(self, directory, *options, replicas=0):
        super().__init__(directory, *options)
        self._replica_count = replicas

    def start(self):
        nodes = [self.add(kind=RedisClusterNode) for _ in range(3 * (1 + self._replica_count))]
        self.primaries, self.replicas = nodes[:3], nodes[3:]
        for number, node in enumerate(nodes):
            node.id = ask(node, "CLUSTER", "MYID")
            ask(node, "CLUSTER", "SET-CONFIG-EPOCH", number + 1)
        for number, node in enumerate(self.primaries):
            ends = 16384 * number // 3, 16384 * (number + 1) // 3 - 1
            ask(node, "CLUSTER", "ADDSLOTSRANGE", *ends)
        self._introduce(nodes)
        for replica, primary in zip(self.replicas, itertools.cycle(self.primaries)):
            eventually(lambda r=replica, p=primary: p.id in ask(r, "CLUSTER", "NODES"))
            ask(replica, "CLUSTER", "REPLICATE", primary.id)
        self._introduce(self.replicas)  # Gossip would take seconds to tell of their new role.
        for primary in self.primaries:
            wait_for_replicas(primary, self._replica_count)
        self.wait_until_whole()
        self.url = "redis+cluster://" + ",".join(f"127.0.0.1:{n.port}" for n in self.primaries)

    def _introduce(self, nodes):
        for node, other in itertools.product(nodes, self.servers):
            if other is not node:
                ask(node, "CLUSTER", "MEET", "127.0.0.1", other.port, other.bus_port)

    def wait_until_whole(self):
        def is_whole(node):
            roles = ask(node, "CLUSTER", "NODES").count("slave")
            return "state:ok" in ask(node, "CLUSTER", "INFO") and roles == len(self.replicas)

        eventually(lambda: all(map(is_whole, self.servers)), "the cluster's forming", 60)

    def _ask_any(self, *words):
        return ask(next(server for server in self.servers if server.is_running()), *words)

    def slot(self, key):
        return self._ask_any("CLUSTER", "KEYSLOT", key)

    def owner(self, slot):
        ranges = self._ask_any("CLUSTER", "SLOTS")
        [port] = [primary[1] for first, last, primary, *_ in ranges if first <= slot <= last]
        return next(node for node in self.servers if node.port == port)

    @contextlib.contextmanager
    def moving(self, slot):
        """In the block the slot is on its way to the next primary, and gives a way to move keys."""
        source = self.owner(slot)
        target = self.primaries[(self.primaries.index(source) + 1) % 3]

        def move_keys():
            while keys := ask(source, "CLUSTER", "GETKEYSINSLOT", slot, 100):
                ask(source, "MIGRATE", "127.0.0.1", target.port, "", 0, 10_000, "KEYS", *keys)

        ask(target, "CLUSTER", "SETSLOT", slot, "IMPORTING", source.id)
        ask(source, "CLUSTER", "SETSLOT", slot, "MIGRATING", target.id)
        yield move_keys
        move_keys()
        # The target claims the slot with an epoch above those that it has heard of. If the source
        # has a higher one, the target gives the slot back and deletes its keys, and nobody has it.
        eventually(lambda: _epoch(target) >= max(map(_epoch, self.primaries)), "the latest epoch")
        for node in dict.fromkeys([target, source, *self.primaries]):
            ask(node, "CLUSTER", "SETSLOT", slot, "NODE", target.id)
