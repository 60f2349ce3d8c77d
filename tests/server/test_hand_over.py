"""A newer client replaces the local server once, however busy the older clients are."""

import shutil
import sys
import threading
from pathlib import Path

import pytest

import latchwork as lw
from latchwork.backends.native import local as local_backend
from tests.support.children import Child, hear, say


@pytest.fixture
def older_release(tmp_path):
    """Code with which a child imports this package under a lower number, as its server will."""
    copy = shutil.copytree(Path(lw.__file__).parent, tmp_path / "older" / "latchwork")
    (copy / "common" / "version.py").write_text('__version__ = "0.0.1"')
    return f"import sys; sys.path.insert(0, {str(copy.parent)!r})"


def keep_busy(url, namespace):
    """Gives the number of its calls, and of the servers that it has started."""
    started, stop = [], threading.Event()
    sys.addaudithook(lambda event, _: event == "subprocess.Popen" and started.append(event))

    def count(client):
        while not stop.is_set():
            calls.append(client.atomic_int("n").add(1))

    clients = [lw.Client(url, namespace=namespace, io_timeout=30) for _ in range(8)]
    calls = [client.atomic_int("n").add(1) for client in clients]
    hold = clients[0].lock("a", lease="1h").acquire()
    started.clear()
    threads = [threading.Thread(target=count, args=[client]) for client in clients]
    for thread in threads:
        thread.start()
    say()
    hear()
    stop.set()
    for thread in threads:
        thread.join()
    hold.release()
    return len(calls), len(started)


def test_busy_older_clients_start_no_server_of_their_own(local, connect, namespace, older_release):
    with Child(keep_busy, local.url, namespace, first=older_release) as child:
        child.hear()
        older = local.pid()
        client = connect(local.url, io_timeout=30)
        assert not client.lock("a").try_acquire()
        assert local.pid() != older
        child.say()
        calls, servers_started = child.finish()
    assert (client.atomic_int("n").get(), servers_started) == (calls, 0)


def test_a_client_that_cannot_start_a_newer_server_uses_the_one_there(local, connect, monkeypatch):
    """As when the package has been rolled back under a running program."""
    hold = connect(local.url, io_timeout=30).lock("a").acquire()
    first = local.pid()
    monkeypatch.setattr(local_backend, "__version__", "999.0")
    assert connect(local.url, io_timeout=30).lock("a").locked()
    assert local.pid() == first
    hold.release()
