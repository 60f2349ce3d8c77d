"""What each Lua file says that it takes from others is just what it does take."""

import re
from pathlib import Path

import pytest

from latchwork.backends.redis import scripts
from tests.kernels.lua_names import declared_and_free

FILES = {file.stem: file.read_text() for file in Path(scripts.__file__).parent.glob("lua/*.lua")}
SCRIPTS = [*scripts.all_scripts(), scripts.BARRED, "confirmed"]


def stated(part):
    lines = re.findall(r"(?m)^-- From (\w+)\.lua: (.*)", FILES[part])
    return {name: source for source, names in lines for name in names.split(", ")}


@pytest.mark.parametrize("script", SCRIPTS)
def test_each_name_comes_from_the_file_that_is_stated(script):
    parts, source_of = ["start", *scripts.parts_of(script)], {}
    for part in parts:
        declared, free = declared_and_free(FILES[part])
        assert free == stated(part).keys(), part
        for name, source in stated(part).items():
            if source in parts:  # Or else another file is in its place.
                assert source_of.get(name) == source, (part, name)
        source_of |= dict.fromkeys(declared, part)


def test_every_file_is_in_a_script():
    assert {part for script in SCRIPTS for part in scripts.parts_of(script)} == {*FILES} - {"start"}


@pytest.mark.parametrize("script", scripts.all_scripts())
def test_the_build_leaves_no_name_unknown(script):
    source = scripts.all_scripts()[script].source
    code = re.sub(r"""--.*|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""", "", source)
    own = re.findall(r"local ([A-Z_, ]+) =", code)
    assert set(re.findall(r"\b[A-Z]\w+", code)) <= {"KEYS", "ARGV", *", ".join(own).split(", ")}
    # Only the script that describes keys never writes.
    assert declared_and_free(code)[1] == ({"put"} if script == "admin" else set())


@pytest.mark.parametrize("script", ["grant", "rate", "cell", "queue", "topic"])
def test_fast_paths_come_before_the_kernels_functions(script):
    parts = scripts.parts_of(script)
    assert 0 < max(at for at, part in enumerate(parts) if "_fast" in part) < parts.index("store")


def test_a_name_is_free_outside_the_scope_that_declares_it():
    source = "local function f(a) local b = {c = d} return a.e end for g in h do end return b, g"
    assert declared_and_free(source) == ({"f"}, {"b", "d", "g", "h"})
