"""What is in a sample, and how each part is checked through the public API.

`make` fills a backend, and gives any facts that differ from one sample to the next. `check` runs at
the moment of the sample, and `check_years_later` on the real clock. A sample names the parts that
it has, and released samples never change: add a new part, and leave the old ones as they are.
"""

import datetime
import hashlib

import pytest

import latchwork as lw
from tests.formats.stage import LEASE, MADE_AT

ODD_NAME = "odd {näme} \0 ✓"
LARGE = hashlib.shake_128(b"large").digest(2500)  # SQLite has a table apart for such rows.


class Part:
    def make(self, stage):
        raise NotImplementedError

    def check(self, stage, **facts):
        raise NotImplementedError

    def check_years_later(self, client, **_):
        """Leases start afresh on a server and run on in Redis, so this leaves them out."""


class RateLimits(Part):
    """It comes first, since it moves the clock."""

    def limits(self, client):
        stacked = {"requests": "10/minute", "tokens": "1000/hour"}
        bucket = client.rate_limit("bucket", "60/minute", algorithm="bucket")
        return client.rate_limit("window", "10/minute"), client.rate_limit("two", stacked), bucket

    def make(self, stage):
        window, stacked, bucket = self.limits(stage.client)
        for seconds_before, cost in [(40, 1), (20, 2), (0, 3)]:
            stage.clock.set(MADE_AT - seconds_before)
            window.acquire(cost=cost)
        stacked.acquire(cost={"requests": 1, "tokens": 995})
        bucket.acquire(cost=45)
        stage.park("throttled", lambda client: self.limits(client)[2].acquire(600, cost=60))

    def check(self, stage):
        window, stacked, bucket = self.limits(stage.client)
        assert window.peek().remaining == 4
        waits = [window.try_acquire(cost=cost).retry_after for cost in (5, 7, 10)]
        assert waits == pytest.approx([20, 40, 60])
        assert (stacked.peek().remaining, bucket.peek().remaining) == (5, 15)
        assert stacked.acquire(cost={"requests": 8, "tokens": 0}).remaining == 1
        assert stage.has_a_waiter(lambda client: self.limits(client)[2].acquire(600))

    def check_years_later(self, client, **_):
        assert [limit.peek().remaining for limit in self.limits(client)] == [10, 10, 60]


class ChangedRateLimits(Part):
    """A renamed bucket, which has a former meter, its earlier levels, and a waiter's cost."""

    def limits(self, client):
        rates = "10/day", {"requests": "10/12h"}
        return [client.rate_limit("renamed", rate, algorithm="bucket") for rate in rates]

    def make(self, stage):
        old, new = self.limits(stage.client)
        for seconds_before, limit in [(2, old), (1, new), (0, new)]:
            stage.clock.set(MADE_AT - seconds_before)
            limit.acquire(cost=2)
        stage.park("renamed", lambda client: self.limits(client)[1].acquire(600, cost=9))

    def check(self, stage):
        old, new = self.limits(stage.client)
        assert (old.peek().remaining, new.peek().remaining) == (4, 4)
        assert new.peek().retry_after == pytest.approx(6 * 12 * 360, abs=5)


class Locks(Part):
    def make(self, stage):
        client = stage.client
        hold = client.lock(ODD_NAME).acquire()
        for name in ("first in line", "second in line"):
            stage.park(name, lambda client: client.lock(ODD_NAME).acquire())
        for name in ("reader", "other reader"):
            stage.actor(name).rwlock("shared").read.acquire()
        with client.lock("set aside"):
            stage.park("heir", lambda client: client.lock("set aside").acquire())
        with client.lock("released") as released:
            pass
        stage.abandon(brief := stage.actor("brief").lock("brief", lease=60).acquire())
        return {
            "token": hold.token,
            "ticket": hold.detach(LEASE),
            "brief_token": brief.token,
            "released_token": released.token,
        }

    def check(self, stage, token, ticket, brief_token, released_token):
        client = stage.client
        assert client.lock("released").acquire(0).token > released_token
        assert stage.actor("brief").lock("brief", lease=60).acquire(0).token == brief_token
        with pytest.raises(lw.Busy, match=r"'sample' pid .* thread 'heir'"):
            client.lock("set aside").acquire(0)
        with client.resume(ticket) as hold:
            assert hold.token == token
        for name in ("first in line", "second in line"):
            with pytest.raises(lw.Busy, match=name):
                client.lock(ODD_NAME).acquire(0)
            stage.actor(name).lock(ODD_NAME).acquire(0).release()
        client.rwlock("shared").read.acquire(0).release()
        for name in ("reader", "other reader"):
            assert client.rwlock("shared").write.try_acquire() is None
            stage.actor(name).rwlock("shared").read.acquire(0).release()
        assert client.rwlock("shared").write.try_acquire()


