"""etcd's own faults, its locks and keys, and its other users."""

import concurrent.futures
import contextlib
import subprocess
import sys

import grpc
import pytest
import trustme
from aetcd import rpc

import latchwork as lw
from tests.cluster.load import Load
from tests.support.clusters import NO_HTTP_PROXY, Cluster, EtcdCluster, on_each
from tests.support.servers import eventually


def refusal(node):
    with pytest.raises(AssertionError, match="did not start"):
        node.start()
    assert "Traceback" not in node.log.read_text()
    return node.log.read_text().splitlines()[-1]


def test_etcds_leader_dies_and_then_everything_at_once(tmp_path):
    with Cluster(tmp_path) as cluster, Load(cluster.url, io_timeout=30) as load:
        cluster.etcd.leader().kill()
        load.progress()
        everything = [*cluster.etcd.members, *cluster.nodes]
        on_each("kill", everything)
        on_each("start", everything)
        load.progress()


def test_without_a_quorum_nothing_is_answered_until_it_is_back(tmp_path, connect):
    with Cluster(tmp_path, size=1) as cluster:
        lock = connect(cluster.url, io_timeout=30).lock("a", lease=600)
        hold = lock.acquire()
        on_each("kill", cluster.etcd.members[1:])
        impatient = connect(cluster.url, io_timeout=1)
        with pytest.raises(lw.Unavailable):
            impatient.lock("a").locked()

        def names_the_cause():
            with pytest.raises(lw.Unavailable) as raised:
                impatient.lock("b").try_acquire()
            return "no quorum" in str(raised.value)

        eventually(names_the_cause)
        cluster.etcd.members[1].start()
        assert not connect(cluster.url, io_timeout=30).lock("a").try_acquire()
        hold.release()


def test_tls_credentials_and_others_keys(tmp_path, connect):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    identity = authority.issue_cert("127.0.0.1")
    identity.cert_chain_pems[0].write_to_path(cert := tmp_path / "cert.pem")
    identity.private_key_pem.write_to_path(key := tmp_path / "key.pem")
    tls = grpc.ssl_channel_credentials(ca.read_bytes(), key.read_bytes(), cert.read_bytes())
    options = [f"--cert-file={cert}", f"--key-file={key}", f"--trusted-ca-file={ca}"]
    options += ["--client-cert-auth", "--bcrypt-cost=4"]

    def new_node(password, *options):
        text = "[server]\netcd_ca='ca.pem'\netcd_cert='cert.pem'\netcd_key='key.pem'\n"
        text += f"etcd_user='nodes'\netcd_password='{password}'" if password else ""
        (config := tmp_path / "server.toml").write_text(text)
        return cluster.new_node("--config", config, *options)

    with (
        EtcdCluster(tmp_path, *options, size=1, scheme="https") as etcd,
        Cluster(tmp_path, etcd=etcd, size=0) as cluster,
    ):
        [member] = etcd.members
        member.ask(rpc.KVStub, "Put", rpc.PutRequest(key=b"/registry/pods"), tls)
        assert "give --etcd-compact" in refusal(new_node(None))

        ours = {"permType": "READWRITE", "key": b"/latchwork/", "range_end": b"/latchwork0"}
        for method, fields in [
            *(("UserAdd", {"name": name, "password": "hunter2"}) for name in ("root", "nodes")),
            *(("RoleAdd", {"name": name}) for name in ("root", "nodes")),
            *(("UserGrantRole", {"user": name, "role": name}) for name in ("root", "nodes")),
            ("RoleGrantPermission", {"name": "nodes", "perm": ours}),
        ]:
            member.ask(rpc.AuthStub, method, getattr(rpc, f"Auth{method}Request")(**fields), tls)
        member.ask(rpc.AuthStub, "AuthEnable", rpc.AuthEnableRequest(), tls)
        assert "check etcd_user" in refusal(new_node("hunter3"))
        assert "--no-etcd-compact" in refusal(new_node("hunter2"))

        node = new_node("hunter2", "--no-etcd-compact").start()
        with connect(node.url, io_timeout=30).lock("a"):
            member.kill()  # It forgets our token.
            member.start()
        assert not any("hunter" in node.log.read_text() for node in cluster.nodes)


