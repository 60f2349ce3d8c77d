"""Type checkers see the installed package as usage.py says."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT

USAGE = Path(__file__).with_name("usage.py")


def run(directory, *arguments):
    command = [sys.executable, "-m", *arguments, USAGE.name]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True).stdout


def mypy(directory):
    cache = ROOT / ".mypy_cache" / "usage"
    output = run(directory, "mypy", "--strict", "--cache-dir", cache)
    return {int(line): text for line, text in re.findall(r"usage.py:(\d+): error: (.*)", output)}


def pyright(directory):
    report = json.loads(run(directory, "pyright", "--outputjson", "--pythonpath", sys.executable))
    errors = [found for found in report["generalDiagnostics"] if found["severity"] == "error"]
    return {error["range"]["start"]["line"] + 1: error["message"] for error in errors}


@pytest.mark.parametrize("checker", [mypy, pyright])
def test_it_refuses_the_marked_lines_and_no_others(checker, tmp_path):
    shutil.copy(USAGE, tmp_path)
    lines = enumerate(USAGE.read_text().splitlines(), 1)
    marked = {number for number, line in lines if line.endswith("# refused")}
    errors = checker(tmp_path)
    assert {number: errors[number] for number in errors.keys() - marked} == {}
    assert errors.keys() == marked
