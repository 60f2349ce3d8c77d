"""What users install works outside the checkout. This needs pip to reach a package index."""

import os
import shutil
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

from tests.support import ROOT
from tests.support.servers import LocalServer

pytestmark = pytest.mark.timeout(300)


def run(*command, cwd, check=True):
    foreign = ("GIT_", "PYTHONPATH")  # Either would lead back to the checkout.
    env = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert not (check and done.returncode), done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A commit of the working tree, so that what is tested is what is being edited."""
    copy = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "src", copy / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for file in ROOT.iterdir():
        if file.is_file() and file.name != ".git":
            shutil.copy(file, copy)
    author = ["-c", "user.name=tests", "-c", "user.email=tests@example.invalid"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "All"]):
        run("git", *author, *step, cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    """Built from the source distribution, so that it proves both."""
    out = tmp_path_factory.mktemp("dist")
    build = [sys.executable, "-m", "hatchling", "build", "--directory", out, "--target"]
    run(*build, "sdist", cwd=repository)
    run("tar", "xf", *out.glob("*.tar.gz"), "--strip-components=1", cwd=out)
    run(*build, "wheel", cwd=out)
    [built] = out.glob("*.whl")
    return built


def test_the_wheel_carries_every_file_of_the_package(wheel):
    files = [path for path in (ROOT / "src" / "latchwork").rglob("*") if path.is_file()]
    wanted = {str(path.relative_to(ROOT / "src")) for path in files if path.suffix != ".pyc"}
    assert {".lua", ".proto", ".binpb", ".typed"} <= {Path(name).suffix for name in wanted}
    wanted = wanted - {"latchwork/testing/plugin.py"} | {"pytest_latchwork.py"}
    with zipfile.ZipFile(wheel) as archive:
        assert not wanted - set(archive.namelist())


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """It never has more than Latchwork and what that declares. Each test removes Latchwork."""
    directory = tmp_path_factory.mktemp("environment")
    venv.create(directory)
    return directory


@pytest.mark.parametrize("source", ["wheel", "repository"])
def test_a_clean_install_runs_the_demo(source, environment, request, tmp_path):
    path = request.getfixturevalue(source)
    python, latchwork = environment / "bin" / "python", environment / "bin" / "latchwork"
    pip = [sys.executable, "-m", "pip", "--python", python, "--disable-pip-version-check"]
    assert not latchwork.exists()
    request.addfinalizer(lambda: run(*pip, "uninstall", "--yes", "latchwork", cwd=tmp_path))
    package = path if source == "wheel" else f"git+file://{path}"
    run(*pip, "install", "--no-compile", "-c", ROOT / "constraints.txt", package, cwd=tmp_path)
    with LocalServer(tmp_path / "local") as server:
        run(latchwork, "demo", "--url", server.url, cwd=tmp_path)
    for extra in ("celery", "django", "fastapi", "flask", "starlette"):
        importing = f"import latchwork.integrations.{extra}"
        failure = run(python, "-c", importing, cwd=tmp_path, check=False).stderr
        assert failure.endswith(f"pip install 'latchwork[{extra}]'\n")
