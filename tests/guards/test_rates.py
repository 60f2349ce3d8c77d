import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import latchwork as lw

GAPS_MS = st.sampled_from([0, 0, 1, 3, 7, 8, 100, 499, 500, 999, 1000, 1001])
CALLS = st.lists(st.tuples(GAPS_MS, st.sampled_from([1, 1, 2, 5, 100, 300])), max_size=60)


@settings(max_examples=60)
@given(amount=st.sampled_from([1, 5, 300, 1000]), calls=CALLS)
def test_a_window_never_admits_more_than_its_limit_in_any_interval(amount, calls):
    with lw.testing.sandbox() as box:
        quota, now_ms, admitted = lw.rate_limit("a", f"{amount}/second"), 0, []
        for gap_ms, wanted in calls:
            box.advance(gap_ms / 1000)
            now_ms, cost = now_ms + gap_ms, min(wanted, amount)
            if quota.try_acquire(cost=cost):
                admitted.append((now_ms, cost))
                assert sum(c for at, c in admitted if at > now_ms - 1000) <= amount
            else:  # Merged entries free their share late, by a 128th of the period at most.
                assert sum(c for at, c in admitted if at > now_ms - 1008) + cost > amount


def test_a_windows_memory_is_bounded(box):
    quota = lw.rate_limit("a", "1,000/second")
    for _ in range(1500):
        quota.try_acquire()
        box.advance(0.001)
    [meter] = box._store.engine.names[quota.key].meters.values()
    assert len(meter.log) <= 2 * 256


@pytest.mark.parametrize(("algorithm", "seconds"), [("window", 60), ("bucket", 6)])
def test_retry_after_is_exact(box, algorithm, seconds):
    quota = lw.rate_limit("a", "10/minute", algorithm=algorithm)
    quota.acquire(cost=10)
    assert quota.try_acquire().retry_after == seconds
    box.advance(seconds - 0.001)
    assert not quota.try_acquire()
    box.advance(0.001)
    assert quota.try_acquire()


def test_stacked_buckets_work_after_the_short_one_was_swept_away(box):
    quota = lw.rate_limit("a", "10/second; 1000/day", algorithm="bucket")
    for _ in range(5):
        quota.acquire(cost=10)
        box.advance(1)
    box._store.engine.sweep(box.clock.now_us(), 10)
    assert quota.try_acquire(cost=10)


@pytest.mark.parametrize(
    ("text", "amount", "seconds"),
    [
        ("10/s", 10, 1),
        (" 10 per Minute ", 10, 60),
        ("1,000/5m", 1000, 300),
        ("1_000 / 2 hours", 1000, 7200),
        ("3/month", 3, 30 * 86400),
        ("3/PT2S", 3, 2),
        ("5/second, 1,000/day", 5, 1),
        (["9/day", "5/second"], 5, 1),
    ],
)
def test_rates_as_people_write_them(text, amount, seconds):
    decision = lw.rate_limit("a", text).acquire()
    assert (decision.limit, decision.reset_after) == (amount, seconds)


async def test_the_policy_in_an_outage(do, box):
    strict = lw.rate_limit("a", "5/day")
    charged = await do(strict.acquire, cost=5)
    with box.outage():
        for call in (do(strict.try_acquire), do(charged.settle, 1)):
            with pytest.raises(lw.Unavailable):
                await call
        decision = await do(strict.with_options(on_unavailable="allow").acquire)
        assert (decision.allowed, decision.degraded, decision.headers()) == (True, True, {})
        await do(decision.settle, 3)
    await do(charged.settle, 1)
    assert strict.peek().remaining == 4


def test_settling_late_gives_away_nobody_elses_usage(box):
    quota = lw.rate_limit("a", "10/minute")
    old = quota.acquire(cost=10)
    box.advance(61)
    quota.acquire(cost=10)
    old.settle(0)
    assert not quota.peek()
