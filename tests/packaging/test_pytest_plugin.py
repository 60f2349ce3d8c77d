"""The plugin as another project meets it: through its entry point, with no conftest.py."""

import subprocess
import sys

PROJECT = """
import sys


def test_it_has_cost_no_import_so_far():
    assert "pytest_latchwork" in sys.modules
    assert "latchwork" not in sys.modules


def test_the_fixture_needs_no_url(latchwork_sandbox):
    import latchwork as lw

    latchwork_sandbox.hold_elsewhere("a")
    assert lw.lock("a").locked()


def test_each_test_gets_a_fresh_one(latchwork_sandbox):
    import latchwork as lw

    assert not lw.lock("a").locked()


def test_others_get_none():
    import latchwork as lw
    import pytest

    with pytest.raises(lw.ConfigError):
        lw.lock("a").locked()
"""


def test_a_project_gets_the_fixture_and_pays_only_for_using_it(tmp_path):
    (tmp_path / "test_project.py").write_text(PROJECT)
    command = [sys.executable, "-m", "pytest", "--quiet", "-W", "error"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "4 passed" in run.stdout, run.stdout + run.stderr
    assert run.returncode == 0
