"""Each Lua short cut must leave the very bytes that its kernel's own file would have left.

Random histories seldom meet a short cut at the edge of its conditions, and compare only replies.
So here every command near those edges meets every state near them.
"""

import contextlib
import itertools

import pytest
from msgspec.structs import replace

from latchwork.protocol import commands as c
from latchwork.protocol.commands import cell
from tests.kernels.histories import SECOND
from tests.kernels.twins import START_US, LuaKernels
from tests.support.servers import RedisServer

KEY, INT, LATCH, HOUR = "short", "an int", "a latch of 3", 3600 * SECOND
SHORT_CUTS = ["cell_quiet", "cell_quiet_read", "queue_quiet", "topic_quiet"]


def mine(number):
    return f"{'a' * 24}{10**11 + number}"


def others(number):
    return f"{'b' * 16}{number:08x}{10**11}"


NEW = mine(9)

PUT = c.Put(KEY, NEW, 0, 0, 0, 0, 3, "", 0, (b"item",))
GET = c.Take(KEY, NEW, 0, False, 1, 0, 2, "me", 0)
CLAIM = replace(GET, lease_us=SECOND)
ONE, TWO = replace(PUT, id=mine(1)), replace(PUT, id=mine(1), values=(b"one", b"two"))
THREE = replace(PUT, id=mine(1), values=(b"one", b"two", b"three"))
BURIAL = [replace(GET, id=others(1)), c.GiveBack(KEY, others(1), 1, 1, 0)]
QUEUE = (
    [
        [ONE],
        [TWO],
        [THREE],
        [ONE, replace(GET, id=mine(2))],
        [THREE, replace(GET, id=mine(2))],
        [THREE, replace(GET, id=mine(2), most=2)],
        [replace(ONE, ttl_us=HOUR)],
        [ONE, replace(PUT, id=mine(2), at_us=START_US - 5)],
        [ONE, replace(PUT, id=others(1), capacity=2, max_waiters=1, values=(b"", b""))],
        [ONE, replace(GET, id=mine(2)), replace(GET, id=others(1), max_waiters=1)],
        [
            ONE,
            replace(GET, id=mine(2)),
            replace(GET, id=NEW, max_waiters=1),
            replace(PUT, id=others(1)),
        ],
        [ONE, CLAIM],
        [TWO, CLAIM],
        [TWO, replace(CLAIM, lease_us=1)],
        [TWO, replace(CLAIM, id=others(1))],
        [TWO, CLAIM, replace(CLAIM, id=others(1))],
        [TWO, *BURIAL],
        [ONE, *BURIAL],
        [ONE, PUT],
    ],
    [
        PUT,
        *(replace(PUT, **{field: HOUR}) for field in ("ttl_us", "delay_us")),
        replace(PUT, at_us=START_US + HOUR),
        replace(PUT, capacity=2),
        replace(PUT, max_items=1),
        replace(PUT, values=(b"one", b"two")),
        GET,
        CLAIM,
        replace(GET, ttl_us=HOUR),
        replace(GET, dead=True),
        replace(GET, most=2),
        c.Acknowledge(KEY, NEW),
    ],
)


def add(delta, **changes):
    return replace(c.AddToCell(KEY, NEW, INT, 0, 64, *divmod(delta, 2**48), 0, 0), **changes)


SET = c.SetCell(KEY, NEW, INT, 0, cell.ALWAYS, 0, False, (bytes(8),))
READ = c.ReadCell(KEY, INT, 0, 0, ())
COUNT = c.CountDown(KEY, NEW, LATCH, 0, 3, 1)
SCHEDULE = c.Schedule(KEY, NEW, 0, SECOND, 0)
FIVE = add(5, id=mine(1))
CELL = (
    [
        *([add(start, id=mine(1)), add(0, id=others(1))] for start in (0, 127)),
        *([FIVE, add(start, id=others(1))] for start in (2**48 - 6, 2**48, -6)),
        [add(-1, id=mine(1))],
        [replace(FIVE, ttl_us=HOUR)],
        [FIVE, c.WatchCell(KEY, others(1), INT, cell.UNTIL_ZERO, 0, "", 1)],
        [FIVE, c.DeleteCell(KEY, mine(2))],
        [FIVE, add(1)],
        [replace(COUNT, id=mine(1))],
        [replace(COUNT, id=mine(1)), c.WatchCell(KEY, others(1), LATCH, cell.UNTIL_ZERO, 0, "", 1)],
        [replace(SCHEDULE, id=mine(1))],
    ],
    [
        *(add(delta) for delta in (1, -1, 2**48, -(2**49))),
        add(1, bits=8),
        SET,
        replace(SET, wants_old=True),
        replace(SET, condition=cell.IF_STAMP),
        READ,
        replace(READ, shape=LATCH),
        COUNT,
        replace(COUNT, by=9),
        SCHEDULE,
        replace(SCHEDULE, at_us=START_US + HOUR),
        *(replace(command, ttl_us=HOUR) for command in (add(1), READ, SCHEDULE)),
    ],
)

PUBLISH = c.Publish(KEY, NEW, 0, 2, (b"news",))
FIRST, SECOND_ONE = replace(PUBLISH, id=mine(1)), replace(PUBLISH, id=mine(2))
TOPIC = (
    [
        [FIRST],
        [FIRST, SECOND_ONE],
        [replace(FIRST, ttl_us=HOUR)],
        [FIRST, c.DeleteTopic(KEY, mine(2))],
        [FIRST, c.ReadTopic(KEY, others(1), 0, START_US, 1, 1, "", 1)],
        [FIRST, PUBLISH],
    ],
    [PUBLISH, replace(PUBLISH, retain=1), replace(PUBLISH, ttl_us=HOUR)],
)


@pytest.fixture(scope="module")
def ways(tmp_path_factory):
    """On a server of their own, where their hints reach no other test."""
    with (
        RedisServer(tmp_path_factory.mktemp("short")) as server,
        contextlib.closing(LuaKernels(server.url)) as short_way,
        contextlib.closing(LuaKernels(server.url, without=SHORT_CUTS)) as long_way,
    ):
        yield short_way, long_way


def outcome(kernels, state, command, now_us):
    server = kernels.redis
    server.restore(KEY, *state, replace=True)
    reply = kernels.send(command, now_us)
    fields = server.hgetall(KEY)
    header = fields.pop(b"latchwork")
    return reply, fields, header.startswith(b"\x7f\xf0"), server.ttl(KEY) == -1


@pytest.mark.parametrize(
    ("states", "commands"), [QUEUE, CELL, TOPIC], ids=["queue", "cell", "topic"]
)
def test_a_short_cut_changes_nothing(ways, states, commands):
    lua, long_way = ways
    for history in states:
        lua.redis.delete(KEY)
        for command in history:
            long_way.send(command, START_US)
        state = max(0, lua.redis.pttl(KEY)), lua.redis.dump(KEY)
        for command, now_us in itertools.product(commands, [START_US, START_US + 7]):
            expected = outcome(long_way, state, command, now_us)
            assert outcome(lua, state, command, now_us) == expected, (history, command)
