"""Whole commands by the wall clock, beside a script for redis-py, or flock(1)."""

import subprocess
import sys

from benchmarks.bench import milliseconds
from benchmarks.catalog import dotted, row
from benchmarks.peers import LEASE_SECONDS, redis_url
from benchmarks.results import Result
from tests.support import LATCHWORK
from tests.support.scenes import hold_many
from tests.support.servers import find_program

HELD = 100
_CONNECT = "import redis, subprocess, sys; client = redis.Redis.from_url(sys.argv[1])"
COMMANDS = {
    "run": (
        ["job", "--", "true"],
        f"with client.lock('job', {LEASE_SECONDS}): subprocess.run(['true'])",
    ),
    "ls": ([], "print(*client.scan_iter(sys.argv[2], 1000))"),
    "status": ([], "print(client.info(), *client.scan_iter(sys.argv[2], 1000))"),
}


def program(*command):
    """A sampler of its milliseconds."""
    return milliseconds(lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL))


def measure(bench, backend, command):
    arguments, script = COMMANDS[command]
    hold_many(client := bench.client(backend), HELD)
    if backend == "server":  # The peer's Redis has as many.
        hold_many(bench.client("redis"), HELD)
    namespace = client.settings.namespace
    options = ["--url", bench.server(backend).url, "--namespace", namespace]
    ours = program(*LATCHWORK, command, *options, *arguments)
    if backend == "local":
        peer, theirs = "flock(1)", [find_program("flock"), bench.directory() / "job", "true"]
    else:
        peer = "a script for redis-py"
        where = [redis_url(bench, backend), f"{namespace}:*"]
        theirs = [sys.executable, "-c", f"{_CONNECT}\n{script}", *where]
    mine, others = bench.interleave(ours, program(*theirs))
    return Result("ms", mine, peer, others, less_is_better=True)


for backend, commands in {"redis": COMMANDS, "server": ["run", "ls"], "local": ["run"]}.items():
    for command in commands:
        text = " ".join(["latchwork", command, *COMMANDS[command][0]]) + f", with {HELD} locks held"
        row(dotted("cli", command, backend), backend, text, backend, command)(measure)
