"""Values and arguments: what is accepted comes back whole, and the rest changes nothing."""

import dataclasses
import datetime
import decimal
import math
import uuid

import msgspec
import pydantic
import pytest

import latchwork as lw


@dataclasses.dataclass
class Job:
    id: int
    load: float | None = None
    blob: bytes = b""


class Order(pydantic.BaseModel, strict=True):
    order_id: uuid.UUID = pydantic.Field(alias="orderId")
    placed: datetime.datetime


class Point(msgspec.Struct):
    x: int


ORDER = Order(orderId=uuid.UUID(int=7), placed=datetime.datetime(2030, 1, 1, tzinfo=datetime.UTC))


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (None, {"a": [1, 2.5, None, True, "ö\x00\n"], "big": 2**80}),
        (None, None),
        (Job, Job(1, 0.1, b"\xff")),
        (Order, ORDER),
        (list[Order] | None, [ORDER]),
        (Point, Point(1)),
        (dict[int, set[decimal.Decimal]], {1: {decimal.Decimal("1.10")}}),
        (tuple[int, str], (1, "a")),
        (bytes, b"\x00\xff"),
    ],
)
def test_a_value_comes_back_equal(box, kind, value):
    lw.queue("q", kind).put(value)
    assert lw.queue("q", kind).get() == value


@pytest.mark.parametrize(
    ("kind", "value", "error", "cause"),
    [
        (int, "1", TypeError, "takes int"),
        (int, True, TypeError, "takes int"),
        (str, b"text", TypeError, "takes str, not bytes"),
        (str, uuid.UUID(int=1), TypeError, "takes str, not UUID"),
        (bytes, "text", TypeError, "takes bytes, not str"),
        (Job, Job("one"), TypeError, r"\$\.id"),
        (Order, {"orderId": 1}, TypeError, "takes Order"),
        (None, object(), TypeError, "cannot be written as JSON"),
        (None, {"a": [b"raw"]}, TypeError, "needs type=bytes"),
        (None, [math.nan], ValueError, "holds nan"),
        (float, math.inf, ValueError, "holds inf"),
        (Job, Job(1, math.nan), ValueError, "holds nan"),
        (str, "\ud800", ValueError, "cannot be written as JSON"),
        (str, "x" * 2**20, lw.LimitExceeded, "max_value_bytes"),
    ],
    ids=lambda value: repr(value)[:20].encode(errors="replace").decode().partition(" ")[0],
)
def test_a_value_that_would_not_is_refused(box, kind, value, error, cause):
    queue, atomic, topic = lw.queue("q", kind), lw.atomic("a", kind), lw.topic("t", kind)
    reader = topic.subscribe()
    for store in (
        queue.put,
        atomic.set,
        topic.publish,
        lambda v: lw.election("e", kind).campaign(v).acquire(),
    ):
        with pytest.raises(error, match=cause):
            store(value)
    assert (queue.size(), atomic.get(), reader.try_get()) == (0, None, None)


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: lw.rwlock("a").__enter__(), TypeError, "through its .read or its .write"),
        (lambda: lw.lock("a").or_skip().__enter__(), TypeError, "cannot skip a block"),
        (lambda: lw.lock(print)("text"), TypeError, "needs a name to decorate"),
        (lambda: lw.queue(""), ValueError, "name must not be empty"),
        (lambda: lw.queue("q", "Job"), TypeError, "not the text 'Job'"),
        (lambda: lw.queue("q", capacity=0), ValueError, "capacity must be from 1"),
        (lambda: lw.queue("q", max_atempts=1), TypeError, "did you mean max_attempts"),
        (lambda: lw.queue("q", int).put_many([1, "2"]), TypeError, "takes int"),
        (lambda: lw.queue("q").put_many("abc"), TypeError, "one str goes in put"),
        (lambda: lw.queue("q", bytes).put_many([bytes(2**20)] * 15), lw.LimitExceeded, "one call"),
        (lambda: lw.queue("q").put(1, delay=-1), ValueError, "delay must lie between"),
        (lambda: lw.queue("q").put(1, delay=1, at=2e9), ValueError, "not both"),
        (lambda: lw.queue("q").put(1, at=300), ValueError, "a duration goes in delay"),
        (lambda: lw.queue("q").put(1, at=math.nan), ValueError, "at must lie between"),
        (lambda: lw.queue("q" * 1025).put(1), lw.LimitExceeded, "max_name_bytes"),
        (lambda: lw.timer("t").schedule(at=datetime.datetime(2030, 1, 1)), ValueError, "time zone"),
        (lambda: lw.timer("t").schedule(), TypeError, "needs delay or at"),
        (lambda: lw.latch("l", -1), ValueError, "count must be from 0"),
        (lambda: lw.latch("l", 1).count_down(0), ValueError, "n must be from 1"),
        (lambda: lw.barrier("b", 0), ValueError, "parties must be from 1"),
        (lambda: lw.barrier("b", 20_000).wait(), lw.LimitExceeded, "max_waiters"),
        (lambda: lw.atomic_int("n").add(1.0), TypeError, "delta must be a whole number"),
        (lambda: lw.atomic_int("n").set(None), TypeError, "must be a whole number"),
        (lambda: lw.atomic_int("n", 2**31, bits=32), lw.Overflow, "initial would overflow"),
        (lambda: lw.atomic_bool("f").set(1), TypeError, "takes bool"),
        (lambda: lw.topic("t", retain=0), ValueError, "retain must be from 1"),
        (lambda: lw.rwlock("a").read.condition("c"), ValueError, "not the read side"),
        (lambda: lw.election("e").campaign(None), TypeError, "cannot be None"),
    ],
)
def test_a_bad_argument_is_named_and_changes_nothing(box, call, error, cause):
    with pytest.raises(error, match=cause):
        call()
    assert not box._store.engine.names


def test_a_condition_whose_key_is_too_long_blames_its_name(connect):
    condition = connect("memory://", max_name_bytes="32KiB").lock("a").condition("#" * 30_000)
    with pytest.raises(lw.LimitExceeded, match="longer than") as raised:
        condition.notify()
    assert raised.value.is_name
