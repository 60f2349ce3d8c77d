"""Each release's stored samples still open, and together they hold every kind of row."""

import inspect
import json
import re
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

import latchwork as lw
from latchwork.backends.redis import scripts
from latchwork.cli.backup import files
from latchwork.engine.engine import PROCESSES, ROW_TYPES
from latchwork.engine.kernels import KERNELS
from latchwork.server.cluster import layout
from latchwork.server.journals import sqlite_schema
from tests.formats.contents import PARTS
from tests.formats.formats import FORMATS
from tests.formats.stage import Stage
from tests.manual.pages import ROOT

RELEASES = sorted(Path(__file__).with_name("samples").iterdir())
CURE = "add it to tests/formats/contents.py if need be, and run `make samples`"


def samples(name):
    """A release needs none of a format that it has left as it was."""
    return [path for release in RELEASES if (path := release / FORMATS[name].FILE).exists()]


def check(name, release, directory, is_still, etcd=None):
    path = release / FORMATS[name].FILE
    facts = json.loads((release / f"{name}.facts.json").read_text())
    with FORMATS[name].loaded(path, directory, is_still, etcd) as place, Stage(*place) as stage:
        for part in [part for part in PARTS if part in facts]:
            if is_still:
                PARTS[part].check(stage, **facts[part])
            else:
                PARTS[part].check_years_later(stage.client, **facts[part])


@pytest.mark.parametrize("is_still", [True, False], ids=["at once", "years later"])
@pytest.mark.parametrize(
    ("release", "name"),
    [(path.parent, name) for name in FORMATS for path in samples(name)],
    ids=lambda value: Path(value).name,
)
def test_a_sample_opens_with_every_value(release, name, is_still, tmp_path, request):
    etcd = request.getfixturevalue("shared_etcd") if name == "etcd" else None
    check(name, release, tmp_path, is_still, etcd)


def test_the_command_makes_a_sample_that_opens(tmp_path):
    command = [sys.executable, "-m", "tests.formats", "--only=redis", f"--into={tmp_path}"]
    subprocess.run(command, cwd=ROOT, check=True)
    check("redis", tmp_path / lw.__version__, tmp_path, is_still=True)


@pytest.mark.parametrize("name", FORMATS)
def test_this_release_has_a_sample_with_every_part(name):
    facts = Path(__file__).with_name("samples") / lw.__version__ / f"{name}.facts.json"
    assert json.loads(facts.read_text()).keys() == PARTS.keys(), CURE


@pytest.mark.parametrize("name", ["sqlite", "backup", "etcd"])
def test_every_kind_of_row_is_in_a_sample_with_all_its_fields(name):
    never_stored = {
        f"{kind}.line"  # Each kernel inherits a wait queue, but some never use it.
        for kind, kernel in KERNELS.items()
        if "open_wait_queue" not in inspect.getsource(kernel)
    } | ({PROCESSES} if name != "sqlite" else set())
    stored = {
        (kind, len(msgspec.msgpack.decode(data)))
        for path in samples(name)
        for kind, data in FORMATS[name].rows(path)
    }
    wanted = {(kind, len(row.__struct_fields__)) for kind, row in ROW_TYPES.items()}
    assert {(kind, n) for kind, n in wanted - stored if kind not in never_stored} == set(), CURE


def test_every_field_that_a_script_names_is_in_a_sample():
    """Fields with computed names, such as dedup records, are covered by the values' checks."""
    stored, missing = [FORMATS["redis"].fields(path) for path in samples("redis")], set()
    for kernel in KERNELS:
        fields = {field for one in stored for field in one.get(scripts.FORMAT + kernel, ())}
        shared = ["dedup", "wait_queue", "persistent", "timetable", "store"]
        parts = [part for part in scripts.parts_of(kernel) if part not in shared]
        source = "\n".join(map(scripts._read, parts))
        named = re.findall(r"\bput\('([^']+)'( \.\.)?", source)
        named += [(name, "") for name in re.findall(r"'HSET', key, .*?'(\w+)', \w+\)", source)]
        assert named
        missing |= {
            (kernel, name)
            for name, is_prefix in named
            if not any(f.startswith(name) if is_prefix else f == name for f in fields)
        }
    assert missing == set(), CURE


def test_every_table_and_every_kind_of_etcd_key_is_in_a_sample():
    tables = {
        n for p in samples("sqlite") for n, rows in FORMATS["sqlite"].tables(p).items() if rows
    }
    assert set(re.findall(r"CREATE TABLE (\w+)", sqlite_schema._SCHEMA)) <= tables, CURE
    keys = layout.Keys("sample")
    stored = [keys.prefix + k.encode() for p in samples("etcd") for k in FORMATS["etcd"].pairs(p)]
    for name, start in vars(keys).items():
        # A node is listed only while it runs.
        assert name == "nodes" or any(key.startswith(start) for key in stored), f"{name}: {CURE}"


def test_each_formats_present_version_has_a_sample():
    user_versions = {int.from_bytes(path.read_bytes()[60:64]) for path in samples("sqlite")}
    heads = [json.loads(FORMATS["etcd"].pairs(path)["head"]) for path in samples("etcd")]
    assert sqlite_schema.FORMAT_VERSION in user_versions, CURE
    assert layout.FORMAT_VERSION in {head["format"] for head in heads}, CURE
    assert set(layout.Head.__struct_fields__) in [set(head) for head in heads], CURE
    assert any(path.read_bytes().startswith(files._FIRST_LINE) for path in samples("backup")), CURE
