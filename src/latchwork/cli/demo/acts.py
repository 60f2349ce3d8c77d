"""What the demo tries, and how it judges what it has measured."""

import itertools
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Final, NamedTuple

from latchwork.cli.demo import worker
from latchwork.cli.demo.crew import Crew, WorkerProcess
from latchwork.cli.demo.worker import Turn

PROCESSES: Final = 4

_DEPOSITS: Final = 8
_DEPOSIT_SECONDS: Final = 0.04
_LEASE_SECONDS: Final = 3
_SECONDS_BEFORE_KILL: Final = 0.8
_PERMITS: Final = 2
_CALLS_A_SECOND: Final = 10
_CALLING_SECONDS: Final = 2.8
_TOKENS: Final = {True: "the fencing tokens only rose", False: "a fencing token DID NOT rise"}


@dataclass(frozen=True)
class Stage:
    crew: Crew
    victim: WorkerProcess
    account: Path
    name: str
    """Of every guard, and new for each run."""


class Outcome(NamedTuple):
    turns: Mapping[int, list[Turn]]
    """By process id."""
    finding: str
    has_held: bool | None
    """Whether the guarantee held, where one was given."""


class Act(NamedTuple):
    title: str
    plot: str
    play: Callable[[Stage], Outcome]


def race_without_lock(stage: Stage) -> Outcome:
    _start_deposits(stage, _DEPOSITS, lock=None)
    turns = stage.crew.answers()
    return Outcome(turns, _audit(stage, turns)[0], None)


def race_with_lock(stage: Stage) -> Outcome:
    _start_deposits(stage, _DEPOSITS, stage.name)
    turns = stage.crew.answers()
    audit, is_right = _audit(stage, turns)
    most, rising = most_at_once(_in_order(turns)), tokens_rise(_in_order(turns))
    finding = f"{audit}\nThey were inside {most} at a time, and {_TOKENS[rising]}."
    return Outcome(turns, finding, is_right and most == 1 and rising)


def kill_the_holder(stage: Stage) -> Outcome:
    stage.victim.order(worker.keep, lock=stage.name, lease=_LEASE_SECONDS)
    [kept] = stage.victim.answer()
    _start_deposits(stage, 2, stage.name)
    time.sleep(_SECONDS_BEFORE_KILL)
    kept = kept._replace(end=time.monotonic())
    stage.victim.kill()
    turns = stage.crew.answers()
    audit, is_right = _audit(stage, turns)
    gap, rising = _in_order(turns)[0].start - kept.end, tokens_rise([kept, *_in_order(turns)])
    finding = (
        f"The next process entered {abs(gap):.3f} s {'after' if gap > 0 else 'BEFORE'} the kill, "
        f"and {_TOKENS[rising]}.\n{audit}"
    )
    return Outcome({stage.victim.pid: [kept], **turns}, finding, is_right and gap > 0 and rising)


def share_permits(stage: Stage) -> Outcome:
    stage.crew.order(worker.do_jobs, semaphore=stage.name, permits=_PERMITS, times=4, seconds=0.16)
    turns = stage.crew.answers()
    jobs = _in_order(turns)
    most = most_at_once(jobs)
    return Outcome(turns, f"{len(jobs)} jobs ran, at most {most} at once.", most <= _PERMITS)


def share_a_rate(stage: Stage) -> Outcome:
    stage.crew.order(
        worker.keep_calling,
        rate_limit=stage.name,
        limit=f"{_CALLS_A_SECOND}/second",
        seconds=_CALLING_SECONDS,
        pause=0.1,
    )
    turns = stage.crew.answers()
    calls = _in_order(turns)
    most = most_within(calls, 1)
    finding = f"{len(calls)} calls were allowed, at most {most} within any second."
    return Outcome(turns, finding, bool(calls) and most <= _CALLS_A_SECOND)


ACTS: Final = (
    Act(
        "No lock",
        f"{PROCESSES} processes each pay $1 into one account {_DEPOSITS} times: "
        "read, think, write.",
        race_without_lock,
    ),
    Act("A lock", 'The same again, inside lw.lock("account").', race_with_lock),
    Act(
        "A holder is killed",
        f"A process takes the lock with a lease of {_LEASE_SECONDS} s, and gets SIGKILL while "
        "the others wait.",
        kill_the_holder,
    ),
    Act("A semaphore", f'Each runs jobs inside lw.semaphore("jobs", {_PERMITS}).', share_permits),
    Act(
        "A rate limit",
        f'Each keeps calling through lw.rate_limit("api", "{_CALLS_A_SECOND}/second").',
        share_a_rate,
    ),
)


def most_at_once(turns: list[Turn]) -> int:
    return max(sum(other.start <= turn.start < other.end for other in turns) for turn in turns)


def most_within(calls: list[Turn], seconds: float) -> int:
    """The backend decided each call at some moment of it, so only whole calls count."""
    return max(
        (
            sum(first.start <= call.start and call.end < first.start + seconds for call in calls)
            for first in calls
        ),
        default=0,
    )


def tokens_rise(turns: list[Turn]) -> bool:
    return all(earlier.token < later.token for earlier, later in itertools.pairwise(turns))


def _start_deposits(stage: Stage, times: int, lock: str | None) -> None:
    stage.account.write_text("0")
    stage.crew.order(
        worker.deposit, account=str(stage.account), times=times, seconds=_DEPOSIT_SECONDS, lock=lock
    )


def _audit(stage: Stage, turns: Mapping[int, list[Turn]]) -> tuple[str, bool]:
    paid, balance = len(_in_order(turns)), int(stage.account.read_text())
    loss = "" if balance == paid else f": ${paid - balance} was lost"
    return f"${paid} was paid in, and the balance is ${balance}{loss}.", balance == paid


def _in_order(turns: Mapping[int, list[Turn]]) -> list[Turn]:
    return sorted(itertools.chain.from_iterable(turns.values()))
