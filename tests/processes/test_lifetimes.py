"""Holders that fork, exit, are killed or are stopped."""

import os
import signal
import sys
import threading
import time

import pytest

import latchwork as lw
from tests.support.children import Child, hear, run_child, say


def fork_while_holding(url, namespace):
    client = lw.Client(url, namespace=namespace)
    lock = client.lock("a", reentrant=True)
    with lock as hold:
        pid = os.fork()
        if pid == 0:
            assert hold.lost
            assert not lock.owned()
            assert lock.try_acquire(wait=0.01) is None
            with client.lock("b", lease=0.9) as own:
                assert own.id[:16] != hold.id[:16]
                first_deadline = own._holder.leases[0].deadline
                while own._holder.leases[0].deadline == first_deadline and not own.lost:
                    time.sleep(0.01)
            sys.exit()  # Through the parent's block, and the exit handlers.
        assert os.waitpid(pid, 0)[1] == 0
        assert lock.locked()
    return lock.locked()


def test_a_forked_child_has_its_own_identity_and_renewal(shared_url, namespace):
    assert run_child(fork_while_holding, shared_url, namespace) is False


def fork_without_hooks(url, namespace, is_page_wiped):
    import ctypes

    from latchwork.client import forks

    forks._IS_WIPED &= is_page_wiped
    client = lw.Client(url, namespace=namespace)
    lock, seen = client.lock("a"), client.atomic("seen")
    seen.set("nothing")  # The next call is the first to compare process ids.
    with lock as hold:
        pid = ctypes.PyDLL(None).fork()  # As uWSGI does.
        if pid:
            os.waitpid(pid, 0)
            return lock.locked(), seen.get()
    with client.lock("b") as own:  # Leaving the parent's block has released nothing.
        seen.set([hold.lost, own.id[:16] != hold.id[:16]])
    os._exit(0)


@pytest.mark.parametrize("is_page_wiped", [True, False])
def test_a_fork_that_python_does_not_hear_of_is_noticed(redis_url, namespace, is_page_wiped):
    outcome = run_child(fork_without_hooks, redis_url, namespace, is_page_wiped)
    assert outcome == [True, [True, True]]


def exit_while_holding(url, namespace):
    import atexit

    client, inside = lw.Client(url, namespace=namespace), threading.Event()

    def stay_inside():
        with client.lock("in a thread"):
            inside.set()
            time.sleep(600)

    @client.lock("in a generator")
    def steps():
        yield

    def refuse(thread):
        raise RuntimeError("can't create new thread at interpreter shutdown")

    @atexit.register
    def lock_at_exit():
        threading.Thread.start = refuse  # As from Python 3.12 on.
        with lw.Client(url, namespace=namespace).lock("at exit"):
            say("locked at exit")

    threading.Thread(target=stay_inside, daemon=True).start()
    inside.wait()
    client.lock("by hand").acquire()
    client.semaphore("permit", 1).acquire()
    client.lock("detached").acquire().detach()
    sys.unfinished = steps()
    next(sys.unfinished)


def test_exit_is_quiet_and_releases_unless_a_thread_is_inside(shared_url, namespace, connect):
    with Child(exit_while_holding, shared_url, namespace) as child:
        child.finish()
        assert child.errors() == ""
        assert child.hear() == "locked at exit"
    client = connect(shared_url)
    assert not client.lock("by hand", "at exit", "in a generator").locked()
    assert client.semaphore("permit", 1).available() == 1
    assert client.lock("detached").locked()
    if not shared_url.startswith("local"):  # That one sees the process go.
        assert client.lock("in a thread").locked()


def hold_until_killed(url, namespace, lease):
    client = lw.Client(url, namespace=namespace)
    with client.lock("a", lease=lease), client.semaphore("a", 1, lease=lease) as permit:
        say(permit.token)
        hear()


def test_a_killed_holder_frees_within_a_lease_and_at_once_locally(shared_url, namespace, connect):
    client, lease = connect(shared_url), 600 if shared_url.startswith("local") else 0.6
    with Child(hold_until_killed, shared_url, namespace, lease) as child:
        token = child.hear()
    with client.lock("a"), client.semaphore("a", 1) as permit:
        assert permit.token > token


def write_after_a_stop(url, namespace):
    try:
        with lw.Client(url, namespace=namespace).lock("a", lease=0.6) as hold:
            say(hold.token)
            hear()
            say([hold.lost, hold.token])
    except lw.LockLost:
        return "lost"


def test_a_stopped_holder_sees_the_loss_and_is_fenced_off(shared_url, namespace, connect):
    written = []

    def store(token):
        if all(token >= earlier for earlier in written):
            written.append(token)

    with Child(write_after_a_stop, shared_url, namespace) as child:
        store(first := child.hear())
        child.signal(signal.SIGSTOP)
        with connect(shared_url).lock("a") as successor:
            store(successor.token)
            child.say()
            child.signal(signal.SIGCONT)
            is_lost, token = child.hear()
            store(token)
            assert is_lost
            assert child.finish() == "lost"
    assert written == [first, successor.token]


def press_control_c(url, namespace):
    from latchwork.protocol.commands import InspectGrant

    signal.signal(signal.SIGINT, signal.default_int_handler)
    lock = lw.Client(url, namespace=namespace).lock("a")
    session = lock.__session__()

    def interrupt():
        while not session.inbox._sleepers:
            time.sleep(0.002)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    threading.Thread(target=interrupt).start()
    try:
        lock.acquire()
    except KeyboardInterrupt:
        while session.leases.sender.undelivered():
            time.sleep(0.002)
        return session.backend.call(InspectGrant(lock.key), 5).numbers[1]


def test_control_c_leaves_the_wait_queue(server_url, namespace, connect):
    with connect(server_url).lock("a"):
        assert run_child(press_control_c, server_url, namespace) == 0


def under_gevent(url, namespace):
    import ctypes

    import gevent
    import gevent.monkey

    if not gevent.monkey.is_module_patched("socket"):
        gevent.monkey.patch_all()
    client, inside, most = lw.Client(url, namespace=namespace), [], []

    def work():
        hold = client.lock("a", reentrant=True).acquire()
        inside.append(hold)
        gevent.sleep(0.002)
        most.append(len(inside))
        inside.remove(hold)
        hold.release()

    gevent.joinall([gevent.spawn(work) for _ in range(20)], raise_error=True)
    hold = client.lock("b", lease=0.3).acquire()
    ctypes.CDLL(None).usleep(350_000)
    is_lost = hold.lost
    return len(most), max(most), is_lost or client.lock("b").locked()


@pytest.mark.parametrize(
    "first",
    ["import gevent.monkey; gevent.monkey.patch_all()", ""],
    ids=["patched-first", "patched-late"],
)
def test_greenlets_are_owners_and_a_blocked_hub_hides_no_loss(shared_url, namespace, first):
    assert run_child(under_gevent, shared_url, namespace, first=first) == [20, 1, True]
