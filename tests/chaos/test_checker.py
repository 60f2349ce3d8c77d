"""The checker tells right histories from wrong ones, and says so when it cannot."""

import itertools
import math
import random

import pytest

from tests.chaos import linearizability, models
from tests.chaos.history import (
    ANSWERED,
    AUDITOR,
    CRASHED,
    REFUSED,
    UNANSWERED,
    Call,
    Histories,
    Recorder,
)
from tests.chaos.judge import RATE_LIMIT, RATE_SECONDS, judge
from tests.chaos.models import EXCLUSIVE
from tests.chaos.report import figures, verdict
from tests.chaos.run import Result


def done(start, end, op, args=(), result=None, **more):
    return {"start": start, "end": end, "op": op, "args": args, "result": result, **more}


def lost(start, op, args=(), outcome=UNANSWERED):
    return done(start, start + 0.5, op, args, outcome=outcome)


def held(start, token, until, weight=EXCLUSIVE, op="acquire", **more):
    return done(start, start + 1, op, (weight,), token, safe_until=until, **more)


def claimed(start, attempts, until):
    return held(start, ["x", attempts], until, op="claim")


def read(messages, client=AUDITOR):
    return done(8, 9, "read", (), list(messages), client=client)


def calls_of(workload, history):
    return [Call(f"{workload}/", **{"outcome": ANSWERED, **fields}) for fields in history]


PUT_A, PUT_B = done(0, 1, "put", ("a",)), done(2, 3, "put", ("b",))
PUT_X, EMPTY = done(0, 1, "put", ("x",)), done(90, 91, "found_empty")
SET_A = done(0, 1, "set", ("a",))
NEWS = [done(0, 1, "publish", ("a",)), done(2, 3, "publish", ("b",)), lost(4, "publish", ("c",))]
ADMITTED = [done(0, 1, "try_acquire", result=True)] * RATE_LIMIT

