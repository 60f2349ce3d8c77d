import copy
import dataclasses
import pickle

import pytest

import latchwork as lw
from latchwork.bridge import redis_py_lock
from tests.support.children import Child

SECRET = "s3cr3t-t0ken"


@dataclasses.dataclass
class Job:
    id: int


MAKERS = {
    "lock": lambda c: c.lock("a", "b", lease="5s", scene="s"),
    "read lock": lambda c: c.rwlock("a").read,
    "semaphore": lambda c: c.semaphore("a", 3).with_options(weight=2),
    "rate limit": lambda c: c.rate_limit("a", {"calls": "5/minute"}),
    "condition": lambda c: c.lock("a").condition("ready"),
    "campaign": lambda c: c.election("a", Job).campaign(Job(1)),
    "election": lambda c: c.election("a", Job),
    "queue": lambda c: c.queue("a", Job, capacity=3),
    "dead letters": lambda c: c.queue("a", list[int]).dead_letters,
    "topic": lambda c: c.topic("a", Job),
    "atomic": lambda c: c.atomic("a", Job, Job(1)),
    "int": lambda c: c.atomic_int("a", 5),
    "latch": lambda c: c.latch("a", 2),
    "barrier": lambda c: c.barrier("a", 2, action=print),
    "phaser": lambda c: c.phaser("a"),
    "timer": lambda c: c.timer("a"),
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
@pytest.mark.parametrize("source", [lambda: lw, lw.default_client], ids=["package", "client"])
def test_the_default_clients_primitives_pickle_by_name_and_options(box, source, make):
    lw.configure(f"redis://:{SECRET}@cache.example", token=SECRET, namespace="first")
    primitive = make(source())
    before = pickle.dumps(primitive)
    key = primitive.key  # Now it has been used.
    assert pickle.dumps(primitive) == before
    assert SECRET.encode() not in before
    lw.configure(namespace="second")
    twin = pickle.loads(before)
    assert (type(twin), repr(twin)) == (type(primitive), repr(primitive))
    assert twin.key == key.replace("first", "second")


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_another_clients_primitives_are_copied_but_never_pickled(box, make):
    primitive = make(lw.Client(token=SECRET, namespace="own"))
    with pytest.raises(TypeError, match="may hold secrets"):
        pickle.dumps(primitive)
    assert copy.copy(primitive).key == copy.deepcopy(primitive).key == primitive.key


def test_nothing_else_carries_the_settings_into_a_pickle(box):
    client = lw.configure(token=SECRET)
    lw.queue("q").put(1)
    kept = [lw.lock("a").acquire(), lw.queue("q").claim(), lw.phaser("p").register()]
    for thing in (client.settings, lw.Client(token=SECRET), *kept):
        with pytest.raises(TypeError):
            pickle.dumps(thing)
    for thing in (client, lw.rate_limit("r").acquire(), lw.rwlock("a"), redis_py_lock("a")):
        assert SECRET.encode() not in pickle.dumps(thing)


def test_a_guard_in_use_and_a_method_work_in_another_process(server_url, namespace):
    def elsewhere(url, namespace, data):
        import pickle

        lw.configure(url, namespace=namespace)
        skipping, add = pickle.loads(bytes.fromhex(data))
        return skipping.run(add), add(5)

    with lw.configure(server_url, namespace=namespace), (lock := lw.lock("a")):
        data = pickle.dumps((lock.or_skip(), lw.atomic_int("n").add)).hex()
        with Child(elsewhere, server_url, namespace, data) as child:
            assert child.finish() == [None, 5]
