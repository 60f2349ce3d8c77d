"""The benchmarks run, and their sums are right. Nothing here asserts a speed."""

import subprocess
import sys

import pytest

from benchmarks import catalog
from benchmarks.bench import Bench
from benchmarks.results import Result, spread


def test_a_quick_run_gives_each_row_a_ratio(pytestconfig, tmp_path):
    table = tmp_path / "table.md"
    options = ["--quick", "--markdown", table, "--scratch", tmp_path]
    run = subprocess.run(
        [sys.executable, "-m", "benchmarks", "1-10", *options],
        cwd=pytestconfig.rootpath,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    assert "Traceback" not in run.stderr
    lines = [line.split(" | ") for line in table.read_text().splitlines() if line.startswith("|")]
    assert [int(line[0].strip("| ")) for line in lines[2:]] == [1, 2, 3, 4, 5, 6, 6, 7, 8, 9, 10]
    for line in lines[2:]:
        assert line[6].endswith("×")
        assert line[6] in run.stdout
    assert list(tmp_path.iterdir()) == [table]


def test_rows_are_chosen_by_label_range_or_group():
    chosen = catalog.choose(["10", "contention", "2-3", "3"])
    assert [row.label for row in chosen] == ["2", "3", "6", "10"]
    assert catalog.choose([]) == catalog.all_rows()
    with pytest.raises(LookupError, match="'gaurds'"):
        catalog.choose(["1", "gaurds"])


def test_samplers_take_turns_at_going_first_and_the_warm_up_is_dropped(tmp_path):
    order = []

    def sampler(name):
        return lambda: order.append(name) or len(order)

    with Bench(tmp_path, quick=True) as bench:
        assert bench.interleave(sampler("a"), sampler("b"), rounds=2) == [[4, 5], [3, 6]]
    assert "".join(order) == "abbaab"


def test_a_target_is_judged_by_the_medians():
    assert Result("cycles/s", [1, 20, 21], "peer", [10, 10, 99], target=2).meets_target
    assert not Result("cycles/s", [1, 19, 99], "peer", [1, 10, 10], target=2).meets_target
    assert Result("ms", [2], "peer", [10], target=0.25, less_is_better=True).meets_target
    assert not Result("ms", [3], "peer", [10], target=0.25, less_is_better=True).meets_target
    assert spread([0, 90, 100, 110, 999]) == pytest.approx(0.1)
