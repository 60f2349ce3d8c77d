"""A restart or a takeover on a machine whose clock is behind."""

import time

from latchwork.engine.engine import Engine, encode_row
from latchwork.protocol.commands import CancelTimer, Schedule
from latchwork.protocol.ids import unattached_id
from latchwork.protocol.limits import DEFAULT_BUDGET_BYTES
from latchwork.server.service import build_engine


def test_a_timer_that_has_fired_stays_fired():
    first, ahead_us, delay_us = Engine(), time.time_ns() // 1000 + 10**10, 10**9
    first.apply(Schedule("t", unattached_id(), 0, delay_us, 0), ahead_us)
    assert not first.apply(CancelTimer("t", unattached_id(), 0), ahead_us + delay_us).number
    stored = [(row_id, encode_row(row)) for row_id, row in first.take_changes().items() if row]
    second, clock = build_engine(stored, DEFAULT_BUDGET_BYTES)
    assert not second.apply(CancelTimer("t", unattached_id(), 0), clock.now_us()).number