class WatchedLocks(Part):
    def make(self, stage):
        ticket = stage.client.rwlock("watched").read.acquire().detach(LEASE)
        stage.park("watcher", lambda client: client.lock("watched").wait_released(600))
        return {"ticket": ticket}

    def check(self, stage, ticket):
        later = stage.client.rwlock("watched").read.acquire(0)
        stage.client.resume(ticket).release()
        stage.actor("watcher").lock("watched").wait_released(0)
        later.release()


class Semaphores(Part):
    def make(self, stage):
        stage.actor("heavy").semaphore("pool", 5).acquire(weight=3)
        stage.park("heavier", lambda client: client.semaphore("pool", 5).acquire(weight=4))

    def check(self, stage):
        assert stage.client.semaphore("pool", 5).available() == 2
        stage.actor("heavy").semaphore("pool", 5).acquire(weight=3).release()
        assert stage.client.semaphore("pool", 5).available() == 1


class Elections(Part):
    def make(self, stage):
        stage.client.election("chief", str).campaign("10.0.0.5:8000", lease=LEASE).acquire()

    def check(self, stage):
        assert stage.client.election("chief", str).leader() == "10.0.0.5:8000"


class Conditions(Part):
    def wait(self, client, timeout=600):
        with client.lock("stock"):
            return client.lock("stock").condition("restocked").wait(timeout)

    def notify(self, client, count):
        with client.lock("stock"):
            return client.lock("stock").condition("restocked").notify(count)

    def make(self, stage):
        for name in ("notified", "not notified"):
            stage.park(name, self.wait)
        self.notify(stage.client, 1)

    def check(self, stage):
        assert self.wait(stage.actor("notified"), 20)
        assert self.notify(stage.client, 9) == 1


class Atomics(Part):
    DOCUMENT = {"text": "näme ✓", "list": [1, 2.5, None, True]}  # noqa: RUF012

    def make(self, stage):
        client = stage.client
        client.atomic_int("lowest").set(-(2**63))
        client.atomic_int("narrow", bits=32).set(7)
        client.atomic_bool("flag").set(True)
        client.atomic("document", dict).set(self.DOCUMENT)
        client.atomic_int("fleeting", ttl="1d").set(1)
        stage.actor("adder").atomic_int("sum").add(5)
        client.atomic_int("sum").add(10)
        client.atomic_int("swapped").set(1)
        stage.actor("swapper").atomic_int("swapped").get_and_set(2)
        stage.park("watcher", lambda client: client.atomic_bool("flag").wait_for_change())
        return {"stamp": client.atomic_int("sum").get_stamped().stamp}

    def check(self, stage, stamp):
        client = stage.client
        self._check_persistent(client)
        assert client.atomic_int("fleeting").get() == 1
        assert stage.actor("adder").atomic_int("sum").add(5) == 5
        assert stage.actor("swapper").atomic_int("swapped").get_and_set(2) == 1
        assert client.atomic_int("sum").compare_and_set_stamped(stamp, 0)
        assert client.atomic_int("sum").get_stamped().stamp > stamp
        assert stage.has_a_waiter(lambda client: client.atomic_bool("flag").wait_for_change())

    def check_years_later(self, client, **_):
        self._check_persistent(client)
        assert client.atomic_int("fleeting").get() == 0

    def _check_persistent(self, client):
        numbers = [client.atomic_int(name).get() for name in ("lowest", "sum", "swapped")]
        assert numbers == [-(2**63), 15, 2]
        assert client.atomic_int("narrow", bits=32).get() == 7
        assert client.atomic_bool("flag").get() is True
        assert client.atomic("document", dict).get() == self.DOCUMENT
        with pytest.raises(ValueError, match="narrow"):
            client.atomic_int("narrow").get()


