import math
from datetime import timedelta

import pytest

from latchwork.common.durations import FOREVER, describe, to_lease, to_seconds, to_wait


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        *[(2, 2), (0.5, 0.5), (timedelta(minutes=1), 60), ("90", 90), (".5", 0.5)],
        *[("500ms", 0.5), ("1h30m", 5400), (" 1 Hour 30 mins ", 5400), ("1.5d", 129600)],
        *[("1H30M", 5400), ("5 MIN", 300), ("5MS", 0.005), ("PT1M", 60), ("1d5m", 86700)],
        *[("PT90S", 90), ("p1dt1h", 90000), ("forever", FOREVER), (FOREVER, FOREVER)],
    ],
)
def test_durations_as_people_write_them(value, seconds):
    assert to_wait(value) == seconds


@pytest.mark.parametrize(
    "value", ["", "soon", "1h30", "1,5s", "1 000ms", "-1s", "P1M", "9" * 99, -1, math.nan, 1e300]
)
def test_anything_else_is_refused_by_name(value):
    with pytest.raises(ValueError, match=r"^timeout"):
        to_wait(value, "timeout")


@pytest.mark.parametrize("value", ["1M", " 6 M ", "1.5M", "1M2d", "1w1M", "1m15d", "P1M"])
def test_what_could_be_months_is_refused(value):
    with pytest.raises(ValueError, match=r"^timeout .* minutes or months"):
        to_wait(value, "timeout")


@pytest.mark.parametrize("value", [True, None, b"1"])
def test_other_types_are_refused(value):
    with pytest.raises(TypeError, match=r"^timeout"):
        to_seconds(value, "timeout")


@pytest.mark.parametrize("value", [0, "19ms", FOREVER])
def test_a_lease_is_neither_tiny_nor_endless(value):
    with pytest.raises(ValueError, match=r"^lease"):
        to_lease(value)


def test_durations_in_messages():
    described = [describe(seconds) for seconds in (0, 0.0125, 0.9999, 61.239, 7200)]
    assert described == ["0s", "12.5ms", "1s", "61.24s", "2:00:00"]
