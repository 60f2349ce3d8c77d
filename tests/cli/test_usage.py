import subprocess
import sys

import pytest

from tests.support import LATCHWORK


def latchwork(*arguments):
    command = [*LATCHWORK, *arguments]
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


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"google.protobuf", "latchwork.server", "uvloop", "starlette"}),
        (["run", "a", "--url", "memory://", "true"], {"google.protobuf", "rich"}),
        (["ls", "--url", "memory://"], {"google.protobuf", "latchwork.cli.run"}),
    ],
)
def test_a_command_imports_only_what_it_needs(arguments, unwanted):
    program = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules)); "
        "from latchwork.cli.main import main; main()"
    )
    result = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True)
    loaded = set(result.stdout.decode().splitlines()[-1].split())
    assert "typer" in loaded
    assert not unwanted & loaded


def test_a_misspelt_command_is_named():
    result = latchwork("stauts")
    assert result.returncode == 2
    assert "No such command 'stauts'" in result.stderr
