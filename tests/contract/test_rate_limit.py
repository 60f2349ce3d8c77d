import pytest

import latchwork as lw
from tests.support.waiters import waiting


@pytest.fixture(params=["window", "bucket"])
def limiter(request):
    return lambda client, *args, **options: client.rate_limit(
        "a", *args, algorithm=request.param, **options
    )


async def test_clients_share_a_quota_that_peek_shows_and_reset_restores(do, limiter, client, other):
    mine, theirs = limiter(client, "3/day"), limiter(other, "3/day")
    async with do.block(mine) as decision:
        assert (decision.limit, decision.remaining, decision.retry_after) == (3, 2, 0)
    assert (await do(theirs.peek)).remaining == 2
    assert not await do(theirs.peek, cost=3)
    assert (await do(theirs.acquire, cost=2)).remaining == 0
    with pytest.raises(lw.RateLimited, match="over its limit of 3; retry in") as caught:
        await do(mine.acquire)
    refusal = caught.value.decision
    assert not refusal
    assert 28000 < refusal.retry_after <= refusal.reset_after <= 86400
    await do(theirs.reset)
    assert await do(mine.try_acquire, cost=3)


async def test_stacked_limits_are_charged_all_or_none(do, limiter, client):
    llm = limiter(client, {"requests": "5/day", "tokens": "100/day; 1000/week"})
    assert await do(llm.try_acquire, cost={"tokens": 70})
    refusal = await do(llm.try_acquire, cost={"tokens": 70})
    assert (refusal.allowed, refusal.limit, refusal.remaining) == (False, 100, 30)
    assert (await do(limiter(client, {"requests": "5/day"}).peek)).remaining == 4
    assert (await do(limiter(client, {"tokens": "1000/week"}).peek)).remaining == 930


async def test_settling_corrects_the_cost_either_way(do, limiter, client):
    tokens = limiter(client, "1000/year")
    decision = await do(tokens.acquire, cost=1000)
    for actual, remaining in ((200, 800), (200, 800), (700, 300), (5000, 0)):
        await do(decision.settle, actual)
        assert decision.remaining == (await do(tokens.peek)).remaining == remaining


@pytest.mark.parametrize(
    ("limit", "algorithm", "remaining"),
    [("5/day", "window", 1), ("20/day", "bucket", 16), ("3/week", "window", 0)],
)
async def test_a_changed_limit_keeps_usage(do, limiter, client, limit, algorithm, remaining):
    await do(limiter(client, "10/day").acquire, cost=4)
    changed = client.rate_limit("a", limit, algorithm=algorithm)
    assert (await do(changed.peek)).remaining == remaining


TOKENS = {"tokens": "9,000/day"}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("10/day", {"requests": "10/day", **TOKENS}),
        ("10/day", {"requests": "10/12h"}),
        ({"calls": "10/day", **TOKENS}, {"requests": "10/12h", **TOKENS}),
        ({"calls": "10/day", "words": "900/day"}, {"requests": "10/day", **TOKENS}),
        ({"requests": "10/day", **TOKENS}, "10/day"),
        ({"requests": "10/day"}, {"requests": "10/day", **TOKENS}),
        ("10/day", "10/12h"),
    ],
)
def test_old_and_new_code_share_one_quota(limiter, client, other, old, new):
    versions = limiter(client, old), limiter(other, new)
    versions[0].acquire(cost=4)
    admitted = [bool(versions[turn % 2].try_acquire()) for turn in range(1, 11)]
    assert admitted == [True] * 6 + [False] * 4


def test_a_window_and_a_bucket_share_one_quota(client):
    window = client.rate_limit("a", "10/day")
    bucket = window.with_options(algorithm="bucket")
    assert sum(bool(each.try_acquire()) for each in [window, bucket] * 10) == 10


def test_a_wholly_new_limit_starts_unused_beside_one_that_is_kept(limiter, client):
    limiter(client, "10/day").acquire(cost=9)
    named = limiter(client, {"requests": "10/day", **TOKENS})
    assert named.try_acquire(cost={"requests": 0, "tokens": 9000})
    more = limiter(client, {"requests": "10/day", "images": "10/day", **TOKENS})
    assert more.try_acquire(cost={"requests": 1, "tokens": 0, "images": 10})


def test_a_rename_that_cannot_be_followed_is_refused_with_the_cure(limiter, client):
    limiter(client, "10/day").acquire(cost=9)
    changed = limiter(client, {"requests": "12/day", **TOKENS}, on_unavailable="allow")
    for call in (changed.acquire, changed.peek):
        with pytest.raises(lw.ConfigError, match="first deploy the new names with the old rates"):
            call()
    limiter(client, {"requests": "10/day", **TOKENS}).acquire()
    assert changed.peek().remaining == 2


async def test_retry_after_counts_those_who_wait(do, client, other):
    quota = client.rate_limit("a", "1000/minute")
    first = await do(quota.acquire, cost=300)
    waiter = await waiting(
        do, other, do(other.rate_limit("a", "1000/minute").acquire, 30, cost=900)
    )
    for refusal in await do(quota.try_acquire), await do(quota.peek):
        assert not refusal
        assert (
            refusal.reset_after < refusal.retry_after <= int(refusal.headers()["Retry-After"]) < 62
        )
    assert (await do(quota.peek, cost=200)).retry_after > 90
    await do(first.settle, 0)
    assert await waiter


async def test_usage_that_was_carried_over_is_freed_at_the_new_rate(do, limiter, client):
    await do(limiter(client, "1000/day").acquire, cost=1000)
    assert await do(client.rate_limit("a", "5/20ms", algorithm="bucket").try_acquire, wait=10)


async def test_a_short_limit_does_not_inherit_from_a_longer_one_beside_it(do, limiter, client):
    await do(limiter(client, "1000/year").acquire, cost=500)
    assert await do(limiter(client, "10/day; 1000/year").try_acquire, cost=10)


async def test_waiters_go_in_order_and_a_try_does_not_pass_them(do, limiter, client, other):
    quota = limiter(other, "4/day", wait=30)
    first = await do(limiter(client, "4/day").acquire, cost=3)
    heavy = do.spawn(do(quota.acquire, cost=3))
    await do.until(lambda: not quota.peek(), "the waiter")
    assert not await do(quota.try_acquire)
    light = do.spawn(do(quota.acquire))
    await do(first.settle, 0)
    assert [(await heavy).remaining, (await light).remaining] == [1, 0]


async def test_a_waiter_is_admitted_by_time_or_leaves_the_wait_queue(do, limiter, client):
    quota = limiter(client, "1/20ms; 2/day", wait=30)
    assert await do(quota.acquire)
    assert await do(quota.acquire)
    assert not await do(quota.try_acquire, wait=0.001)
    assert await do(quota.peek, cost=0)


async def test_each_client_can_have_a_quota_of_its_own(do, limiter, client, other):
    for each in (client, other):
        quota = limiter(each, "1/day", scope="client")
        assert [bool(await do(quota.try_acquire)) for _ in range(2)] == [True, False]


async def test_a_burst_is_the_size_of_the_bucket(do, client):
    bucket = client.rate_limit("a", "1/day", algorithm="bucket", burst=3)
    assert [bool(await do(bucket.try_acquire)) for _ in range(4)] == [True, True, True, False]
