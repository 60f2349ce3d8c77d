import subprocess
import sys

import pytest


def latchwork(*arguments):
    command = [sys.executable, "-m", "latchwork", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize(("arguments", "cause"), [(["ls", "--nope"], "--nope"), (["show"], "NAME")])
def test_a_slip_on_the_command_line_gets_one_line(arguments, cause):
    result = latchwork(*arguments)
    [line] = result.stderr.splitlines()
    assert result.returncode == 2
    assert cause in line
    assert line.endswith(f"(see `latchwork {arguments[0]} --help`)")


def test_without_arguments_it_lists_its_commands():
    result = latchwork()
    assert result.returncode == 0
    assert "serve" in result.stdout
