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
import tempfile
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from tests.support import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]

PYTHONS = ["3.11", "3.12", "3.13"]
CORE = "cli contract guards integrations kernels primitives processes client server settings"
FOR_LOWEST = [
    "tests/cluster",
    "tests/console/test_authentication.py",
    "tests/observability",
    "tests/redis",
    "-Wignore::DeprecationWarning",  # Old libraries use what their own dependencies deprecate.
    "-Wignore::PendingDeprecationWarning",
    # It needs grpcio-tools.
    "--deselect=tests/server/test_frames.py::test_the_compiled_descriptor_matches_the_proto",
]
# They check the source, or would hold a dependency above its floor.
UNWANTED_TOOLS = re.compile(
    r"latchwork|mypy|pyright|playwright|ruff|import-linter|grpcio-tools|.*(types|stubs)"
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


def floors(extras):
    """Where an extra asks for more than the package does, that is the floor."""
    found = {}
    lines = [*PROJECT["dependencies"], *(line for extra in extras for line in EXTRAS[extra])]
    for requirement in map(Requirement, lines):
        if requirement.name != PROJECT["name"]:
            bounds = [bound.version for bound in requirement.specifier if bound.operator == ">="]
            assert bounds, f"{requirement} declares no lowest version"
            found.setdefault(requirement.name, []).extend(map(Version, bounds))
    return ["--editable", ".", *(f"{name}=={max(bounds)}" for name, bounds in found.items())]


def plan(target, directory):
    """The Python, what to install, and the module to run."""
    tools = [tool for tool in EXTRAS["dev"] if not UNWANTED_TOOLS.match(tool)]
    core = ["pytest", "--quiet", *(f"tests/{name}" for name in CORE.split())]
    if target == "lowest":
        return PYTHONS[0], tools + floors(EXTRAS.keys() - {"dev", "bench"}), core + FOR_LOWEST
    if target == "lowest-bare":  # The tests need extras, which raise some of the package's floors.
        return PYTHONS[0], floors([]), ["latchwork", "demo", "--url", f"local://{directory}"]
    pinned = ["--editable", ".[all]", "--constraint", "constraints.txt", "grpcio-tools"]
    return target, tools + pinned, core


def passes(target):
    environment = ROOT / ".venv" / "versions" / target
    with tempfile.TemporaryDirectory() as directory:
        version, packages, check = plan(target, directory)
        subprocess.run([find_python(version), "-m", "venv", environment], check=True)
        install = ["pip", "install", "--quiet", "--disable-pip-version-check", *packages]
        return not any(
            subprocess.run([environment / "bin" / "python", "-m", *step], cwd=ROOT).returncode
            for step in (install, check)
        )


if __name__ == "__main__":
    targets = sys.argv[1:] or [*PYTHONS, "lowest", "lowest-bare"]
    results = {target: passes(target) for target in targets}
    for target, has_passed in results.items():
        print(f"{target}: {'passed' if has_passed else 'FAILED'}")
    sys.exit(not all(results.values()))
