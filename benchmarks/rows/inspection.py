"""Looking at a backend that has 100 or 100,000 locks held."""

import itertools
from time import perf_counter

import httpx

from benchmarks.bench import milliseconds
from benchmarks.catalog import row
from benchmarks.results import Result
from benchmarks.rows.command_line import program
from latchwork.inspection.inspector import Inspector
from latchwork.inspection.survey import Survey
from tests.support import LATCHWORK
from tests.support.consoles import Console
from tests.support.scenes import hold_many
from tests.support.servers import eventually


def look_at(bench, backend, count):
    server = bench.own_server(backend)
    client = bench.client(server)
    hold_many(client, bench.size(count, 100))
    options = ["--url", server.url, "--namespace", client.settings.namespace]
    inspector = Inspector(client)

    def longest_step():
        times = [perf_counter(), *(perf_counter() for _ in inspector.pages())]
        return max(after - before for before, after in itertools.pairwise(times)) * 1000

    def timed(what, sampler, most_rounds=3):
        [figures] = bench.interleave(sampler, rounds=min(most_rounds, bench.rounds))
        return Result(f"ms, {what}", figures, less_is_better=True)

    results = [
        timed("survey", milliseconds(lambda: Survey(inspector))),
        timed("its longest step", longest_step),
        timed("one key by name", milliseconds(lambda: inspector.find("n7"))),
        timed("latchwork ls", program(*LATCHWORK, "ls", *options), most_rounds=1),
    ]
    console = bench.enter(Console(bench.directory(), *options))
    login = {"Authorization": f"Bearer {console.token}"}
    web = bench.enter(httpx.Client(base_url=console.url, headers=login, trust_env=False))
    eventually(lambda: "Surveyed" in web.get("/nodes").text)
    for path in ("/", "/keys", "/keys?q=n7&page=9"):
        get = milliseconds(lambda path=path: web.get(path).raise_for_status())
        results.append(timed(f"GET {path}", get))
    return results


for backend in ("server", "redis"):
    for suffix, count in [("-100", 100), ("", 100_000)]:
        label = f"inspect-{backend}{suffix}"
        row(label, backend, f"looking at {count:,} locks", backend, count)(look_at)
