"""Runs the core tests on each Python that we support, and with our lowest dependency versions.

    make test-versions                  # all of them
    make test-versions ON="3.13 lowest"

Each gets an environment under .venv/versions/, which later runs reuse.
"""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]

PYTHONS = ["3.11", "3.12", "3.13"]
CORE = "cli contract guards integrations kernels primitives processes runtime server settings"
FOR_LOWEST = [
    "tests/observability",
    "tests/redis",
    "-Wignore::DeprecationWarning",  # Old libraries use what their own dependencies deprecate.
    # It needs grpcio-tools.
    "--deselect=tests/server/test_frames.py::test_the_compiled_descriptor_matches_the_proto",
]
# They check the source, or would hold a dependency above its floor.
UNWANTED_TOOLS = re.compile(
    r"latchwork|mypy|pyright|ruff|import-linter|grpcio-tools|.*(types|stubs)"
)


def find_python(version):
    pyenv = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser()
    for python in [f"python{version}", *pyenv.glob(f"versions/{version}.*/bin/python")]:
        # A shim of pyenv's is on the PATH even when it cannot run.
        if (
            shutil.which(python)
            and not subprocess.run([python, "-V"], capture_output=True).returncode
        ):
            return python
    sys.exit(f"Python {version} is neither on the PATH nor in pyenv")


def floors():
    extras = [line for name in EXTRAS.keys() - {"dev", "bench"} for line in EXTRAS[name]]
    for requirement in map(Requirement, [*PROJECT["dependencies"], *extras]):
        if requirement.name != PROJECT["name"]:
            lowest = [bound.version for bound in requirement.specifier if bound.operator == ">="]
            assert lowest, f"{requirement} declares no lowest version"
            yield f"{requirement.name}=={lowest[0]}"


def passes(target):
    is_lowest, directory = target == "lowest", ROOT / ".venv" / "versions" / target
    python = directory / "bin" / "python"
    creator = find_python(PYTHONS[0] if is_lowest else target)
    subprocess.run([creator, "-m", "venv", directory], check=True)
    tools = [tool for tool in EXTRAS["dev"] if not UNWANTED_TOOLS.match(tool)]
    pins = list(floors()) if is_lowest else ["--constraint", "constraints.txt", "grpcio-tools"]
    install = ["install", "--quiet", "--disable-pip-version-check", "--editable", ".[all]"]
    if subprocess.run([python, "-m", "pip", *install, *tools, *pins], cwd=ROOT).returncode:
        return False
    tests = [f"tests/{name}" for name in CORE.split()] + (FOR_LOWEST if is_lowest else [])
    return not subprocess.run([python, "-m", "pytest", "--quiet", *tests], cwd=ROOT).returncode


if __name__ == "__main__":
    results = {target: passes(target) for target in sys.argv[1:] or [*PYTHONS, "lowest"]}
    for target, has_passed in results.items():
        print(f"{target}: {'passed' if has_passed else 'FAILED'}")
    sys.exit(not all(results.values()))