RIGHT = {
    "counter: adds that overlap": [done(0, 9, "add", (1,), 2), done(1, 2, "add", (1,), 1)],
    "counter: a lost add is not applied": [lost(0, "add", (1,)), done(5, 6, "get", (), 0)],
    "counter: a lost add is applied long after its error": [
        lost(0, "add", (1,)),
        done(5, 6, "get", (), 0),
        done(7, 8, "get", (), 1),
    ],
    "register: an unseen write fails a compare": [
        SET_A,
        lost(2, "set", ("b",)),
        done(4, 5, "compare_and_set", ("a", "c"), False),
    ],
    "fifo: puts that overlap": [
        done(0, 9, "put", ("a",)),
        PUT_B,
        done(10, 11, "try_get", (), "b"),
        done(12, 13, "try_get", (), "a"),
    ],
    "fifo: the item of a lost get comes back": [
        *(PUT_A, PUT_B, lost(4, "try_get")),
        *(done(6, 7, "try_get", (), "b"), done(8, 9, "try_get", (), "a")),
    ],
    "lock: a release comes before the lease ends": [held(0, 1, 30, left_at=2), held(2, 2, 30)],
    "lock: a dead holder's lease ends": [held(0, 1, 5), held(5, 2, 9)],
    "lock: a holder slept through its grant": [done(0, 9, "acquire", (1,), 1), held(4, 2, 20)],
    "rwlock: readers share": [held(0, 1, 9, 1), held(2, 2, 9, 1)],
    "semaphore: weights fit": [held(0, 1, 9, 2), held(2, 2, 9, 1)],
    "jobs: a second attempt": [
        *(PUT_X, claimed(2, 1, 4), claimed(5, 2, 7)),
        *(done(7, 8, "ack", ("x", 2)), EMPTY),
    ],
    "jobs: a lost ack was applied": [PUT_X, claimed(2, 1, 4), lost(4, "ack", ("x", 1)), EMPTY],
    "jobs: a lost put was not": [lost(0, "put", ("x",)), EMPTY],
    "topic: a lost publish was applied": [*NEWS, read("abc"), read("bc", "latecomer")],
    "topic: it was not": [*NEWS, read("ab")],
    "rate: the window moves on": [*ADMITTED, done(RATE_SECONDS, 99, "try_acquire", result=True)],
}
WRONG = {
    "counter: an add is forgotten": [done(0, 1, "add", (1,), 1), done(2, 3, "add", (1,), 1)],
    "counter: a lost add is applied twice": [lost(0, "add", (1,)), done(5, 6, "get", (), 2)],
    "counter: a lost add is taken back": [
        lost(0, "add", (1,)),
        done(5, 6, "get", (), 1),
        done(7, 8, "get", (), 0),
    ],
    "counter: an add is seen before it is sent": [done(0, 1, "get", (), 1), lost(2, "add", (1,))],
    "counter: a refused add is applied": [lost(0, "add", (1,), REFUSED), done(5, 6, "get", (), 1)],
    "counter: another error": [done(0, 1, "work", result="KeyError", outcome=CRASHED)],
    "register: a stale read": [SET_A, done(2, 3, "set", ("b",)), done(4, 5, "get", (), "a")],
    "register: two compares win": [
        SET_A,
        done(2, 5, "compare_and_set", ("a", "b"), True),
        done(2, 5, "compare_and_set", ("a", "c"), True),
    ],
    "register: a lost write is applied twice": [
        *(lost(0, "set", ("a",)), done(1, 2, "get_and_set", ("b",), "a")),
        done(3, 4, "get", (), "a"),
    ],
    "fifo: out of order": [PUT_A, PUT_B, done(4, 5, "try_get", (), "b")],
    "fifo: an item is lost": [PUT_A, done(4, 5, "try_get")],
    "fifo: one lost get, and two lost items": [
        *(PUT_A, PUT_B, lost(4, "try_get")),
        done(6, 7, "try_get"),
    ],
    "fifo: an item comes twice": [PUT_A, *[done(4, 5, "try_get", (), "a")] * 2],
    "lock: two holders": [held(0, 1, 9), held(2, 2, 9)],
    "lock: a token falls": [held(0, 2, 2), held(3, 1, 9)],
    "lock: a token repeats": [held(0, 1, 2), held(3, 1, 9)],
    "lock: it is lost within its lease": [held(0, 1, 9, lost_at=5)],
    "rwlock: a writer beside a reader": [held(0, 1, 9, 1), held(2, 2, 9)],
    "semaphore: too many": [held(0, 1, 9, 2), held(2, 2, 9, 2)],
    "jobs: an item is lost": [PUT_X, claimed(2, 1, 4), EMPTY],
    "jobs: two takers": [PUT_X, claimed(2, 1, 9), claimed(5, 2, 9)],
    "jobs: back after its ack": [
        *(PUT_X, claimed(2, 1, 4)),
        *(done(4, 5, "ack", ("x", 1)), claimed(6, 2, 9)),
    ],
    "jobs: an item from nowhere": [claimed(2, 1, 4)],
    "topic: a message is lost": [*NEWS, read("ac")],
    "topic: a message comes twice": [*NEWS, read("abcc")],
    "topic: out of order": [*NEWS, read("ba")],
    "topic: a reader skips one": [*NEWS, read("abc"), read("ac", "reader")],
    "rate: one too many": [*ADMITTED, done(58, 59, "try_acquire", result=True)],
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_history_passes(name):
    assert judge(calls_of(name.partition(":")[0], RIGHT[name]))[0] == []


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_history_fails(name):
    [finding], _ = judge(calls_of(name.partition(":")[0], WRONG[name]))
    assert not finding.is_undecided


def fits_some_order(calls, model):
    """Tries every order of every choice of the unanswered calls."""
    _, step, initial = model([])
    answered = [call for call in calls if call.outcome == ANSWERED]
    unanswered = [call for call in calls if call not in answered]
    for count in range(len(unanswered) + 1):
        for chosen in itertools.combinations(unanswered, count):
            for order in itertools.permutations(map(models._operation, [*answered, *chosen])):
                if all(one.start <= later.end for one, later in itertools.combinations(order, 2)):
                    state = initial
                    for operation in order:
                        if (state := step(state, operation)) is linearizability.ILLEGAL:
                            break
                    else:
                        return True
    return False


@pytest.mark.parametrize("model", [models.counter, models.register, models.fifo])
def test_the_search_and_its_pruning_agree_with_trying_every_order(model):
    chance, verdicts = random.Random(1), []
    for _ in range(300):
        calls, known = [], [None]
        for number in range(5):
            value = chance.choice([None, *range(1, 6)])
            op, args, result = chance.choice(
                {
                    models.counter: [("add", (1,), chance.randint(1, 3)), ("get", (), number % 3)],
                    models.register: [
                        ("get", (), value),
                        ("set", (number + 1,), None),
                        ("get_and_set", (number + 1,), value),
                        ("compare_and_set", (chance.choice(known), number + 1), number % 2 == 0),
                    ],
                    models.fifo: [("put", (number + 1,), None), ("try_get", (), value)],
                }[model]
            )
            start, outcome = chance.uniform(0, 5), chance.choice([ANSWERED, UNANSWERED])
            calls.append(Call("", op, args, start, start + chance.uniform(0, 3), outcome, result))
            known += [result] * (op == "get" and outcome == ANSWERED)
        try:
            linearizability.check(*model(calls))
            verdicts.append(True)
        except linearizability.NotLinearizable:
            verdicts.append(False)
        assert verdicts[-1] == fits_some_order(calls, model), calls
    assert 30 < sum(verdicts) < 270


def test_a_checker_that_gives_up_does_not_pass():
    puts = [done(0, 1, "put", (number,)) for number in range(1, 30)]
    findings, _ = judge(calls := calls_of("fifo", puts), most_steps=10_000)
    result = Result(0, 1, findings=findings, calls=calls)
    assert verdict(result) == "UNDECIDED"
    assert figures(result)["Keys on which the checker gave up"] == "1"


def test_many_unanswered_calls_need_few_steps():
    history = [lost(0, "set", (number,)) for number in range(200)]
    history += [done(n, n + 0.5, "get_and_set", (-n,), -n + 1 or None) for n in range(1, 500)]
    assert judge(calls_of("register", history), most_steps=20_000)[0] == []


def test_a_history_that_ends_in_mid_line_leaves_its_call_unanswered(tmp_path):
    recorder = Recorder(path := tmp_path / "client.jsonl")
    recorder.add(recorder.begin(key="counter/", op="add", args=[1], start=1), end=2, result=1)
    recorder.close()
    path.write_bytes(path.read_bytes()[:-5])
    [call] = Histories(tmp_path).all()
    assert (call.args, call.outcome, call.end) == ((1,), UNANSWERED, math.inf)
