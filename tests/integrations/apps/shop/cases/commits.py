"""What TestCase's own transaction would hide: real commits, and connections that close."""

from django import test
from django.db import IntegrityError, connection, transaction
from django.db.transaction import TransactionManagementError, atomic

import latchwork as lw
from latchwork.integrations.django import locked_atomic
from tests.integrations.apps.shop.cases.common import WithDatabases, lock, raises, take
from tests.integrations.apps.shop.models import Sale


class RealCommits(WithDatabases, test.TransactionTestCase):
    def test_it_is_held_during_the_commit_and_free_for_callbacks(self):
        seen = []

        def note(statement):
            if statement == "COMMIT":
                seen.append(lock.locked())

        for block in (atomic(), locked_atomic("a", reentrant=True)):
            with block:
                connection.connection.set_trace_callback(note)
                transaction.on_commit(lambda: seen.append(lock.locked()))
                take(lock.with_options(reentrant=True))
            connection.connection.set_trace_callback(None)
        assert seen == [True, False, True, False]

    def test_a_failing_commit_or_callback_releases(self):
        with connection.cursor() as cursor:
            cursor.execute(
                "CREATE TABLE child (id REFERENCES shop_sale DEFERRABLE INITIALLY DEFERRED)"
            )
            with raises(IntegrityError), atomic():
                take()
                cursor.execute("INSERT INTO child VALUES (404)")
        assert not lock.locked()
        with raises(ZeroDivisionError), atomic():
            transaction.on_commit(lambda: 1 / 0)
            take()
        assert not lock.locked()

    def test_closing_the_connection_releases(self):
        with atomic():
            take()
            connection.close()
            assert not lock.locked()
            take()
        assert not lock.locked()

    def test_a_forbidden_commit_does_not_release(self):
        with atomic():
            take()
            for forbidden in (transaction.commit, transaction.rollback):
                with raises(TransactionManagementError):
                    forbidden()
            assert lock.locked()

    def test_transactions_managed_by_hand(self):
        self.addCleanup(connection.close)
        transaction.set_autocommit(False)
        take()
        Sale.objects.create()
        self.box.lose("a")
        with raises(lw.LockLost):
            transaction.commit()
        assert not Sale.objects.exists()
        for end in (transaction.commit, transaction.rollback, connection.close):
            with atomic():
                take()
            assert lock.locked()
            end()
            assert not lock.locked()
