"""Strikes one client again and again, and audits it. It needs a process's main thread."""

import asyncio
import contextlib
import gc
import logging
import random
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import django
from django.conf import settings
from prometheus_client import CollectorRegistry, generate_latest

import latchwork as lw
from tests.signals.alarms import Alarm, Faults, note_unraisable
from tests.signals.scenarios import LEASE, SCENARIOS, STALL_SECONDS

CONNECTIONS = 2
STRIKES_PER_AUDIT = 4000
_SLACK = 0.5
_COLD_SHARE = 0.1  # Of strikes that come straight after the last, and so often meet a dial.


def strike(url, count, seed):
    """Gives the faults, each with its count and an example."""
    logging.getLogger("latchwork").addHandler(logging.NullHandler())
    with tempfile.TemporaryDirectory() as directory:
        database = {"ENGINE": "django.db.backends.sqlite3", "NAME": f"{directory}/db"}
        settings.configure(
            DATABASES={"default": database}, INSTALLED_APPS=["latchwork.integrations.django"]
        )
        django.setup()
        run = Run(url, seed)
        for first in range(0, count, STRIKES_PER_AUDIT):
            last = min(count, first + STRIKES_PER_AUDIT)
            run.audit([run.strike(f"n{number}") for number in range(first, last)])
    return run.faults.summary()


class Run:
    def __init__(self, url, seed):
        self._url, self._namespace = url, f"signals{seed}"
        self.random = random.Random(seed)
        self.alarm, self.faults = Alarm(random.Random(seed)), Faults()
        note_unraisable(self.faults)
        self.loop = asyncio.new_event_loop()
        self._registry = CollectorRegistry()
        self.client, self._other = self.new_client(), self.new_client()
        self.measured_client = self.new_client(metrics=self._registry)
        self.fresh_clients = []
        self.cells = [self.client.atomic_int(f"cell{number}") for number in range(4)]
        for number, cell in enumerate(self.cells):
            cell.set(number)
        self._other.lock("occupied").acquire()
        self._shares = dict(SCENARIOS)
        self._seconds = {}  # How long each scenario's work takes.

    def new_client(self, **settings):
        settings |= {"namespace": self._namespace, "max_connections": CONNECTIONS}
        return lw.Client(self._url, **settings)

    def check_reply(self, expected, got):
        if got != expected:
            self.faults.note("a reply went to the wrong caller", f"{got} for {expected}")

    def strike(self, name):
        [kind] = self.random.choices(list(self._shares), list(self._shares.values()))
        began_at = time.monotonic()
        is_cold = self.random.random() < _COLD_SHARE and kind in self._seconds
        scenario = kind(self, name)
        with self._noting("a later call failed"):
            if not is_cold:
                started_at = time.perf_counter()
                scenario.warm_up()
                took = time.perf_counter() - started_at
                self._seconds[kind] = min(took, 1.2 * self._seconds.get(kind, 0.01))
        seconds = 1.5 * self._seconds.get(kind, 0.01)
        raised, caught = self.alarm.interrupt(scenario.work, seconds, kind.SPARED)
        if caught is None:
            self.faults.note(f"{type(raised).__name__} swallowed", raised)
        elif caught is not raised:
            self.faults.note(f"replaced by {type(caught).__name__}", caught, raised)
        with self._noting("a later call failed"):
            scenario.recover()
        if time.monotonic() > began_at + STALL_SECONDS:
            self.faults.note(f"{kind.__name__}: stalled", raised)
            self._shares[kind] = 0  # Or the run might never end.
        return scenario, time.monotonic(), raised

    def audit(self, strikes):
        for scenario, struck_at, raised in sorted(strikes, key=lambda s: s[1] + s[0].TIMEOUT):
            time.sleep(max(0, struck_at + scenario.TIMEOUT + _SLACK - time.monotonic()))
            with self._noting("a later call failed"):
                if fault := scenario.fault():
                    self.faults.note(f"{type(scenario).__name__}: {fault}", raised)
        clients = [self.client, self.measured_client, *self.fresh_clients]
        with self._noting("the client no longer works"):
            self._check_renewal(clients)
            with ThreadPoolExecutor(16) as threads:
                list(threads.map(self._check_wake_ups, clients))
            self._check_connections()
            generate_latest(self._registry)
        while self.fresh_clients:
            self.fresh_clients.pop().close()
        gc.collect()
        gc.freeze()  # Or each collection would walk all the tracebacks.

    def _check_renewal(self, clients):
        holds = [client.lock(f"long{id(client)}", lease=LEASE).acquire() for client in clients]
        time.sleep(LEASE + 0.1)
        for hold in holds:
            hold.release()

    def _check_wake_ups(self, client):
        """A waiter that gets none finds out after a second."""
        for attempt in range(3):
            name = f"woken{id(client)}.{attempt}"
            threading.Timer(0.1, self._other.lock(name).acquire().release).start()
            started_at = time.monotonic()
            with client.lock(name):
                if time.monotonic() - started_at < 0.9:
                    return
        raise AssertionError("it gets no wake-ups")

    def _check_connections(self):
        """As many threads as it may have connections must be about to send at one moment."""
        all_sending = threading.Barrier(CONNECTIONS, timeout=10)

        def meet(frame, event, function):
            if event == "c_call" and function.__qualname__ == "socket.send":
                all_sending.wait()

        def call(number):
            sys.setprofile(meet)
            self.cells[0].get()

        with ThreadPoolExecutor(CONNECTIONS) as threads:
            list(threads.map(call, range(CONNECTIONS)))

    @contextlib.contextmanager
    def _noting(self, fault):
        try:
            yield
        except Exception as error:
            self.faults.note(fault, error)
