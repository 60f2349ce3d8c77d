"""Three nodes on three etcd members, beside locking in that etcd directly."""

import contextlib
import random
import subprocess
import sys
from time import perf_counter, sleep

import grpc
from aetcd import rpc

from benchmarks.catalog import row
from benchmarks.matches import TASK, TASKS
from benchmarks.results import Result, require
from benchmarks.work import block
from tests.support.clusters import NO_HTTP_PROXY

ELECTION = b"/latchwork/peer/election"  # Under our root, or the nodes would stop compacting.
SHORTEST_LEASE_SECONDS = 2

# It renews at a third of the lease, as etcd's own client does.
CANDIDATE = f"""
import sys, time, grpc
from aetcd import rpc
channel = grpc.insecure_channel(sys.argv[1], [{NO_HTTP_PROXY}])
leases = rpc.LeaseStub(channel)
lease = leases.LeaseGrant(rpc.LeaseGrantRequest(TTL={SHORTEST_LEASE_SECONDS})).ID
rpc.KVStub(channel).Put(rpc.PutRequest(key={ELECTION!r}, lease=lease))
print(flush=True)
while True:
    time.sleep({SHORTEST_LEASE_SECONDS} / 3)
    list(leases.LeaseKeepAlive(iter([rpc.LeaseKeepAliveRequest(ID=lease)])))
"""


@contextlib.asynccontextmanager
async def connect(member):
    async with grpc.aio.insecure_channel(member.address, [NO_HTTP_PROXY]) as channel:
        yield channel


def take(key, lease=0):
    """A transaction that puts the key unless it is there."""
    return rpc.TxnRequest(
        compare=[rpc.Compare(key=key, target=rpc.Compare.CREATE, create_revision=0)],
        success=[{"request_put": {"key": key, "lease": lease}}],
    )


@row(11, "cluster", f"lock, {TASKS.title}", TASKS, target=4)
@row("lock.aio.cluster", "cluster", f"lock, {TASK.title}", TASK)
def cluster_lock(bench, callers, target=None):
    cluster = bench.server("cluster")
    channel = bench.enter(connect(cluster.etcd.leader()))  # Which saves the peer a hop.
    kv = rpc.KVStub(channel)

    async def grant_lease():
        return (await rpc.LeaseStub(channel).LeaseGrant(rpc.LeaseGrantRequest(TTL=600))).ID

    def etcd_cycle(key, lease):
        acquire, release = take(key, lease), rpc.DeleteRangeRequest(key=key)

        async def step():
            require((await kv.Txn(acquire)).succeeded, "a lock was refused")
            await kv.DeleteRange(release)

        return step

    lease = bench.run(grant_lease())
    direct = [etcd_cycle(b"/latchwork/peer/%d" % number, lease) for number in range(callers.count)]
    ours = callers.steps(block, bench.client(cluster).lock)
    return bench.compare(ours, {"etcd, a transaction and a delete": direct}, target=target)


@row(12, "3 nodes", "leader killed, until the next grant")
def cluster_takeover(bench):
    cluster = bench.server("cluster")
    lock = bench.client(cluster).lock("takeover")
    member = cluster.etcd.leader()
    channel = bench.enter(connect(member))
    # Each kill falls at another moment between two renewals.
    chance = random.Random(12)

    def ours():
        lock.acquire().release()
        leader = cluster.leader()
        started_at = perf_counter()
        leader.kill()
        with lock:
            seconds = perf_counter() - started_at
        leader.start()
        return seconds * 1000

    async def succeed(candidate):
        watch = rpc.WatchStub(channel).Watch()
        await watch.write(rpc.WatchRequest(create_request={"key": ELECTION}))
        await watch.read()
        started_at = perf_counter()
        candidate.kill()
        await watch.read()
        kv = rpc.KVStub(channel)
        require((await kv.Txn(take(ELECTION))).succeeded, "the election was lost")
        seconds = perf_counter() - started_at
        watch.cancel()
        await kv.DeleteRange(rpc.DeleteRangeRequest(key=ELECTION))
        return seconds * 1000

    def theirs():
        command = [sys.executable, "-c", CANDIDATE, member.address]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as candidate:
            try:
                candidate.stdout.readline()
                sleep(chance.uniform(0, SHORTEST_LEASE_SECONDS / 3))
                return bench.run(succeed(candidate))
            finally:
                candidate.kill()

    mine, peers = bench.interleave(ours, theirs)
    peer = "an election on etcd's shortest lease"
    return Result("ms", mine, peer, peers, target=0.4, less_is_better=True)
