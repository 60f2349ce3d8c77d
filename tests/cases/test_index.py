"""Each test that the index names exists, and they reach every backend that it names."""

import collections
import json
import subprocess
import sys

from tests.cases.index import CASES, Case, on
from tests.support import ROOT, listing


def named(case):
    return [test if isinstance(test, tuple) else (test, set()) for test in case.tests]


def collect(files):
    command = [sys.executable, "-m", "pytest", "--collect-only", "-sqq", "-p", listing.__name__]
    run = subprocess.run([*command, *files], cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    backends = collections.defaultdict(set)
    for line in run.stdout.splitlines():
        if line.startswith("found "):
            test, backend = json.loads(line.removeprefix("found "))
            backends[test.removeprefix("tests/")].add(backend)
    return dict(backends)


def gaps(case, found):
    missing = [f"{test} is gone" for test, _ in named(case) if test not in found]
    reached = set().union(*(stated or found.get(test, ()) for test, stated in named(case)))
    return missing + [f"no test on {backend}" for backend in sorted(case.backends - reached)]


def test_every_case_has_a_test_on_each_of_its_backends():
    found = collect({f"tests/{t.partition('::')[0]}" for case in CASES for t, _ in named(case)})
    assert {case.outcome: gap for case in CASES if (gap := gaps(case, found))} == {}


def test_a_test_or_a_backend_that_is_missing_is_noticed():
    case = Case("", {"local", "redis", "server"}, ["here", on("away", "local")])
    assert gaps(case, {"here": {"redis"}}) == ["away is gone", "no test on server"]
