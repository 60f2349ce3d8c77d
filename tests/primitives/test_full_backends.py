"""One topic of large messages fills a real backend, and all else goes on."""

import contextlib
import itertools

import pytest

import latchwork as lw
from tests.support.drivers import Blocking
from tests.support.servers import LatchworkServer, RedisServer, eventually
from tests.support.waiters import waiting

MESSAGE = bytes(2**20)


@pytest.fixture(params=["server", "redis"])
def full(request, tmp_path, connect):
    (config := tmp_path / "server.toml").write_text('server.max_bytes = "32MiB"')
    server = LatchworkServer(tmp_path, "--in-memory", "--config", config)
    if request.param == "redis":
        server = RedisServer(tmp_path, "--maxmemory", "32mb")
    with server, connect(server.url) as client:
        reader = client.topic("big", bytes).subscribe()
        for number in range(60):
            client.topic("big", bytes).publish(bytes([number]) + MESSAGE[1:])
        with contextlib.suppress(lw.LimitExceeded):
            while True:
                client.queue("filler", bytes).put(bytes(20_000))
        yield client, reader


def test_the_topic_rolls_and_its_reader_is_told(full):
    _, reader = full
    with pytest.raises(lw.Lagged) as lag:
        reader.get()
    assert 30 <= lag.value.count <= 50
    assert [message[0] for message in iter(reader.try_get, None)] == [*range(lag.value.count, 60)]


def test_guards_and_waiters_still_have_room(full):
    client, _ = full
    with pytest.raises(lw.LimitExceeded) as refusal:
        client.queue("other", bytes).put(MESSAGE)
    assert refusal.value.is_backend_full
    for number in range(300):  # Past the fast paths' first write, and past what was left over.
        client.lock(f"lock{number}").acquire()
        client.rate_limit(f"limit{number}", "1/day").acquire()
    assert not client.rate_limit("limit0", "1/day").try_acquire()

    async def wait():
        return client.lock("lock0").acquire().release()

    waiter = Blocking().run(waiting(Blocking(), client, wait()))
    client.lock("lock0").release()
    waiter.result(20)


def test_a_loop_waits_for_room_to_wait_in(tmp_path, connect, caplog):
    (config := tmp_path / "server.toml").write_text('server.max_bytes = "20kB"')
    with LatchworkServer(tmp_path, "--in-memory", "--config", config) as server:
        client, holds = connect(server.url), []
        with contextlib.suppress(lw.LimitExceeded):
            holds.extend(client.lock(str(number)).acquire() for number in itertools.count())

        async def work():
            for delivery in client.queue("jobs"):
                with delivery:
                    return delivery.value
            return None

        worker = Blocking().spawn(work())
        eventually(lambda: "max_bytes" in caplog.text)
        for hold in holds:
            hold.release()
        client.queue("jobs").put("job")
        assert worker.result(20) == "job"