class LatchesAndTimers(Part):
    def make(self, stage):
        client = stage.client
        client.latch("closed", 3).count_down()
        client.latch("open", 1).count_down()
        for name, seconds in [("pending", 3600), ("fired", -1), ("cancelled", 3600)]:
            client.timer(name).schedule(at=MADE_AT + seconds)
        client.timer("cancelled").cancel()

    def check(self, stage):
        client = stage.client
        self._check(client, "pending")
        assert client.timer("pending").state().remaining == 3600

    def check_years_later(self, client, **_):
        self._check(client, "fired")

    def _check(self, client, status):
        assert (client.latch("closed", 3).count(), client.latch("open", 1).count()) == (2, 0)
        states = [client.timer(name).state() for name in ("pending", "fired", "cancelled")]
        assert [state.status for state in states] == [status, "fired", "cancelled"]
        assert states[0].due == datetime.datetime.fromtimestamp(MADE_AT + 3600, datetime.UTC)


class Barriers(Part):
    def wait(self, client, name, parties):
        return client.barrier(name, parties, lease=LEASE).wait(20)

    def make(self, stage):
        stage.park("early", lambda client: self.wait(client, "gathering", 2))
        stage.park("slow", lambda client: self.wait(client, "passed", 2))
        self.wait(stage.client, "passed", 2)
        stage.client.barrier("broken", 2).abort()

    def check(self, stage):
        client = stage.client
        assert client.barrier("gathering", 2).waiting() == 1
        assert self.wait(client, "gathering", 2) == 1
        assert self.wait(stage.actor("early"), "gathering", 2) == 0
        assert self.wait(stage.actor("slow"), "passed", 2) == 0
        with pytest.raises(lw.BrokenBarrier, match="aborted"):
            self.wait(client, "broken", 2)

    def check_years_later(self, client, **_):
        assert not client.barrier("broken", 2).broken()


class Phasers(Part):
    def make(self, stage):
        party = stage.client.phaser("epochs").register(2, lease=LEASE)
        for _ in range(3):
            party.arrive()
        stage.actor("idle party").phaser("epochs").register(lease=LEASE)
        stage.park("onlooker", lambda client: client.phaser("epochs").wait_advance(1))
        stage.client.phaser("deserted").register().deregister()

    def check(self, stage):
        client = stage.client
        assert client.phaser("epochs").state() == (1, 3, 1)
        assert stage.has_a_waiter(lambda client: client.phaser("epochs").wait_advance(1))
        assert client.phaser("deserted").state() == (1, 0, 0)
        stage.actor("idle party").phaser("epochs").register(lease=LEASE).deregister()
        assert client.phaser("epochs").state() == (1, 2, 1)

    def check_years_later(self, client, **_):
        assert client.phaser("deserted").state() == (0, 0, 0)


