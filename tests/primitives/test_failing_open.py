"""What `on_unavailable="allow"` lets through when the backend answers, but refuses."""

import contextlib

import pytest
import redis

import latchwork as lw
from tests.support.servers import LatchworkServer, RedisServer
from tests.support.waiters import waiting


@pytest.fixture(params=["server", "redis"])
def fillable(request, tmp_path, connect):
    """A client, and a function that leaves its backend without room."""
    (config := tmp_path / "server.toml").write_text('server.max_bytes = "20kB"')

    def fill_server():
        with contextlib.suppress(lw.LimitExceeded):
            for number in range(1000):
                client.rate_limit(f"filler{number}", "1/day").acquire()

    def fill_redis():
        with redis.Redis.from_url(server.url) as admin:
            admin.config_set("maxmemory", 1)

    is_redis = request.param == "redis"
    options = () if is_redis else ("--in-memory", "--config", config)
    with (RedisServer if is_redis else LatchworkServer)(tmp_path, *options) as server:
        client = connect(server.url)
        yield client, fill_redis if is_redis else fill_server
        client.close()


def test_a_full_backend_lets_calls_through_unless_it_knows_them_to_be_over(fillable):
    client, fill = fillable
    used_up = client.rate_limit("used up", "5/day", on_unavailable="allow")
    charged = used_up.acquire(cost=5)
    fill()
    with pytest.raises(lw.LimitExceeded):
        client.rate_limit("new", "5/day").acquire()
    for wait in (0, 30):
        assert client.rate_limit("new", "5/day", on_unavailable="allow").acquire(wait).degraded
    assert not used_up.try_acquire()
    assert not used_up.try_acquire(wait=0.05)
    charged.settle(7)
    charged.settle(2)
    assert used_up.peek().remaining == 3


async def test_a_limit_that_one_name_has_reached_lets_nothing_through(do, connect):
    client = connect("memory://", max_waiters=1)
    with pytest.raises(lw.LimitExceeded):
        await do(client.rate_limit("a" * 100_000, on_unavailable="allow").acquire)
    quota = client.rate_limit("a", "1/day", on_unavailable="allow", wait=30)
    first = await do(quota.acquire)
    waiter = await waiting(do, client, do(quota.acquire))
    with pytest.raises(lw.LimitExceeded, match="max_waiters"):
        await do(quota.acquire)
    await do(first.settle, 0)
    assert not (await waiter).degraded
