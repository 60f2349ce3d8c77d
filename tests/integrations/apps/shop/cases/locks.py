"""A lock that is taken in a transaction lasts until that ends."""

import asyncio
import contextlib
import threading
import warnings
from unittest import mock

from asgiref.sync import async_to_sync, sync_to_async
from celery import Celery
from celery.contrib.django.task import DjangoTask
from django import test
from django.db import transaction
from django.db.transaction import atomic

import latchwork as lw
from latchwork.integrations.celery import GuardedTask
from latchwork.integrations.django import outside_transactions
from tests.integrations.apps.shop.cases.common import WithDatabases, lock, raises, take
from tests.integrations.apps.shop.models import Sale


class Rules(WithDatabases):
    """They hold alike in production and under TestCase's own transaction."""

    def test_with_no_transaction_a_lock_ends_with_its_block(self):
        take()
        assert not lock.locked()

    def test_every_way_to_lock_lasts_until_the_commit(self):
        ways = [take, lock(lambda: None), lambda: lock.run(int), lambda: lock.acquire().release()]
        for way in ways:
            with atomic():
                way()
                self.box.advance("5m")
                assert lock.locked()
                assert not lock.owned()
            assert not lock.locked()

    def test_a_rollback_releases(self):
        with raises(ZeroDivisionError), atomic():
            take()
            raise ZeroDivisionError
        assert not lock.locked()
        with atomic():
            take()
            transaction.set_rollback(True)
            assert lock.locked()
        assert not lock.locked()

    def test_a_savepoint_does_not_release(self):
        for savepoint in (True, False):
            with atomic():
                with atomic(savepoint=savepoint):
                    take()
                with contextlib.suppress(ZeroDivisionError), atomic(savepoint=savepoint):
                    take(lw.lock("b"))
                    raise ZeroDivisionError
                assert lock.locked()
                assert lw.lock("b").locked()
            assert not lock.locked()
            assert not lw.lock("b").locked()

    def test_it_waits_for_every_database(self):
        with atomic():
            with atomic("other"):
                take()
            assert lock.locked()
            with atomic("other"):
                take()
        assert not lock.locked()

    def test_a_lock_around_a_transaction_ends_with_its_block(self):
        with lock:
            with atomic():
                pass
            assert lock.locked()
        assert not lock.locked()

    def test_a_hold_that_outlives_the_transaction_stays(self):
        with atomic():
            hold = lock.acquire()
        hold.check()
        lock.release()
        assert not lock.locked()

    def test_the_same_lock_can_be_taken_again(self):
        with atomic():
            assert take().token == take().token
            assert lock.or_skip()(lambda: "ran")() == "ran"
            both = take(lw.lock("b", "a", wait=0))
            assert both.key == lock.key
            assert take(lw.lock("b", wait=0)).token == both.token
        assert not lw.lock("a", "b").locked()
        assert take().token > both.token

    def test_a_refused_multi_lock_keeps_what_the_transaction_had(self):
        with atomic(), self.box.hold_elsewhere("b"):
            take()
            assert lw.lock("a", "b").try_acquire() is None
            with raises(lw.Busy):
                take(lw.lock("a", "b", wait=0))
            assert lock.locked()
            take()
        assert not lock.locked()

    def test_nesting_needs_reentrant_as_it_does_elsewhere(self):
        again = lock.with_options(reentrant=True)
        with atomic():
            with lock, raises(lw.Busy, "caller's own"):
                take()
            with again, again:
                pass
        with again, atomic():
            take(again)
        assert not lock.locked()

    def test_reading_and_writing(self):
        shared = lw.rwlock("a", wait=0)
        with atomic():
            with shared.read, shared.read:
                pass
            with raises(lw.Deadlock, "take the write lock first"):
                take(shared.write)
        with atomic():
            with shared.write as hold:
                hold.downgrade()
            take(shared.read)
            with outside_transactions():
                assert shared.read.try_acquire() is None
        assert not lock.locked()

    def test_another_thread_does_not_share_it(self):
        got = []
        with atomic():
            take()
            thread = threading.Thread(target=lambda: got.append(lock.try_acquire()))
            thread.start()
            thread.join()
        assert got == [None]

    def test_coroutines_within_a_transaction_take_turns(self):
        inside = []

        @lw.lock("a", wait=5)
        async def sell():
            inside.append(None)
            await asyncio.sleep(0.005)
            await Sale.objects.acreate()
            assert len(inside) == 1
            inside.pop()

        async def sell_three():
            await asyncio.gather(sell(), sell(), sell())

        with atomic():
            async_to_sync(sell_three)()
            assert lock.locked()
        assert not lock.locked()
        assert Sale.objects.count() == 3

    async def test_an_async_view_keeps_it_only_for_its_own_transaction(self):
        def work():
            with atomic():
                take()
                return lock.locked()

        assert await sync_to_async(work)()
        async with lock:
            pass
        assert not await lock.locked.aio()

    def test_semaphores_and_what_opts_out_are_not_kept(self):
        with atomic():
            take(lw.semaphore("a", 1))
            with outside_transactions():
                take()
            assert lw.semaphore("a", 1).available() == 1
            assert not lock.locked()

    def test_a_hold_can_be_detached(self):
        with atomic():
            ticket = lock.acquire().detach("1m")
        assert lock.locked()
        lw.release(ticket)

    def test_a_condition_gives_it_back_to_the_transaction(self):
        with atomic():
            with lock, raises(lw.Timeout):
                lock.condition().wait(0.001)
            assert lock.locked()
            take()
        assert not lock.locked()

    def test_a_loss_before_the_commit_rolls_back(self):
        with raises(lw.LockLost), atomic():
            with lock:
                Sale.objects.create()
            self.box.lose("a")
        assert not Sale.objects.exists()

    def test_a_loss_is_told_as_on_lost_says(self):
        for on_lost, told in (("warn", 1), ("ignore", 0)):
            with warnings.catch_warnings(record=True, action="always") as seen, atomic():
                take(lock.with_options(on_lost=on_lost))
                Sale.objects.create()
                self.box.lose("a")
            assert len(seen) == told
        assert Sale.objects.count() == 2

    def test_an_outage_at_the_commit_does_not_fail_it(self):
        with self.assertLogs("latchwork"), atomic():
            take()
            Sale.objects.create()
            outage = self.box.outage()
        outage.end()
        assert Sale.objects.exists()
        assert not lock.locked()

    def test_an_interrupted_release_does_not_strand_the_others(self):
        with raises(KeyboardInterrupt), contextlib.ExitStack() as later, atomic():
            take(lw.lock("a", "b", "c"))
            backend = lw.default_client().__session__().backend
            later.enter_context(mock.patch.object(backend, "call", side_effect=KeyboardInterrupt))
        self.box.advance("1m")
        assert not lw.lock("a", "b", "c").locked()

    def test_a_unique_celery_task_can_be_sent(self):
        class Base(GuardedTask, DjangoTask):
            pass

        with Celery(broker="memory://", task_cls=Base, set_as_current=False) as app:

            @app.task(unique=True, shared=False)
            def job():
                pass

            with atomic():
                assert job.delay().id is not None
                assert job.delay().id is None
                job.delay_on_commit()
            assert job.delay().id is None

    def test_a_request_releases_however_it_ends(self):
        client = test.Client(raise_request_exception=False)
        assert client.get("/count/0").status_code == 200
        assert client.get("/fail").status_code == 500
        assert not lw.lock("count").locked()
        assert Sale.objects.count() == 1


class UnderTestCase(Rules, test.TestCase):
    def test_on_commit_callbacks_are_only_the_applications(self):
        with self.captureOnCommitCallbacks() as callbacks, atomic():
            take()
        assert callbacks == []


class InProduction(Rules, test.TransactionTestCase):
    pass
