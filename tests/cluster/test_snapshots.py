"""Much state, large values, and what they leave in etcd."""

import concurrent.futures
import random

import grpc

from latchwork.protocol.limits import MAX_VALUE_BYTES
from tests.cluster import trials
from tests.support.servers import eventually


def test_a_new_node_catches_up_from_a_snapshot_while_the_leader_serves(no_nodes):
    no_nodes.new_node().start()
    eventually(no_nodes.leader().nodes_named)
    assert trials.catch_up(no_nodes, names=5000, key_bytes=200, io_timeout=30)["takeovers"] == 0


def test_the_largest_values_pass_and_are_trimmed_and_compacted_away(no_nodes, connect):
    leader, etcd = no_nodes.new_node().start(), no_nodes.etcd
    standby = no_nodes.new_node().start()
    first_revision = etcd.kv("Range", key=b"any").header.revision
    client = connect(no_nodes.url, max_value_bytes=MAX_VALUE_BYTES, io_timeout=30)
    values = [random.Random(seed).randbytes(MAX_VALUE_BYTES) for seed in range(3)]
    jobs = client.queue("jobs", bytes)
    with concurrent.futures.ThreadPoolExecutor() as threads:
        list(threads.map(jobs.put, values))

    def is_compacted():
        try:
            etcd.kv("Range", key=b"any", revision=first_revision)
        except grpc.RpcError as error:
            return "compacted" in error.details()
        return False

    eventually(lambda: not etcd.keys(no_nodes.prefix + b"parts/%016d" % 1), "trimming")
    eventually(is_compacted, "compaction")
    leader.kill()
    assert sorted(jobs.get() for _ in values) == sorted(values)
    assert no_nodes.leader() is standby
