"""Virtual time, and the processes that run in it.

Each process is an event loop with clocks of its own. All their callbacks wait in one heap and run
on one thread, and every choice comes from one seeded generator, so a seed decides the whole run.
"""

import asyncio
import contextlib
import contextvars
import hashlib
import heapq
import itertools
import random
import traceback
from collections import Counter

from tests.simulation.guarantees import Guarantee, Violation

EPOCH_SECONDS = 1_800_000_000
_TICK_SECONDS = 1e-6  # A timer is never early, whatever the rounding.
_MOST_EVENTS = 2_000_000


class Event:
    __slots__ = ("args", "callback", "context", "process")

    def __init__(self, process, callback, args, context):
        self.process = process
        self.callback = callback
        self.args = args
        self.context = context

    def cancel(self):
        self.callback = self.args = None


class World:
    def __init__(self, seed, on_note=None):
        self.random = random.Random(seed)
        self.now = 0.0
        self.operations = Counter()
        self.faults = Counter()
        self.violation = None
        self.is_over = False
        self.processes = []
        self.digest = hashlib.blake2b(digest_size=8)
        """Of every note and message, with its time."""
        self._on_note = on_note
        self._events = []
        self._numbers = itertools.count()
        self.outside = self.current = Process(self, "outside")
        """Where the network, the faults and the checks run. Nothing ever happens to it."""

    def chance(self, probability):
        return probability and self.random.random() < probability

    def between(self, least, most):
        """Each order of magnitude is as likely as any other."""
        return least * (most / least) ** self.random.random()

    def note(self, text):
        line = f"{self.now:10.6f} {self.current.name:10} {text}"
        self.digest.update(line.encode())
        if self._on_note and not self.is_over:
            self._on_note(line)

    def fault(self, kind, detail=""):
        self.faults[kind] += 1
        self.note(f"FAULT {kind} {detail}")

    def check(self, is_kept, guarantee, detail):
        if not is_kept:
            self.fail(guarantee, detail)

    def fail(self, guarantee, detail):
        """It raises nothing, since the code under test might catch that."""
        if not self.is_over:
            self.violation, self.is_over = Violation(guarantee, self.now, detail), True

    def crash(self, error):
        trace = "".join(traceback.format_exception(error))
        self.fail(Guarantee.NO_CRASH, f"{self.current.name} raised {error!r}\n{trace}")

    def schedule(self, when, event):
        heapq.heappush(self._events, (when, next(self._numbers), event))
        return event

    def run(self):
        events = self._events
        for _ in range(_MOST_EVENTS):
            if self.is_over:
                return
            self.now, _, event = heapq.heappop(events)
            process = event.process
            if event.callback is None or process.is_dead:
                continue
            if process.is_paused:
                process.backlog.append(event)
                continue
            if process is not self.current:
                self._switch(process)
            try:
                event.context.run(event.callback, *event.args)
            except Exception as error:
                self.crash(error)
        self.fail(Guarantee.PROGRESS, f"{self.current.name} spins, and time stands still")

    @contextlib.contextmanager
    def within(self, process):
        """For a look at a process by its own clock, even if it is paused or dead."""
        previous = self.current
        self._switch(process)
        try:
            yield
        finally:
            self._switch(previous)

    def __enter__(self):
        self._switch(self.outside)
        return self

    def __exit__(self, *_):
        self.is_over = True
        for process in self.processes:
            self._switch(process)
            process.dismantle()
        asyncio._set_running_loop(None)
        self._events.clear()

    def _switch(self, process):
        self.current = process
        asyncio._set_running_loop(process)


class Process(asyncio.AbstractEventLoop):
    def __init__(self, world, name, drift=0.0, skew=0.0):
        self.world = world
        self.name = name
        self.is_paused = self.is_dead = False
        self.resumed_at = -1.0
        self.cut_off_until = 0.0
        self.backlog = []
        self.on_death = []
        self.on_dismantling = []
        self.rate = 1 + drift
        self._skew = skew
        self._uptime = world.random.uniform(1, 1000)
        self._context = contextvars.Context()
        self._tasks = {}
        self._task_numbers = itertools.count()
        world.processes.append(self)

    def time(self):
        return self._uptime + self.world.now * self.rate

    def time_of_day(self):
        return EPOCH_SECONDS + self._skew + self.world.now * self.rate

    def pause(self):
        self.is_paused = True

    def resume(self):
        self.is_paused, self.resumed_at = False, self.world.now
        backlog, self.backlog = self.backlog, []
        for event in backlog:
            self.world.schedule(self.world.now, event)

    def kill(self):
        """What it was doing just stops: no `finally` runs until the world ends."""
        self.is_dead = True
        for action in self.on_death:
            action()

    def dismantle(self):
        self.is_dead = True
        for task in list(self._tasks):
            task._log_destroy_pending = False
            # Clean-ups that await are cut short, one after another.
            while task.get_coro().cr_frame is not None:
                with contextlib.suppress(Exception):
                    task.get_coro().close()
        for action in self.on_dismantling:
            action()

    def call_in_world_at(self, when, callback, *args):
        return self.world.schedule(when, Event(self, callback, args, self._context))

    # The event loop

    def call_soon(self, callback, *args, context=None):
        event = Event(self, callback, args, self._context if context is None else context)
        return self.world.schedule(self.world.now, event)

    call_soon_threadsafe = call_soon

    def call_later(self, delay, callback, *args, context=None):
        when = self.world.now + max(0, delay) / self.rate + _TICK_SECONDS
        event = Event(self, callback, args, self._context if context is None else context)
        return self.world.schedule(when, event)

    def call_at(self, when, callback, *args, context=None):
        return self.call_later(when - self.time(), callback, *args, context=context)

    def create_future(self):
        return asyncio.Future(loop=self)

    def create_task(self, coro, *, name=None, context=None):
        name = name or f"task-{next(self._task_numbers)}"
        task = asyncio.Task(coro, loop=self, name=name, context=context)
        self._tasks[task] = None
        task.add_done_callback(self._tasks.pop)
        return task

    def start(self, coro):
        """A task that must not fail."""
        task = self.create_task(coro, context=contextvars.Context())
        task.add_done_callback(self._check_outcome)
        return task

    def run_in_executor(self, executor, function, *args):
        future = self.create_future()

        def finish():
            if not future.done():
                try:
                    future.set_result(function(*args))
                except Exception as error:
                    future.set_exception(error)

        self.call_later(self.world.between(1e-4, 0.1), finish)
        return future

    def call_exception_handler(self, context):
        pass  # Only finalizers call it, at moments that are no part of the run.

    def get_debug(self):
        return False

    def is_running(self):
        return not self.is_dead

    def is_closed(self):
        return False

    def _check_outcome(self, task):
        if not task.cancelled() and task.exception():
            self.world.crash(task.exception())
