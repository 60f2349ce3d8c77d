import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import latchwork as lw
from latchwork.engine.kernels.grant import GrantKernel
from tests.support.proxy import Proxy
from tests.support.servers import RedisServer, eventually


def test_many_threads_share_few_connections_and_get_their_own_replies(server_url, connect):
    with Proxy(server_url) as proxy, ThreadPoolExecutor(16) as threads:
        client = connect(proxy.url, max_connections=2)

        def count_down(amount):
            quota = client.rate_limit(f"a{amount}", f"{amount}/day")
            return [quota.acquire().remaining for _ in range(5)]

        for amount, seen in zip(
            range(10, 170, 10), threads.map(count_down, range(10, 170, 10)), strict=True
        ):
            assert seen == [amount - n for n in range(1, 6)]
        assert proxy.accepted <= 2


def test_a_release_reports_a_hold_that_a_restart_has_lost(tmp_path, connect):
    with RedisServer(tmp_path) as server:
        hold = connect(server.url).lock("a", lease=600).acquire()
        server.kill()
        server.start()
        with pytest.raises(lw.LockLost, match="no longer has it"):
            hold.release()


def test_closing_beside_a_paused_loop_leaves_no_call_unanswered(server_url, connect):
    with Proxy(server_url) as proxy, asyncio.Runner() as runner:
        client, loop = connect(proxy.url), runner.get_loop()
        runner.run(asyncio.wait_for(client.lock("a").locked.aio(), 30))
        call = loop.create_task(client.lock("a").locked.aio())
        runner.run(asyncio.sleep(0))
        client.close()
        assert runner.run(asyncio.wait_for(call, 30)) is False
        eventually(lambda: not proxy.connections)


async def test_a_blocked_loop_loses_no_hold(server_url, connect):
    async with connect(server_url).lock("a", lease=0.9) as hold:
        time.sleep(1)
    assert not hold.lost


def test_a_slow_callback_delays_no_other_alarm(connect):
    client, heard = connect("memory://"), []
    client.add_lost_callback(lambda hold: (heard.append(hold), eventually(lambda: len(heard) == 2)))
    for name, lease in (("a", 0.1), ("b", 0.15)):
        client.lock(name, lease=lease, renew=False).acquire()
    eventually(lambda: len(heard) == 2, seconds=10)


def test_a_finalizer_may_release_in_the_middle_of_a_command_in_memory(box, monkeypatch):
    first, tidy = lw.lock("a").acquire(), GrantKernel.tidy

    def release_first(kernel):
        monkeypatch.setattr(GrantKernel, "tidy", tidy)
        first.release()
        tidy(kernel)

    monkeypatch.setattr(GrantKernel, "tidy", release_first)
    holds = [lw.lock("a").try_acquire() for _ in range(3)]
    assert sum(map(bool, holds)) == 1
