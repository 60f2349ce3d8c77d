from django import test

import latchwork as lw

lock = lw.lock("a", wait=0)


def take(guard=lock):
    with guard as hold:
        return hold


def raises(kind, text=""):
    return test.SimpleTestCase().assertRaisesMessage(kind, text)


class Sandboxed:
    def setUp(self):
        self.box = self.enterContext(lw.testing.sandbox())


class WithDatabases(Sandboxed):
    databases = frozenset({"default", "other"})
