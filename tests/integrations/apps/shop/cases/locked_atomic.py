import asyncio
import contextlib

from django import test
from django.db import connection
from django.db.transaction import atomic

import latchwork as lw
from latchwork.integrations.django import locked_atomic
from tests.integrations.apps.shop.cases.common import WithDatabases, lock, raises
from tests.integrations.apps.shop.models import Sale


class Rules(WithDatabases):
    """They hold alike in production and under TestCase's own transaction."""

    def test_locked_atomic_commits_and_releases(self):
        @locked_atomic("order:{number}", using="other")
        def sell(number):
            Sale.objects.using("other").create()
            return lw.current().key

        assert sell(7) == "latchwork:lock:order:7"
        with locked_atomic(lock) as hold:
            assert connection.in_atomic_block
            assert lw.current() is hold
        assert Sale.objects.using("other").count() == 1
        assert not lw.lock("a", "order:7").locked()

    def test_locked_atomic_rolls_back_if_the_hold_was_lost(self):
        def sell():
            Sale.objects.create()
            self.box.lose("a")

        for around in (contextlib.nullcontext, atomic):
            for on_lost in ("raise", "ignore"):
                guard = locked_atomic("a", on_lost=on_lost)
                with contextlib.suppress(lw.LockLost), around():
                    with raises(lw.LockLost), guard:
                        sell()
                    with raises(lw.LockLost):
                        guard(sell)()
                    assert not Sale.objects.exists()

    def test_locked_atomic_leaves_nothing_when_it_cannot_begin(self):
        with self.box.hold_elsewhere("a"), raises(lw.Busy), locked_atomic("a", wait=0):
            raise AssertionError
        with atomic(), raises(RuntimeError, "durable"), locked_atomic("a", durable=True):
            raise AssertionError
        assert not lock.locked()
        with raises(TypeError, "sync_to_async"):
            locked_atomic("a")(asyncio.sleep)


class UnderTestCase(Rules, test.TestCase):
    pass


class InProduction(Rules, test.TransactionTestCase):
    pass
