"""Real etcd members, and real nodes on them."""

import concurrent.futures
import json
import re
import secrets
from pathlib import Path

import grpc
from aetcd import rpc

from latchwork.server.cluster import trial
from tests.support.proxy import Proxy
from tests.support.servers import LatchworkServer, ServerGroup, ServerProcess, eventually, free_port
from tests.support.wire import Wire

NO_HTTP_PROXY = ("grpc.enable_http_proxy", 0)
"""Or gRPC would reach loopback through any proxy that the environment names."""


def on_each(method, servers):
    """Side by side."""
    with concurrent.futures.ThreadPoolExecutor(len(servers)) as threads:
        list(threads.map(lambda server: getattr(server, method)(), servers))


class EtcdMember(ServerProcess):
    READY = "ready to serve client requests"

    def __init__(self, directory, number, url, peer_ports, *options):
        super().__init__(directory, *options)
        self.url, self.address = url, url.partition("://")[2]
        self.port = int(url.rpartition(":")[2])
        self._command = trial.etcd_command(self.directory / "data", number, url, peer_ports)

    def command(self):
        return [*self._command, *self.options]

    def environment(self):
        return trial.clean_environment()

    def ask(self, stub, method, request, credentials=None):
        options = [NO_HTTP_PROXY, ("grpc.use_local_subchannel_pool", 1)]
        with (
            grpc.secure_channel(self.address, credentials, options)
            if credentials
            else grpc.insecure_channel(self.address, options)
        ) as channel:
            return getattr(stub(channel), method)(request, timeout=20, wait_for_ready=True)

    def status(self):
        return self.ask(rpc.MaintenanceStub, "Status", rpc.StatusRequest())

    def is_leader(self):
        status = self.status()
        return status.leader == status.header.member_id


class EtcdCluster(ServerGroup):
    def __init__(self, directory, *options, size=3, scheme="http"):
        super().__init__()
        ports = trial.free_ports(2 * size)
        self.members = [
            EtcdMember(
                Path(directory, f"etcd{n}"),
                n,
                f"{scheme}://127.0.0.1:{port}",
                ports[size:],
                *options,
            )
            for n, port in enumerate(ports[:size])
        ]
        self.endpoints = ",".join(member.url for member in self.members)

    def start(self):
        self.callback(on_each, "kill", self.members)
        on_each("start", self.members)

    def leader(self):
        running = [member for member in self.members if member.is_running()]
        return eventually(lambda: next(filter(EtcdMember.is_leader, running), None), "its leader")

    def size(self):
        """Of the largest member's database file, which never shrinks by itself."""
        return max(member.status().dbSize for member in self.members)

    def kv(self, method, **fields):
        request = getattr(rpc, f"{method}Request")(**fields)
        return self.members[0].ask(rpc.KVStub, method, request)

    def keys(self, prefix):
        found = self.kv("Range", key=prefix, range_end=prefix + b"\xff", keys_only=True)
        return [pair.key for pair in found.kvs]


class ClusterNode(LatchworkServer):
    READY = r"(leading|standing by) in term"

    def terms_led(self):
        return [int(term) for term in re.findall(r"leading in term (\d+)", self.log.read_text())]

    def nodes_named(self):
        """Those that it tells clients of, as text, which is empty unless it takes calls."""
        with Wire(self.port) as wire:
            return str(wire.greeting.cluster.nodes) if wire.greeting.HasField("welcome") else ""

    def term(self):
        """The one in which it leads by its own account, or 0."""
        events = re.findall(r"leading in term (\d+)|no longer|standing by", self.log.read_text())
        return int(events[-1] or 0) if events and self.is_running() else 0


class Cluster(ServerGroup):
    """Nodes under a name of their own. Unless given an etcd, it starts one."""

    def __init__(self, directory, *options, etcd=None, size=3):
        super().__init__()
        self.directory, self.etcd, self.nodes = Path(directory), etcd, []
        self.name = secrets.token_hex(4)
        self.prefix = f"/latchwork/{self.name}/".encode()
        self._options, self._size = options, size

    def start(self):
        self.etcd = self.etcd or self.enter_context(EtcdCluster(self.directory))
        if self._size:
            on_each("start", [self.new_node() for _ in range(self._size)])

    def new_node(self, *options, endpoints=None):
        """It is not yet started."""
        where = ["--etcd", endpoints or self.etcd.endpoints, "--cluster", self.name]
        directory = self.directory / f"node{len(self.nodes)}"
        self.nodes.append(node := ClusterNode(directory, *where, *self._options, *options))
        self.callback(node.kill)
        return node

    def start_node_behind_a_proxy(self):
        """Gives both. Clients are sent to the proxy."""
        node = self.new_node()
        node.port = free_port()
        proxy = self.enter_context(Proxy(node.url))
        node.options += ["--advertise", f"127.0.0.1:{proxy.port}"]
        return node.start(), proxy

    @property
    def url(self):
        return "latchwork://" + ",".join(f"127.0.0.1:{node.port}" for node in self.nodes)

    def leader(self):
        def find():
            node = max(self.nodes, key=ClusterNode.term)
            return node.term() and node

        return eventually(find, "a leader")

    def record(self, name):
        found = self.etcd.kv("Range", key=self.prefix + name.encode()).kvs
        return json.loads(found[0].value) if found else {}

    def standby(self):
        leader = self.leader()
        return next(n for n in self.nodes if n is not leader and n.is_running())
