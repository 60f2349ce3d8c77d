"""Django is set up once in a process, so each test here has a process of its own."""

import os
import re
import subprocess
import sys

import pytest

import latchwork as lw
from tests.integrations.hosts import APPS, environment
from tests.support import ROOT
from tests.support.children import run_child

SETTING = {"LATCHWORK": {"namespace": "shop"}}
APP = {"INSTALLED_APPS": ["latchwork.integrations.django"]}


def test_the_cases_pass_under_djangos_runner(tmp_path):
    cases = [f"{APPS}.shop.cases", "--pattern=*.py", f"--top-level-directory={ROOT}"]
    run = subprocess.run(
        [sys.executable, "-m", "django", "test", *cases],
        env={**os.environ, **environment(tmp_path, LATCHWORK_URL="memory://")},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    assert int(re.search(r"Ran (\d+) tests", run.stderr)[1]) >= 62


def first_lock_of_a_project(settings, earlier):
    import django
    import django.conf
    from django.db import transaction

    lock = lw.lock("a")
    exec(earlier)
    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}
    django.conf.settings.configure(DATABASES={"default": database}, **settings)
    django.setup()
    with transaction.atomic():
        lock.run(int)
        within = lock.locked()
    return [lock.key, within, lock.locked()]


@pytest.mark.parametrize(
    ("settings", "earlier", "namespace"),
    [
        (SETTING, "", "shop"),
        (APP, "", "latchwork"),
        (APP | SETTING, "lw.lock('before the set-up').run(int)", "shop"),
        (APP | SETTING, "lw.configure(namespace='chosen')", "chosen"),
    ],
)
def test_the_setting_or_the_app_is_enough(settings, earlier, namespace):
    got = run_child(first_lock_of_a_project, settings, earlier, env={"LATCHWORK_URL": "memory://"})
    assert got == [f"{namespace}:lock:a", True, False]


def first_use_in_a_sandbox(settings):
    import django
    import django.conf

    django.conf.settings.configure(**settings)
    django.setup()
    with lw.testing.sandbox() as box, box.hold_elsewhere("a"):
        return [lw.lock("a").key, lw.lock("a").locked()]


def test_hold_elsewhere_may_be_the_first_use():
    assert run_child(first_use_in_a_sandbox, APP | SETTING) == ["shop:lock:a", True]