class Queues(Part):
    def make(self, stage):
        client = stage.client
        jobs = client.queue("jobs", str, max_attempts=2, lease=LEASE)
        jobs.put_many(["dead", "taken", "retried", "plain", "last"])
        jobs.put("delayed", delay="1h")
        for _ in range(2):
            jobs.claim().nack()
        stage.actor("taker").queue("jobs", str).get()
        jobs.claim().nack()
        client.queue("at work").put("claimed")
        stage.actor("worker").queue("at work").claim(lease=LEASE)
        client.queue("full", capacity=1, ttl="1d").put(1)
        stage.park("putter", lambda client: client.queue("full", capacity=1).put(2))
        stage.park("idler", lambda client: client.queue("empty").get())

    def check(self, stage):
        client = stage.client
        assert stage.actor("taker").queue("jobs", str).get() == "taken"
        self._check_jobs(client, ["plain", "last"])
        assert client.queue("jobs", str).size() == 1
        at_work = client.queue("at work", capacity=5)
        assert (at_work.size(), at_work.remaining_capacity()) == (0, 4)
        with stage.actor("worker").queue("at work").claim(0, lease=LEASE) as delivery:
            assert (delivery.value, delivery.attempts) == ("claimed", 1)
        assert at_work.remaining_capacity() == 5
        assert stage.has_a_waiter(lambda client: client.queue("full", capacity=1).put(3))
        assert stage.has_a_waiter(lambda client: client.queue("empty").get())
        assert client.queue("full").drain() == [1]

    def check_years_later(self, client, **_):
        self._check_jobs(client, ["plain", "last", "delayed"])
        assert client.queue("full").size() == 0

    def _check_jobs(self, client, rest):
        jobs = client.queue("jobs", str)
        with jobs.claim(0) as delivery:
            assert (delivery.value, delivery.attempts) == ("retried", 2)
        assert (jobs.drain(), jobs.dead_letters.drain()) == (rest, ["dead"])


class Topics(Part):
    """A new subscriber starts at the end, so the checks give theirs the place of an old one."""

    def make(self, stage):
        client = stage.client
        places = {}
        for name, ttl in [("news", None), ("gossip", "1d")]:
            topic = client.topic(name, retain=2, ttl=ttl)
            reader = topic.subscribe()
            places[name] = reader._cursor
            for message in ("one", "two", "three"):
                topic.publish(message)
        stage.park("listener", lambda client: client.topic("news").subscribe().get())
        return {"places": places}

    def check(self, stage, places):
        assert stage.has_a_waiter(lambda client: client.topic("news").subscribe().get())
        for name, place in places.items():
            self._read(stage.client, name, place)

    def check_years_later(self, client, places):
        self._read(client, "news", places["news"])
        with self._resume(client, "gossip", places["gossip"]) as reader:
            with pytest.raises(lw.Lagged) as lag:
                reader.try_get()
            assert (lag.value.is_exact, reader.try_get()) == (False, None)

    def _resume(self, client, name, place):
        reader = client.topic(name, retain=2).subscribe()
        reader._cursor = tuple(place)
        return reader

    def _read(self, client, name, place):
        with self._resume(client, name, place) as reader:
            with pytest.raises(lw.Lagged) as lag:
                reader.try_get()
            assert (lag.value.count, lag.value.is_exact) == (1, True)
            assert [reader.try_get() for _ in range(3)] == ["two", "three", None]


class LargeValues(Part):
    """It comes late, so that it is in etcd's log and not yet in a snapshot."""

    def make(self, stage):
        stage.client.atomic("large", bytes).set(LARGE)
        stage.client.atomic_int("deleted").set(1)
        stage.client.atomic_int("deleted").delete()

    def check(self, stage):
        self.check_years_later(stage.client)

    def check_years_later(self, client, **_):
        assert client.atomic("large", bytes).get() == LARGE
        assert client.atomic_int("deleted").get() == 0


class Expiry(Part):
    """It comes last, since it moves the clock."""

    def make(self, stage):
        client = stage.client
        client.lock("expiring").acquire()
        client.phaser("expiring").register(2, lease=LEASE).arrive()
        client.queue("expiring").put_many(["claimed"])
        client.queue("expiring").claim(lease=LEASE)
        client.queue("expiring").put("delayed", delay=LEASE)
        client.atomic_int("expiring", ttl=LEASE).set(1)

    def check(self, stage):
        client = stage.client

        def look_at(seconds):
            stage.clock.set(MADE_AT + seconds)
            lock, phaser = client.lock("expiring"), client.phaser("expiring")
            return lock.locked(), phaser.state(), sorted(client.queue("expiring").drain())

        assert look_at(3599) == (True, (0, 2, 1), [])
        assert look_at(3601) == (False, (1, 0, 0), ["claimed", "delayed"])
        assert client.atomic_int("expiring").get() == 0


PARTS = {part.__name__: part() for part in Part.__subclasses__()}
