"""Separate processes exclude and throttle each other."""

import itertools
import time
from pathlib import Path

import latchwork as lw
from tests.support.children import in_forks, run_child


def increment_together(url, namespace, path):
    client, counter = lw.Client(url, namespace=namespace), Path(path)

    class Account:
        id = 7

        @client.lock("account:{self.id}")
        def increment(self):
            count = int(counter.read_text())
            time.sleep(0.001)
            counter.write_text(str(count + 1))
            return count, lw.current().token

    client.lock("a").locked()  # The forks inherit a client that has been used.
    return in_forks(8, lambda _: [Account().increment() for _ in range(10)])


def test_eight_processes_lose_no_increment_and_see_tokens_rise(shared_url, namespace, tmp_path):
    counter = tmp_path / "counter"
    counter.write_text("0")
    seen = sorted(
        itertools.chain(*run_child(increment_together, shared_url, namespace, str(counter)))
    )
    assert counter.read_text() == "80"
    assert [count for count, _ in seen] == list(range(80))
    assert all(earlier < later for (_, earlier), (_, later) in itertools.pairwise(seen))


def throttle_each_other(url, namespace):
    client = lw.Client(url, namespace=namespace)

    def work(number):
        skew = 10 * number
        time.time = lambda real=time.time: real() + skew
        time.time_ns = lambda real=time.time_ns: real() + skew * 10**9
        clock = client.__session__().clock
        clock.now = lambda real=clock.now: real() + skew
        allowed = sum(bool(client.rate_limit("quota", "10/hour").try_acquire()) for _ in range(5))
        paced, inside = [], []
        for _ in range(3):
            asked_at = time.monotonic()
            client.rate_limit("pace", "4/100ms").acquire(30)
            paced.append((asked_at, time.monotonic()))
            with client.semaphore("pool", 2, lease=8):
                entered_at = time.monotonic()
                time.sleep(0.01)
                inside.append((entered_at, time.monotonic()))
        return {"allowed": allowed, "paced": paced, "inside": inside}

    client.lock("a").locked()
    return in_forks(4, work)


def test_processes_throttle_each_other_though_their_clocks_differ(shared_url, namespace):
    results = run_child(throttle_each_other, shared_url, namespace)
    assert sum(result["allowed"] for result in results) == 10
    paced, inside = ([span for r in results for span in r[what]] for what in ("paced", "inside"))
    for start, _ in paced:
        assert sum(start <= asked and answered < start + 0.1 for asked, answered in paced) <= 4
    for moment, _ in inside:
        assert sum(entered <= moment < left for entered, left in inside) <= 2
