"""A leader that has lost its place, and may not know it, grants nothing."""

import concurrent.futures

import pytest

from latchwork.protocol.commands import InspectGrant, Put, Renew
from latchwork.protocol.replies import DONE, WAIT
from tests.cluster.relay import Relay
from tests.support.servers import eventually
from tests.support.wire import Wire


@pytest.fixture
def relay(shared_etcd):
    with Relay(shared_etcd.members[0]) as relay:
        yield relay


@pytest.fixture
def old(no_nodes, relay):
    """The leader, which reaches etcd through the relay."""
    node = no_nodes.new_node(endpoints=relay.address).start()
    eventually(node.nodes_named)
    return node


def successor(cluster):
    node = cluster.new_node().start()
    eventually(node.nodes_named, "a takeover")
    return Wire(node.port)


def assert_unanswered(wire):
    rest = wire.rest()
    assert [reply for frame in rest for reply in frame.replies] == []
    assert rest[-1].HasField("failure")


def test_a_frozen_leader_grants_nothing_when_it_resumes(no_nodes, old, connect):
    standby = no_nodes.new_node().start()
    eventually(lambda: f":{standby.port}" in old.nodes_named())
    lock = connect(old.url, io_timeout=30).lock("a")
    hold = lock.acquire()
    with Wire(old.port) as stale, concurrent.futures.ThreadPoolExecutor() as threads:
        with old.frozen():
            released = threads.submit(hold.release)
            stale.send(stale.acquire("k"))
            eventually(standby.nodes_named, "a takeover")
            with Wire(standby.port) as wire:
                assert wire.call(wire.acquire("k")).status == DONE
            lock.locked()  # This finds the new leader, and so ends the wait for the old one.
            released.result(10)
        assert_unanswered(stale)
    assert lock.acquire().token > hold.token
    eventually(lambda: "standing by" in old.log.read_text())


def test_a_leader_cut_off_from_etcd_answers_not_even_reads_or_renewals(no_nodes, old, relay):
    with Wire(old.port) as granting, Wire(old.port) as reading, Wire(old.port) as renewing:
        held = renewing.acquire("held")
        renewing.call(held)
        relay.is_cut = True
        reading.send(InspectGrant("k"))
        renewing.send(Renew("held", held.id, held.lease_us, 0))
        granting.send(granting.acquire("k"))
        with successor(no_nodes) as wire:
            replies = wire.call_all([wire.acquire("k"), wire.acquire("held")])
            assert [reply.status for reply in replies] == [DONE, WAIT]
        for stale in (granting, reading, renewing):
            assert_unanswered(stale)
    relay.is_cut = False
    eventually(lambda: "standing by" in old.log.read_text())


@pytest.mark.parametrize("in_time", [True, False], ids=["before the takeover", "after it"])
def test_a_write_that_timed_out_and_arrives_late(no_nodes, old, relay, in_time):
    with Wire(old.port) as stale:
        relay.catch(b"/log/")
        stale.send(request := stale.acquire("k"))
        eventually(lambda: relay.has_timed_out)
        if in_time:
            assert relay.deliver_late()
        with successor(no_nodes) as wire:
            rival = wire.call(wire.acquire("k"))
            assert not relay.deliver_late()
            assert_unanswered(stale)
            statuses = (wire.call(request).status, rival.status)
    assert statuses == ((DONE, WAIT) if in_time else (WAIT, DONE))


def test_a_write_whose_reply_was_lost_counts_once_and_costs_no_term(old, relay, connect):
    counter = connect(old.url, io_timeout=30).atomic_int("n")
    relay.catch(b"/log/", lose_reply=True)
    assert [counter.add(1), counter.add(1)] == [1, 2]
    assert relay.caught
    assert old.terms_led() == [1]


def test_a_batch_cut_off_between_its_parts_leaves_nothing(no_nodes, old, relay, connect):
    values = (b"x" * 1_000_000,) * 3
    with Wire(old.port) as stale:
        relay.catch(b"/00000003")
        stale.send(Put("jobs", stale.ids.take(), 0, 0, 0, 0, 9, "", 0, values))
        eventually(lambda: relay.caught)
    assert len(no_nodes.etcd.keys(no_nodes.prefix + b"parts/")) == 3
    old.kill()
    for expected in ([], [b"y" * 700_000]):  # The next batch takes the same position.
        node = no_nodes.new_node().start()
        jobs = connect(node.url, queue__key_prefix="", io_timeout=30).queue("jobs", bytes)
        assert jobs.drain(9) == expected
        jobs.put(b"y" * 700_000)
        node.kill()
