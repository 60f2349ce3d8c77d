"""What docs/protocol.md promises, through a client that shares no code with ours."""

import contextlib

import pytest

from tests.server.tiny_client import CODES, EXCLUSIVE, Failure, TinyClient
from tests.support.secured import SecuredServer
from tests.support.servers import eventually


@pytest.fixture
def tiny():
    with contextlib.ExitStack() as stack:
        yield lambda url, **hello: stack.enter_context(
            contextlib.closing(TinyClient(url.partition("://")[2], **hello))
        )


def asking(key, request_id, lease_us=60_000_000, max_waiters=0):
    whole = {"weight": EXCLUSIVE, "permits": EXCLUSIVE, "max_waiters": max_waiters}
    return {"key": key, "id": request_id, "owner": "tiny", "lease_us": lease_us, **whole}


@pytest.mark.parametrize("backend", ["server", "cluster"])  # The cluster's URL names a standby.
def test_it_shares_a_lock_with_a_python_program(request, backend, tiny, connect):
    url = request.getfixturevalue(f"{backend}_url")
    client, lock = tiny(url), connect(url).lock("a")
    hold = lock.acquire()
    assert client.connect()["protocol"] == 1
    mine = {"key": lock.key, "id": client.new_id()}
    ask = asking(*mine.values(), max_waiters=10)
    waiting = client.call("grant_acquire", **ask)
    assert (waiting["status"], waiting["numbers"]) == (CODES["wait"], [EXCLUSIVE, 1])
    assert waiting["wake_us"] > 0
    hold.release()
    eventually(lambda: client.receive() and client.wakeups == [mine["id"]], "the wake-up")
    token = client.call("grant_acquire", **ask)["number"]
    assert token > hold.token

    client.connect()  # That frees nothing, and a resend finds its first attempt.
    assert not lock.try_acquire()
    assert client.call("grant_acquire", **ask)["number"] == token
    renewal = {**mine, "lease_us": 60_000_000, "token": token}
    assert client.call("grant_renew", **renewal)["status"] == CODES["done"]
    assert client.call("grant_withdraw", **mine)["status"] == CODES["done"]
    assert client.call("grant_acquire", **ask)["status"] == CODES["stale"]
    assert client.call("grant_renew", **renewal)["status"] == CODES["no"]

    client.call("grant_acquire", **asking(lock.key, brief := client.new_id(), lease_us=20_000))
    with lock:  # Once that lease has run out.
        assert client.call("grant_release", key=lock.key, id=brief)["status"] == CODES["no"]


def test_it_meets_each_refusal(tmp_path, tiny):
    (file := tmp_path / "tokens").write_text("s3cret client ours:")
    with SecuredServer(tmp_path, "--in-memory", "--tokens-file", file) as server:
        for hello, cause in [
            ({}, "unauthorized"),
            ({"token": "s3cret", "protocol": 2}, "wrong version"),
            ({"token": "s3cret", "inbox": "short"}, "malformed"),
            ({"token": "s" * 5000}, "oversized"),
        ]:
            with pytest.raises(Failure) as raised:
                tiny(server.url, **hello).connect()
            assert raised.value.args[0]["failure"].get("cause", 0) == CODES[cause]
        client = tiny(server.url, token="s3cret")
        client.connect()
        denied = client.call("grant_acquire", **asking("theirs:a", client.new_id()))
        assert denied["status"] == CODES["denied"]
        assert "'ours:'" in denied["values"][0]
        replies = [
            client.call("grant_acquire", **asking("ours:a", client.new_id(slot), max_waiters=1))
            for slot in range(3)
        ]
        assert [reply["status"] for reply in replies] == [
            CODES[s] for s in ("done", "wait", "full")
        ]
