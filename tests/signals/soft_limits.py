"""Celery's own soft time limit, on a real prefork worker, in tasks that do nothing but guard."""

import functools
import os
import random
import sys
import time

from celery import Celery
from celery.exceptions import SoftTimeLimitExceeded

import latchwork as lw
from tests.integrations.hosts import Host
from tests.signals import scenarios
from tests.signals.alarms import Faults
from tests.support.servers import RedisServer

_KINDS = [
    *(scenarios.With, scenarios.MultiLock, scenarios.Reentry, scenarios.Semaphore),
    *(scenarios.Decorator, scenarios.WithAcquire, scenarios.ByHand),
    *(scenarios.WithClaim, scenarios.ClaimByHand),
]
_TASKS_PER_ROUND = 50
_TIMEOUT = 60


class _Run:
    """The state of the worker's one child."""

    def __init__(self):
        self.faults, self.struck = Faults(), []

    @functools.cached_property
    def client(self):
        return lw.Client()


def make_app(url):
    app, run = Celery("limited", broker=url, backend=url, set_as_current=False), _Run()

    def repeat(scenario):
        ends_at = time.monotonic() + 5
        while time.monotonic() < ends_at:
            scenario.work()

    @app.task(name="work", ignore_result=True, shared=False)
    def work(name, kind):
        scenario = _KINDS[kind](run, name)
        try:
            repeat(scenario)
        except SoftTimeLimitExceeded as error:
            run.struck.append((scenario, error))
        except Exception as error:
            run.faults.note(f"replaced by {type(error).__name__}", error)
        else:
            run.faults.note("swallowed")
        scenario.recover()

    @app.task(name="count", shared=False)
    def count():
        """A limit that strikes before the task's body has begun does not count."""
        return len(run.struck) + run.faults.total()

    @app.task(name="audit", shared=False)
    def audit():
        time.sleep(scenarios.LEASE + 0.5)
        for scenario, error in run.struck:
            if fault := scenario.fault():
                run.faults.note(f"{type(scenario).__name__}: {fault}", error)
        with run.client.lock("renewed", lease=scenarios.LEASE):
            time.sleep(scenarios.LEASE + 0.1)
        return run.faults.summary()

    return app


app = make_app(os.environ.get("LATCHWORK_URL"))


class _Worker(Host):
    READY = r"celery@\S+ ready"
    python = sys.executable

    def command(self):
        return [self.python if word == sys.executable else word for word in super().command()]

    def arguments(self):
        quiet = ["--without-mingle", "--without-gossip", "--loglevel", "INFO"]
        pool = ["--pool", "prefork", "--concurrency", "1"]
        return ["celery", "--app", __name__, "worker", *pool, *quiet]


def limit_tasks(directory, count, seed, python):
    chance = random.Random(seed)
    with RedisServer(f"{directory}/redis") as redis, make_app(redis.url) as sender:
        worker = _Worker(f"{directory}/worker", redis.url)
        worker.python = python
        with worker:
            sent = struck = 0
            while struck < count:
                assert sent < 2 * count + _TASKS_PER_ROUND, "too few limits strike within tasks"
                for number in range(sent, sent := sent + _TASKS_PER_ROUND):
                    arguments = f"n{number}", chance.randrange(len(_KINDS))
                    limit = chance.uniform(0.005, 0.015)
                    sender.send_task("work", arguments, soft_time_limit=limit, ignore_result=True)
                struck = sender.send_task("count").get(_TIMEOUT)
            return sender.send_task("audit").get(_TIMEOUT + count / 100)
