"""Real processes, some of which are killed."""

import pytest

import latchwork as lw
from tests.support.children import Child, hear, in_forks, run_child, say
from tests.support.servers import LatchworkServer, LocalServer, eventually


@pytest.fixture
def url(shared_url):
    return shared_url


def test_a_pipeline_of_processes_loses_and_repeats_nothing(url, namespace):
    def pipeline(url, namespace):
        client = lw.Client(url, namespace=namespace)

        def worker(number):
            news = client.topic("news", list[int]).subscribe()
            places = [client.barrier("start", 4).wait() for _ in range(3)]
            jobs, done = client.queue("jobs", int, capacity=8), []
            with client.phaser("steps").register() as party:
                client.latch("registered", 4).count_down()
                client.latch("registered", 4).wait()
                for step in range(25):
                    jobs.put(client.atomic_int("ids").add(1))
                    with jobs.claim() as delivery:
                        done.append(delivery.value)
                    client.atomic("sum", int, 0).update(lambda total: total + done[-1])
                    client.topic("news").publish([number, step])
                    assert party.arrive_and_wait() == step + 1
            return places, done, [news.get() for _ in range(100)]

        return in_forks(4, worker), client.atomic("sum", int).get()

    results, total = run_child(pipeline, url, namespace)
    places, done, heard = zip(*results, strict=True)
    assert [sorted(one_round) for one_round in zip(*places, strict=True)] == [[0, 1, 2, 3]] * 3
    assert sorted(job for jobs in done for job in jobs) == list(range(1, 101))
    assert total == 5050
    assert all(messages == heard[0] for messages in heard)
    assert [step for _, step in heard[0]] == sorted(list(range(25)) * 4)


def test_the_killed_hold_nobody_up_and_take_nothing_with_them(client, url, namespace):
    def doomed(url, namespace):
        client = lw.Client(url, namespace=namespace)
        client.timer("t").schedule("200ms")
        threading.Thread(target=client.barrier("b", 3, lease=1).wait).start()  # noqa: F821
        with (
            client.queue("q").claim(lease=1),
            client.phaser("p").register(lease=1),
            client.election("e").campaign("doomed", lease=1),
        ):
            say()
            hear()

    queue, barrier, election = client.queue("q"), client.barrier("b", 3), client.election("e")
    queue.put_many(["first", "second"])
    with client.phaser("p").register() as party:
        with Child(doomed, url, namespace) as child:
            child.hear()
            eventually(barrier.waiting)
            assert (election.leader(), queue.peek()) == ("doomed", "second")
        with pytest.raises(lw.BrokenBarrier, match="a party died"):
            barrier.wait()
        assert party.arrive_and_wait() == 1
        assert client.phaser("p").state().registered == 1
    with election.campaign("heir"):
        assert election.leader() == "heir"
    eventually(lambda: queue.size() == 2)
    with queue.claim() as delivery:
        assert (delivery.value, delivery.attempts) == ("first", 2)
    assert client.timer("t").wait()


def test_what_was_set_aside_for_killed_waiters_passes_to_the_living(client, url, namespace):
    def doomed(url, namespace):
        client = lw.Client(url, namespace=namespace)
        threading.Thread(target=client.queue("q").get).start()  # noqa: F821

        def announce():
            while len(client.__session__().inbox._sleepers) < 2:
                time.sleep(0.005)  # noqa: F821
            say()

        threading.Thread(target=announce).start()  # noqa: F821
        with client.lock("a"):
            client.lock("a").condition("c").wait()

    def survivor(url, namespace):
        lock = lw.Client(url, namespace=namespace).lock("a")
        with lock:
            say()
            return lock.condition("c").wait()

    with Child(doomed, url, namespace) as first:
        first.hear()
        with Child(survivor, url, namespace) as second:
            second.hear()
            with client.lock("a"):
                first.kill()
                assert client.lock("a").condition("c").notify() == 1
            client.queue("q").put("job")
            assert client.queue("q").get() == "job"
            assert second.finish() is True


@pytest.mark.parametrize("kind", [LatchworkServer, LocalServer])
def test_data_survives_the_death_of_the_server(connect, tmp_path, kind):
    with kind(tmp_path) as server:
        client = connect(server.url)
        queue, topic = client.queue("q", max_attempts=1), client.topic("t")
        client.atomic_int("n").set(2**63 - 1)
        stamped = client.atomic_int("n").get_stamped()
        client.latch("l", 3).count_down()
        due = client.timer("t").schedule("1h")
        queue.put_many(["dead", "claimed", "a", "b"])
        queue.put("later", delay="1h")
        queue.claim().nack()
        delivery, reader = queue.claim(), topic.subscribe()
        topic.publish("before")

        server.kill()
        if kind is LatchworkServer:
            server.start()

        assert client.atomic_int("n").get_stamped() == stamped
        assert client.latch("l", 3).count() == 2
        assert client.timer("t").state()[:2] == ("pending", due)
        topic.publish("after")
        assert [reader.get(), reader.get()] == ["before", "after"]
        queue.put("c")
        delivery.ack()
        assert (queue.drain(), queue.size()) == (["a", "b", "c"], 1)
        assert queue.dead_letters.drain() == ["dead"]
