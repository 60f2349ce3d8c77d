"""Looking at a backend that has 100,000 locks held."""

import itertools
from time import perf_counter

import httpx

from benchmarks.catalog import row
from benchmarks.results import Result
from latchwork.inspection.inspector import Inspector
from latchwork.inspection.survey import Survey
from tests.console.consoles import Console
from tests.inspection.scenes import hold_many
from tests.support.servers import LatchworkServer, RedisServer, eventually


def milliseconds(work):
    started_at = perf_counter()
    work()
    return (perf_counter() - started_at) * 1000


def look_at(bench, server):
    """The server is the row's own, since the locks stay."""
    url = bench.enter(server).url
    client = bench.client(url)
    hold_many(client, 100 if bench.quick else 100_000)
    inspector = Inspector(client)

    def longest_step():
        times = [perf_counter(), *(perf_counter() for _ in inspector.pages())]
        return max(after - before for before, after in itertools.pairwise(times)) * 1000

    def timed(unit, sampler):
        return Result(unit, bench.interleave(sampler, rounds=3)[0], less_is_better=True)

    results = [
        timed("ms, survey", lambda: milliseconds(lambda: Survey(inspector))),
        timed("ms, its longest step", longest_step),
        timed("ms, one key by name", lambda: milliseconds(lambda: inspector.find("n7"))),
    ]
    options = ["--url", url, "--namespace", client.settings.namespace]
    console = bench.enter(Console(bench.directory(), *options))
    login = {"Authorization": f"Bearer {console.token}"}
    web = bench.enter(httpx.Client(base_url=console.url, headers=login, trust_env=False))
    eventually(lambda: "Surveyed" in web.get("/nodes").text)
    for path in ("/", "/keys?q=n7&page=9"):
        results.append(timed(f"ms, GET {path}", lambda p=path: milliseconds(lambda: web.get(p))))
    return results


@row("inspect-server", "server, in memory", "looking at 100,000 locks")
def on_the_server(bench):
    return look_at(bench, LatchworkServer(bench.directory(), "--in-memory"))


@row("inspect-redis", "Redis", "looking at 100,000 locks")
def on_redis(bench):
    return look_at(bench, RedisServer(bench.directory()))
