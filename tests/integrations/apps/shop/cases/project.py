"""Management commands, and the setting."""

import io

from django import test
from django.core import checks
from django.core.management import CommandError, call_command

import latchwork as lw
from tests.integrations.apps.shop.cases.common import Sandboxed, lock, raises, take


class Commands(Sandboxed, test.SimpleTestCase):
    def test_a_guarded_command(self):
        assert call_command("restock", "7", stdout=io.StringIO()) == "latchwork:lock:restock:7"
        for trouble, status in (
            (lambda: self.box.hold_elsewhere("restock:7"), 75),
            (self.box.outage, 69),
        ):
            with trouble(), raises(CommandError, "restock:7") as caught:
                call_command("restock", "7")
            assert caught.exception.returncode == status


class TheSetting(test.SimpleTestCase):
    def problems(self, **settings):
        with self.settings(**settings):
            found = checks.run_checks(tags=["latchwork"], include_deployment_checks=True)
        return [f"{problem.id} {problem.msg}" for problem in found]

    def test_it_configures_the_default_client(self):
        with self.settings(LATCHWORK={"URL": "memory://", "NAMESPACE": "shop"}):
            assert lock.key == "shop:lock:a"
        assert lw.default_client().settings.kinds["lock"].lease == 20

    def test_the_check_names_each_mistake(self):
        assert self.problems(LATCHWORK="local:///never/opened") == []
        for setting, expected in [
            (7, "E001 LATCHWORK must be a URL or a dict"),
            ("reddis://:secret@host", "E001 the URL's scheme 'reddis' is unknown"),
            ({"url": "local://", "lock": {"leese": 1}}, "did you mean lock.lease?"),
            ({"url": "local://", "trusted_proxies": "*"}, "E001 trusted_proxies takes"),
            ({"url": "local://", "request_limit": "often"}, "E001 request_limit is unusable"),
            ("memory://", "W001 memory:// covers one process"),
        ]:
            [problem] = self.problems(LATCHWORK=setting)
            assert expected in problem, problem
            assert "secret" not in problem
        limited = {"url": "local://", "request_limit": "1/second"}
        assert "E002" in self.problems(LATCHWORK=limited, MIDDLEWARE=[])[0]

    def test_a_mistake_also_fails_the_first_use(self):
        with self.settings(LATCHWORK={"ulr": "memory://"}), raises(lw.ConfigError, "url?"):
            take()
