import socket
import threading

import pytest

import latchwork as lw
from tests.support.clusters import Cluster
from tests.support.secured import CLIENT, open_wire


@pytest.fixture
def cluster(tmp_path, shared_etcd, ca, tokens_file):
    options = ["--tls-cert", ca.issue(), "--tokens-file", tokens_file]
    with Cluster(tmp_path, *options, etcd=shared_etcd, size=0) as cluster:
        yield cluster


@pytest.fixture
def through(connect, ca):
    def lock(node, token=CLIENT):
        url = f"latchworks://127.0.0.1:{node.port}"
        return connect(url, token=token, tls_ca=ca.path, io_timeout=20).lock("a")

    return lock


def test_tokens_and_tls_hold_across_a_redirect_and_a_takeover(cluster, through, ca):
    leader, standby = cluster.new_node().start(), cluster.new_node().start()
    hold = through(standby).acquire()
    for node in (leader, standby):
        with pytest.raises(lw.Unauthorized, match="not valid"):
            through(node, "wrong").locked()
        with open_wire(node.port, "wrong", ca) as wire:
            assert not wire.greeting.HasField("cluster")
    leader.kill()
    hold.extend("1m")
    hold.release()
    assert not any("s3cret" in node.log.read_text() for node in cluster.nodes)


def test_an_advertised_name_must_be_in_the_certificate(cluster, through):
    cluster.new_node("--advertise", "localhost").start()
    with pytest.raises(lw.ConfigError, match="not valid for 'localhost'"):
        through(cluster.new_node().start()).locked()


def test_no_token_goes_to_a_plain_address_that_a_node_names(cluster, through):
    heard = []
    with socket.create_server(("127.0.0.1", 0)) as plain:

        def answer():
            while not any(heard):  # A standby knocks without a word.
                with plain.accept()[0] as peer:
                    heard.append(peer.recv(1 << 16))
                    if heard[-1]:
                        peer.sendall(b"\0\0\0\2\x2a\0")  # A welcome.

        threading.Thread(target=answer, daemon=True).start()
        cluster.new_node("--advertise", f"127.0.0.1:{plain.getsockname()[1]}").start()
        with pytest.raises(lw.ConfigError, match="does not speak TLS"):
            through(cluster.new_node().start()).locked()
    assert heard[-1].startswith(b"\x16\x03")
    assert b"s3cret" not in b"".join(heard)
