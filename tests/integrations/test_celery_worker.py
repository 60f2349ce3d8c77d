"""With a real prefork worker. Redis is the broker, and Latchwork's backend."""

import os
import signal
import time
import types

import celery
import pytest
from celery.exceptions import TaskRevokedError, WorkerLostError

import latchwork as lw
from tests.integrations.apps.with_celery import make_app
from tests.integrations.hosts import CeleryWorker
from tests.support.servers import RedisServer, eventually

WAIT = 40


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with (
        RedisServer(tmp_path_factory.mktemp("broker")) as redis,
        CeleryWorker(tmp_path_factory.mktemp("worker"), redis.url) as worker,
        make_app(redis.url) as app,
    ):
        yield redis.url, worker, app
        app.control.purge()
        # A result that is collected during a later test would try to reach this Redis again.
        app.backend.remove_pending_result = lambda result: result
        app.backend.result_consumer.stop()
        app.backend.client.connection_pool.disconnect()


@pytest.fixture
def jobs(running):
    url, worker, app = running
    with lw.configure(url, namespace=worker.namespace):
        yield types.SimpleNamespace(app=app, worker=worker, url=url, **app.tasks)


def started(name):
    return lw.queue(f"started:{name}").get(WAIT)


def let_finish(name):
    lw.latch(f"go:{name}", 1).count_down()


def is_dropped(result):
    return result.id is None and result.state == "REJECTED"


def sent_eventually(task, name):
    return eventually(lambda: not is_dropped(r := task.delay(name)) and r, "the claim's end")


def test_a_lock_runs_them_one_at_a_time_and_loses_none(jobs):
    results = [jobs.alone.delay("a") for _ in range(6)]
    assert [result.get(WAIT) for result in results] == [1] * 6


def test_a_duplicate_is_dropped_until_the_task_has_finished(jobs):
    first = jobs.once.apply_async(["b"], countdown=0.3)
    assert is_dropped(jobs.once.delay(name="b"))
    started("b")
    assert is_dropped(jobs.once.delay("b"))
    let_finish("b")
    assert first.get(WAIT) == 1
    with pytest.raises(ZeroDivisionError):
        jobs.once.delay("b", fails=True).get(WAIT)
    assert jobs.once.delay("b").get(WAIT) == 1


def test_a_retry_keeps_the_claim(jobs):
    result = jobs.retried.delay("c")
    while not lw.queue("started:c").size():
        assert is_dropped(jobs.retried.delay("c"))
        time.sleep(0.005)
    assert is_dropped(jobs.retried.delay("c"))
    let_finish("c")
    assert result.get(WAIT) == 1
    assert lw.queue("started:c").size() == 1
    assert jobs.retried.delay("c").get(WAIT) == 1


def test_a_task_that_is_put_back_keeps_the_claim(jobs):
    let_finish("d")
    with lw.lock("once:d"):
        result = jobs.once.delay("d")
        eventually(lambda: result.state == "RETRY", "the deferral")
        assert is_dropped(jobs.once.delay("d"))
    assert result.get(WAIT) == 1


def test_a_shared_limit_burns_no_retries(jobs):
    before = time.time()
    results = [jobs.limited.delay() for _ in range(7)]
    retries, times = zip(*(result.get(WAIT) for result in results), strict=True)
    assert retries == (0,) * 7
    assert max(times) - before > 0.99  # The seventh falls into the third window.


def test_revoking_frees_the_claim_before_the_countdown_ends(jobs):
    let_finish("e")
    result = jobs.once.apply_async(["e"], countdown=600)
    eventually(lambda: f"once[{result.id}] received" in jobs.worker.log.read_text())
    assert is_dropped(jobs.once.delay("e"))
    result.revoke()
    assert sent_eventually(jobs.once, "e").get(WAIT) == 1


def test_a_task_that_is_discarded_on_arrival_frees_the_claim(jobs):
    let_finish("f")
    jobs.app.control.revoke("doomed", reply=True, limit=1, timeout=WAIT)
    jobs.once.apply_async(["f"], task_id="doomed")
    assert sent_eventually(jobs.once, "f").get(WAIT) == 1
    with pytest.raises(TaskRevokedError):
        jobs.once.apply_async(["f"], countdown=0.3, expires=0.1).get(WAIT)
    assert sent_eventually(jobs.once, "f").get(WAIT) == 1


def test_duplicates_in_a_canvas_or_from_send_task_all_run(jobs):
    double = jobs.double
    assert celery.group([double.s(1)] * 3, app=jobs.app).delay().get(WAIT) == [2, 2, 2]
    assert (double.s(0) | double.s() | double.s()).delay().get(WAIT) == 0
    assert celery.chord([double.s(1)] * 2, double.s(), app=jobs.app).delay().get(WAIT) == [2] * 4
    assert jobs.app.send_task("double", [4]).get(WAIT) == 8


def test_a_killed_process_strands_nothing(jobs):
    lost, again = jobs.once.delay("g"), jobs.redelivered.delay("h")
    for pid in [started("g"), started("h")]:
        os.kill(pid, signal.SIGKILL)
    let_finish("g")
    let_finish("h")
    assert sent_eventually(jobs.once, "g").get(WAIT) == 1
    assert again.get(WAIT) == "done"
    with pytest.raises(WorkerLostError):
        lost.get(WAIT)


def test_a_killed_worker_strands_nothing(jobs, tmp_path):
    def send():
        return jobs.once.apply_async(["i"], queue="doomed", ignore_result=True)

    with CeleryWorker(tmp_path, jobs.url, "--queues", "doomed", "--concurrency", "1") as doomed:
        lw.configure(jobs.url, namespace=doomed.namespace)
        send()
        child = started("i")
        doomed.kill()
        os.kill(child, signal.SIGKILL)
    eventually(lambda: not is_dropped(send()), "the claim's end")
    eventually(lambda: not lw.lock("once:i").locked(), "the lock's end")
    lw.close()
