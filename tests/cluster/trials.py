"""The long runs: `make trials`, or `make trials TRIALS="kills soak"`.

Each fails if a guarantee breaks, and gives its figures. The tests run short versions.
"""

import itertools
import json
import random
import statistics
import sys
import tempfile
import time

import latchwork as lw
from latchwork.protocol.commands import InspectGrant
from latchwork.protocol.limits import MAX_VALUE_BYTES
from tests.cluster.load import Load
from tests.support.clusters import Cluster
from tests.support.servers import eventually
from tests.support.wire import Wire


def kills(cluster, count=20, tasks=64, **settings):
    chance, seconds = random.Random(1), []
    with Load(cluster.url, tasks, **settings) as load, lw.Client(cluster.url, **settings) as client:
        for _ in range(count):
            client.lock("next").acquire().release()
            time.sleep(chance.uniform(0, count / 10))
            leader, started_at = cluster.leader(), time.monotonic()
            leader.kill()
            with client.lock("next"):
                seconds.append(time.monotonic() - started_at)
            leader.start()
            load.progress()
    return {
        "kills": count,
        "done": dict(load.done),
        "median seconds to the next grant": round(statistics.median(seconds), 3),
        "longest": round(max(seconds), 3),
    }


def restarts(cluster, rounds=5):
    with Load(cluster.url, 64) as load:
        for node in cluster.nodes * rounds:
            node.stop()
            node.start()
            load.progress()
    return {"leaders": cluster.leader().term(), "longest step": round(load.longest_call, 2)}


def freezes(cluster, count=5):
    with Load(cluster.url, 64) as load:
        for _ in range(count):
            with (leader := cluster.leader()).frozen():
                eventually(lambda: cluster.leader() is not leader)
                load.progress()
            load.progress()
    return {"freezes": count, "longest step": round(load.longest_call, 2)}


def soak(cluster, seconds=600, **settings):
    term, sizes, snapshots = cluster.leader().term(), [], set()
    with Load(cluster.url, 64, **settings) as load:
        ends_at = time.monotonic() + seconds
        while time.monotonic() < ends_at and not load.faults:
            time.sleep(1)
            sizes.append(cluster.etcd.size())
            snapshots.add(cluster.record("manifest").get("position"))
    figures = {
        "done": dict(load.done),
        "longest step in seconds": round(load.longest_call, 2),
        "snapshots": len(snapshots - {None}),
        "takeovers": cluster.leader().term() - term,
        "etcd's MB at each tenth": [
            round(sizes[(len(sizes) - 1) * n // 10] / 1e6) for n in range(1, 11)
        ],
    }
    assert figures["takeovers"] == 0, figures
    assert sizes[-1] <= 1.5 * sizes[len(sizes) // 2], figures
    return figures


def bulk(cluster, seconds=40):
    """Keeps the default budget three quarters full of the largest values, and churns them."""
    term, value = cluster.leader().term(), random.Random(1).randbytes(MAX_VALUE_BYTES)
    with Load(cluster.url) as load, lw.Client(cluster.url, max_value_bytes=len(value)) as client:
        cells = itertools.cycle([client.atomic(f"large{n}", bytes) for n in range(27)])
        ends_at, count = time.monotonic() + seconds, 0
        while time.monotonic() < ends_at:
            next(cells).set(value)
            count += 1
    return {
        "MB written": round(count * len(value) / 1e6),
        "etcd's MB": round(cluster.etcd.size() / 1e6),
        "longest step": round(load.longest_call, 2),
        "takeovers": cluster.leader().term() - term,
    }


def catch_up(cluster, names=100_000, key_bytes=24, **settings):
    leader = cluster.leader()
    keys = [f"{number:0{key_bytes}}" for number in range(names)]
    groups = [keys[start : start + 500] for start in range(0, names, 500)]
    with Wire(leader.port) as wire:
        for group in groups:
            wire.call_all([wire.acquire(key, lease=3600) for key in group])
    filled_at, term = cluster.record("head")["position"], leader.term()
    with Load(cluster.url, **settings) as load:
        # Keep the log growing until a snapshot has all the names, and their log is gone.
        with Wire(leader.port) as wire:
            while cluster.record("manifest").get("position", 0) < filled_at:
                wire.call_all([wire.acquire("x" * 50_000, lease=1e-6) for _ in range(20)])
        log = cluster.prefix + b"log/"
        eventually(lambda: all(int(k[len(log) :]) > filled_at for k in cluster.etcd.keys(log)))
        started_at, load.longest_call = time.monotonic(), 0
        newcomer = cluster.new_node().start()
        figures = {
            "names": names,
            "seconds from its start to standing by": round(time.monotonic() - started_at, 2),
            "longest step meanwhile": round(load.longest_call, 2),
            "takeovers": cluster.leader().term() - term,
        }
        assert "loaded a snapshot" in newcomer.log.read_text()
        with lw.Client(leader.url, **settings) as client:
            eventually(lambda: f":{newcomer.port}" in leader.nodes_named())
            for node in sorted(cluster.nodes[:-1], key=lambda node: node is leader):
                started_at = time.monotonic()
                if node is leader:
                    client.lock("next").acquire().release()
                node.kill()
            with client.lock("next"):
                figures["seconds for it to take over"] = round(time.monotonic() - started_at, 2)
        load.progress()
    with Wire(newcomer.port) as wire:
        for group in groups:
            assert all(r.numbers[0] == 1 for r in wire.call_all([*map(InspectGrant, group)]))
    return figures


TRIALS = {
    "kills": kills,
    "restarts": restarts,
    "freezes": freezes,
    "catch-up": catch_up,
    "bulk": bulk,
    "soak": soak,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or TRIALS:
        # Not /tmp, which is often in memory, where an fsync costs nothing.
        with tempfile.TemporaryDirectory(dir="/var/tmp") as directory, Cluster(directory) as own:
            print(name, json.dumps(TRIALS[name](own), indent=2), flush=True)
