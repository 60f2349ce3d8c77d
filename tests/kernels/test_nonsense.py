"""Commands that are within their fields' bounds, and still make no sense."""

import pytest
from msgspec.structs import replace

from latchwork.engine.engine import Engine
from latchwork.protocol import commands as c
from latchwork.protocol import frames
from latchwork.protocol.messages import Frame
from latchwork.protocol.replies import INVALID
from tests.kernels.histories import IDS, SECOND
from tests.kernels.twins import START_US, Twins

FIRST, NEXT, OTHER = IDS[0], IDS[1], IDS[3]  # A known request slot lets the fast paths in.
LOCK = c.Acquire("k", FIRST, "me", SECOND, 1, 1, 9)
SET = c.SetCell("k", FIRST, "s", 0, 0, 0, False, (b"text",))
ADD = c.AddToCell("k", FIRST, "s", 0, 64, 0, 1, 0, 0)
COUNT = c.CountDown("k", FIRST, "s", 0, 5, 1)
TIMER = c.Schedule("k", FIRST, 0, SECOND, 0)
PUT = c.Put("k", FIRST, 0, 0, 0, 0, 9, "me", 9, (b"1",))
PUBLISH = c.Publish("k", FIRST, 0, 9, (b"1",))
LIMIT = c.Limit("", 9, SECOND, 0, 1)
CHARGE = c.Charge("k", FIRST, (LIMIT,), "", 0)


def changed(command, cause, **fields):
    return [command], replace(command, id=NEXT, **fields), cause


CASES = [
    ([], replace(LOCK, weight=0), "weight must be at least 1"),
    changed(LOCK, "weight must be at least 1", weight=0),
    changed(LOCK, "upgrade the client", weight=0, permits=0),
    changed(LOCK, "above the permits", weight=2),
    ([LOCK], c.Reweigh("k", FIRST, 0), "weight must be at least 1"),
    ([LOCK], c.Transfer("k", FIRST, OTHER, "a\nb", SECOND), "one line"),
    ([LOCK, replace(LOCK, id=OTHER)], c.Transfer("k", FIRST, OTHER, "", SECOND), "of a waiter"),
    ([SET], c.ReadCell("k", "s", 0, 0, (b"1", b"2")), "one value"),
    changed(SET, "one value", values=(b"1", b"2")),
    changed(SET, "two values", condition=2),
    changed(SET, "condition is unknown", condition=4),
    ([SET], c.WatchCell("k", NEXT, "s", 3, 0, "me", 9), "condition is unknown"),
    ([SET], replace(ADD, id=NEXT), "not an integer"),
    changed(ADD, "48 bits", high=-1, low=1 << 48),
    changed(ADD, "48 bits", initial_low=1 << 48),
    changed(COUNT, "at least 1", by=0),
    changed(TIMER, "not both", at_us=START_US),
    changed(PUT, "not both", delay_us=1, at_us=START_US),
    changed(PUT, "at least 1", max_items=0),
    changed(PUT, "never fit", capacity=1, values=(b"1", b"2")),
    ([PUT], c.Take("k", NEXT, 0, False, 2, SECOND, 1, "me", 9), "one item"),
    ([], replace(CHARGE, limits=(LIMIT, LIMIT)), "same label"),
    ([CHARGE], c.PeekRate("k", (LIMIT, LIMIT)), "same label"),
    ([CHARGE], c.Settle("k", NEXT, (LIMIT, LIMIT), START_US), "same label"),
    ([CHARGE], c.Refund("k", FIRST, (LIMIT, LIMIT)), "same label"),
    ([CHARGE], c.Refund("k", FIRST, (replace(LIMIT, cost=-1),)), "negative"),
    changed(PUBLISH, "one value", values=(b"1", b"2")),
]


@pytest.mark.parametrize(("history", "command", "cause"), CASES)
def test_it_is_refused_with_its_cause_and_changes_nothing(lua, history, command, cause):
    twins = Twins(lua)
    for step in history:
        twins.apply(replace(step, key=twins.key))
    before = lua.redis.hgetall(twins.key)
    reply = twins.apply(replace(command, key=twins.key))
    assert reply.status == INVALID
    assert cause in reply.values[0].decode()
    assert lua.redis.hgetall(twins.key) == before or b"solo" in before  # That may be moved.
    twins.check_journal()


def test_a_protobuf_acquire_that_omits_its_weight_is_refused():
    call = {"grant_acquire": {"key": "k", "id": FIRST, "lease_us": SECOND, "permits": 1}}
    [command] = frames.unpack_calls(Frame(calls=[call]))
    assert Engine().apply(command, START_US).status == INVALID
