"""One lock that several processes want all the time."""

import functools
import itertools
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

import latchwork as lw
from benchmarks.catalog import row
from benchmarks.peers import waking_lock
from benchmarks.results import Result

PROCESSES = 8
HELD_SECONDS = 0.001
PEER = "python-redis-lock"

_START_SECONDS = 60

_worker = {}


@row(6, "Redis", f"one lock, {PROCESSES} processes, held 1 ms")
def contended_lock(bench):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    set_up = (bench.server("redis").url, context.Barrier(PROCESSES))
    pool = bench.enter(ProcessPoolExecutor(PROCESSES, context, _set_up, set_up))
    # Long rounds, since no wait can be much longer than its round.
    seconds = 2 * bench.seconds
    race = functools.partial(_race, pool, seconds)
    ours, theirs = bench.interleave(lambda: race("ours"), lambda: race(PEER))
    our_waits, our_rates = zip(*ours, strict=True)
    their_waits, their_rates = zip(*theirs, strict=True)
    result = functools.partial(Result, round_seconds=seconds)
    return [
        result("ms longest wait", our_waits, PEER, their_waits, 0.25, less_is_better=True),
        result("cycles/s", our_rates, PEER, their_rates, 0.95),
    ]


def _race(pool, seconds, side):
    """The longest wait in milliseconds, and the cycles a second."""
    futures = [pool.submit(_contend, side, seconds) for _ in range(PROCESSES)]
    turns = sorted(turn for future in futures for turn in future.result())
    for (_, left_at, _), (entered_at, _, _) in itertools.pairwise(turns):
        if entered_at < left_at:
            raise AssertionError(f"two processes were inside the lock at once ({side})")
    return 1000 * max(waited for *_, waited in turns), len(turns) / (turns[-1][1] - turns[0][0])


def _set_up(url, start):
    _worker["start"] = start
    _worker["ours"] = lw.Client(url).lock("contended")
    _worker[PEER] = waking_lock(url)("contended")


def _contend(side, seconds):
    lock, turns = _worker[side], []
    _worker["start"].wait(_START_SECONDS)  # This also gives each process exactly one call.
    ends_at = time.monotonic() + seconds
    while (asked_at := time.monotonic()) < ends_at or not turns:
        with lock:
            entered_at = time.monotonic()
            time.sleep(HELD_SECONDS)
            turns.append((entered_at, time.monotonic(), entered_at - asked_at))
    return turns
