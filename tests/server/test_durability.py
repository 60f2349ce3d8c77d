"""What has been answered survives the server's death, and nothing else is answered."""

import asyncio
import contextlib

import pytest

import latchwork as lw
from latchwork.protocol.commands import Acquire, InspectGrant, Release
from latchwork.protocol.frames import TRY_AGAIN, Frame
from latchwork.protocol.ids import unattached_id
from latchwork.protocol.replies import DONE, FULL, WAIT
from latchwork.server.journaled import JournaledService
from latchwork.server.journals import JournalError
from latchwork.server.journals.sqlite import SqliteJournal
from tests.support.servers import HamperedServer, LatchworkServer
from tests.support.wire import Wire

CLOCK_SET_BACK = "import time; real = time.time_ns; time.time_ns = lambda: real() - 86400 * 10**9"
SMALL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))"


@pytest.mark.parametrize("prelude", ["pass", CLOCK_SET_BACK], ids=["plain", "clock set back"])
def test_holds_order_usage_and_tokens_survive_a_kill(tmp_path, connect, prelude):
    with HamperedServer(tmp_path) as server:
        client = connect(server.url)
        limit = client.rate_limit("api", "3/hour")
        assert limit.try_acquire(cost=2)
        hold = client.lock("odd \0 näme").acquire()
        with Wire(server.port) as wire:
            holder, *waiters = [wire.acquire("k", max_waiters=9) for _ in range(4)]
            waiters.reverse()  # So that their order is not that of their ids.
            wire.call_all([holder, *waiters])
        with client.lock("gone") as last:
            pass
        server.kill()
        server.prelude = prelude
        server.start()

        with Wire(server.port) as wire:
            tokens = [last.token]
            for waiter in waiters:
                assert wire.call(waiter).status == WAIT
                assert wire.call(Release("k", holder.id)).status == DONE
                tokens.append(wire.call(holder := waiter).number)
        assert tokens == sorted(set(tokens))
        assert not connect(server.url).lock("odd \0 näme").try_acquire()
        hold.extend(60)
        hold.release()
        assert not client.lock("gone").locked()
        assert not limit.try_acquire(cost=2)
        assert limit.try_acquire(cost=1)


def test_on_a_full_disk_exactly_the_answered_grants_are_kept(tmp_path):
    server = HamperedServer(tmp_path)
    server.prelude = SMALL_DISK
    with server:
        granted = 0
        with Wire(server.port) as wire:
            while True:
                wire.send(wire.acquire(f"k{granted}"))
                if not (frame := wire.frame()).replies:
                    break
                granted += 1
        assert granted > 3
        assert frame.failure.cause == TRY_AGAIN
        assert "cannot write" in frame.failure.message
        lookups = [InspectGrant(f"k{number}") for number in range(granted + 1)]
        for _ in range(2):
            with Wire(server.port) as wire:
                assert [r.numbers[0] for r in wire.call_all(lookups)] == [1] * granted + [0]
            server.kill()
            server.start()


def test_a_full_budget_refuses_growth_until_something_is_released(tmp_path, connect):
    (config := tmp_path / "server.toml").write_text('server.max_bytes = "10kB"')
    with LatchworkServer(tmp_path, "--config", config) as server, Wire(server.port) as wire:
        client = connect(server.url)
        hold = client.lock("first").acquire()
        statuses = [r.status for r in wire.call_all([wire.acquire(f"k{n}") for n in range(40)])]
        assert statuses == sorted(statuses)
        assert {*statuses} == {DONE, FULL}
        with pytest.raises(lw.LimitExceeded, match=r"10,000 bytes \(max_bytes\)"):
            client.lock("x").acquire()
        hold.extend(60)
        hold.release()
        client.lock("x").acquire()


class Witness:
    """Is both the journal and the client of a service, and notes what happens in which order."""

    inbox, wants_wakeups, owed_bytes = "0" * 16, True, 0

    def __init__(self, failure=None):
        self.events, self.failure = [], failure

    def load(self):
        return []

    def commit(self, changes):
        self.events.append("commit")
        if self.failure:
            raise self.failure

    def maintain(self):
        pass

    def proceed(self):
        self.events.append("proceed")

    def send_replies(self, replies):
        self.events.append("replies")

    def dismiss(self, cause, message):
        self.events.append("dismissed")


@pytest.mark.parametrize(
    ("failure", "outcome"),
    [(None, "replies"), (JournalError("no"), "dismissed"), (MemoryError(), "dismissed")],
)
async def test_a_reply_leaves_only_after_its_commit(failure, outcome):
    witness = Witness(failure)
    service = JournaledService(witness, 1 << 20)
    service.admit(witness, Frame().hello)
    service.submit(witness, [Acquire("k", unattached_id(), "me", 10**7, 1, 1, 0)], 100)
    assert witness.events == []
    service.commit_soon()
    await asyncio.sleep(0)
    assert witness.events == ["commit", outcome]
    assert bool(service.engine.names) == (failure is None)
    service.stop()


async def test_bulky_calls_wait_for_the_next_batch_and_small_ones_pass_them():
    service, peers = JournaledService(Witness(), 1 << 20), [Witness() for _ in range(3)]
    sizes = (5 << 20, 5 << 20, 100)
    counts = [
        service.submit(*pair) for pair in zip(peers, [[InspectGrant("k")]] * 3, sizes, strict=True)
    ]
    assert counts == [1, 0, 1]
    service.commit()
    await asyncio.sleep(0)
    assert [peer.events for peer in peers] == [["replies"], ["proceed"], ["replies"]]
    service.stop()


def test_a_row_may_grow_and_shrink_across_restarts(tmp_path):
    row_id = ("table", "key", "id")
    for value in (b"s", b"L" * 100_000, b"M" * 90_000, b"t", b"N" * 5000, None):
        with contextlib.closing(SqliteJournal(tmp_path)) as journal:
            list(journal.load())
            journal.commit({row_id: b"X" * 3000})
            journal.commit({row_id: value})
            stored = [data[-len(value) :] for _, data in journal.load()]
            assert stored == ([value] if value else [])