class _DenyingCompaction(grpc.GenericRpcHandler):
    def __init__(self, channel):
        self._channel = channel

    def service(self, call):
        def relay(request, context):
            if call.method.endswith("/Compact"):
                context.abort(grpc.StatusCode.PERMISSION_DENIED, "etcdserver: permission denied")
            return self._channel.unary_unary(call.method)(request, timeout=20)

        return grpc.unary_unary_rpc_method_handler(relay)


@contextlib.contextmanager
def denying_compaction(member):
    """Gives an address that answers as etcd does from 3.5.28 on, to a user who is not root."""
    with (
        grpc.insecure_channel(member.address, [NO_HTTP_PROXY]) as channel,
        concurrent.futures.ThreadPoolExecutor(4) as threads,
    ):
        server = grpc.server(threads, [_DenyingCompaction(channel)])
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        try:
            yield f"127.0.0.1:{port}"
        finally:
            server.stop(0).wait()


def test_a_node_that_may_not_compact_refuses_to_start(no_nodes, connect):
    with denying_compaction(no_nodes.etcd.members[0]) as address:
        for options in ([], ["--etcd-compact"]):
            words = refusal(no_nodes.new_node(*options, endpoints=address))
            assert "--auto-compaction-retention=1m and the nodes with --no-etcd-compact" in words
        node = no_nodes.new_node("--no-etcd-compact", endpoints=address).start()
        assert connect(node.url, io_timeout=30).atomic_int("n").add(1) == 1


def test_a_leader_says_so_when_nobody_compacts(no_nodes):
    node = no_nodes.new_node("--no-etcd-compact")
    node.prelude = "import latchwork.server.cluster.upkeep as u; u._LONGEST_HISTORY_SECONDS = 0"
    node.start()
    eventually(lambda: "has not been compacted" in node.log.read_text())


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        (b"head", b'{"format": 2}', "upgrade Latchwork"),
        (b"head", b'{"format": 1, "position": 5}', "is damaged"),
        (b"log/0000000000000001", b"", "head has been deleted"),
    ],
)
def test_a_node_does_not_start_on_what_it_cannot_trust(no_nodes, key, value, words):
    no_nodes.etcd.kv("Put", key=no_nodes.prefix + key, value=value)
    assert words in refusal(no_nodes.new_node())
    assert no_nodes.etcd.keys(no_nodes.prefix) == [no_nodes.prefix + key]


def test_a_standby_notices_that_etcd_was_put_back(no_nodes, connect):
    leader, standby = no_nodes.new_node().start(), no_nodes.new_node().start()
    connect(leader.url).atomic_int("n").set(1)
    leader.stop()
    eventually(standby.nodes_named)
    with standby.frozen():
        no_nodes.etcd.kv("DeleteRange", key=no_nodes.prefix, range_end=no_nodes.prefix + b"\xff")
        client = connect(leader.start().url)
        for number in range(5):  # Past the position that the standby has reached.
            client.atomic_int("m").set(number)
        leader.stop()
    client = connect(standby.url, io_timeout=30)
    assert (client.atomic_int("n").get(), client.atomic_int("m").get()) == (0, 4)


def test_a_missing_extra_gives_the_install_command():
    program = "import sys; sys.modules['grpc'] = None; import latchwork.cli.main as m; m.main()"
    command = [sys.executable, "-c", program, "serve", "--etcd", "127.0.0.1:0", "--listen", "0"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert "pip install 'latchwork[etcd]'" in result.stderr


def test_a_cluster_that_starts_with_nothing_lets_former_holders_hear_first(no_nodes, connect):
    node = no_nodes.new_node().start()
    hold = connect(node.url, io_timeout=30).lock("a", lease="1h").acquire()
    node.kill()
    no_nodes.etcd.kv("DeleteRange", key=no_nodes.prefix, range_end=no_nodes.prefix + b"\xff")
    node.has_grace = True
    assert connect(node.start().url, io_timeout=30).lock("a").try_acquire()
    assert hold.lost
