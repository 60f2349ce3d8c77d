import asyncio
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from latchwork.inspection.deadlocks import find_deadlocks
from latchwork.inspection.inspector import Inspector
from latchwork.inspection.keys import Key
from latchwork.inspection.survey import Survey
from latchwork.protocol.limits import EXCLUSIVE as W
from latchwork.protocol.reports import HOLDS, WAITS, Report, ReportEntry
from tests.support.scenes import Scene


def key(name, holders, waiters, permits=W, era=0):
    """Holders and waiters are (thread, weight), or a string of threads that want all permits."""

    def entries(parties, role):
        pairs = [(thread, permits) for thread in parties] if isinstance(parties, str) else parties
        return tuple(
            ReportEntry(
                f"{who}{role}{era}",
                f"'h' pid 1 thread '{who}' #1",
                role,
                1,
                weight,
                weight and permits,
            )
            for who, weight in pairs
        )

    holding, waiting = entries(holders, HOLDS), entries(waiters, WAITS)
    return Key("lock", name, Report(name, "grant", 0, len(holding), len(waiting), holding, waiting))


def deadlocks(keys, later=None):
    return find_deadlocks(keys, {one.key: one for one in later or keys}.get, pause=0)


def cycles(keys, later=None):
    return ["".join(sorted(w.waiter.name for w in found.cycle)) for found in deadlocks(keys, later)]


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ([key("1", "a", "b"), key("2", "b", "a")], ["ab"]),
        ([key("1", "a", "b"), key("2", "b", "c")], []),
        ([key("1", "a", "a"), key("2", "b", "c"), key("3", "c", "b")], ["a", "bc"]),
        # c will give its permit back, unless it is stuck too.
        ([key("s", [("a", 1), ("c", 1)], [("b", 1)], 2), key("2", "b", "a")], []),
        ([key("s", [("a", 1), ("c", 1)], [("b", 1)], 2), key("2", "b", "ac")], ["ab"]),
        ([key("s", [("a", 1), ("c", 1)], [("b", 2)], 2), key("2", "b", "a")], ["ab"]),
        # The reader b can join the reader a, unless a writer is before it in the wait queue.
        ([key("rw", [("a", 1)], [("b", 1)]), key("2", "b", "a")], []),
        ([key("rw", [("a", 1)], [("c", W), ("b", 1)]), key("2", "b", "a")], ["abc"]),
        ([key("rw", [("a", 1), ("b", 1)], "ab")], ["ab"]),
        # b only waits until the lock is released. That can deadlock too.
        ([key("1", "a", [("b", 0)]), key("2", "b", "a")], ["ab"]),
    ],
)
def test_cycles(keys, expected):
    assert cycles(keys) == expected


def test_a_watcher_does_not_wait_for_a_later_holder():
    watched = key("rw", [("a", 1)], [("b", 0)])
    [reader], [watcher] = watched.report.holding, watched.report.waiting
    watched.report.holding = (replace(reader, token=7),)
    for token, expected in [(6, []), (8, ["ab"])]:
        watched.report.waiting = (replace(watcher, token=token),)
        assert cycles([watched, key("2", "b", "a")]) == expected


def test_readings_from_different_moments_make_no_cycle():
    seen = [key("1", "a", "b"), key("2", "b", "a")]
    assert cycles(seen, later=[seen[0], key("2", "c", "a")]) == []
    assert cycles(seen, later=[seen[0], key("2", "b", "a", era=1)]) == []


@given(st.randoms(use_true_random=True))
def test_exactly_those_are_stuck_who_would_never_be_let_in(random):
    permits = {name: random.randint(1, 3) for name in "123"}
    holds, queues = ({name: [] for name in permits} for _ in range(2))
    for name, thread in itertools.product(permits, random.sample("abcde", 5)):
        if random.random() < 0.4 and len(holds[name]) < permits[name]:
            holds[name].append((thread, 1))
    for thread in random.sample("abcde", random.randint(3, 5)):
        name = random.choice("123")
        queues[name].append((thread, random.randint(1, permits[name])))
    found = deadlocks([key(name, holds[name], queues[name], permits[name]) for name in permits])
    for _, name in itertools.product(range(6), permits):
        waiting = {thread for queue in queues.values() for thread, _ in queue}
        used = sum(weight for thread, weight in holds[name] if thread in waiting)
        if queues[name] and used + queues[name][0][1] <= permits[name]:
            del queues[name][0]
    stuck = sorted(wait.waiter.name for one in found for wait in one.cycle + one.bystanders)
    assert stuck == sorted(thread for queue in queues.values() for thread, _ in queue)


def test_two_threads_with_one_name_are_not_one(redis_url, namespace):
    with Scene(redis_url, namespace) as scene:
        lock, holds = scene.client.lock("a"), []
        scene.start(lambda: holds.append(lock.acquire()), name="twin")
        scene._threads[0].join()
        scene.wait(lock.acquire, on="a", name="twin")
        assert Survey(scene.inspector).deadlocks == []


async def test_tasks_with_one_name_are_told_apart_and_can_deadlock(connect, server_url):
    client, go_on = connect(server_url), asyncio.Event()

    async def take(held, wanted):
        async with client.lock(held):
            await go_on.wait()
            await client.lock(wanted).acquire.aio()

    async def survey_with(waiters):
        while True:
            survey = await asyncio.to_thread(Survey, Inspector(client))
            if survey.totals.waiters == waiters:
                return survey

    tasks = [asyncio.create_task(take(*names), name="twin") for names in ("ab", "ba", "ab")]
    assert (await survey_with(1)).deadlocks == []
    go_on.set()
    [deadlock] = (await survey_with(3)).deadlocks
    assert (len(deadlock.cycle), len(deadlock.bystanders)) == (2, 1)
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)
