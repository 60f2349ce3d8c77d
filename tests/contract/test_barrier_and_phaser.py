import pytest

import latchwork as lw
from tests.support.waiters import outcome, waiting


async def test_a_barrier_passes_round_after_round_and_acts_before_anyone_leaves(do, client):
    rounds = []
    barrier = client.barrier("b", 3, action=lambda: rounds.append([]))

    async def party():
        for number in range(4):
            index = await do(barrier.wait)
            rounds[number].append(index)

    for running in [do.spawn(party()) for _ in range(3)]:
        await running
    assert [sorted(indexes) for indexes in rounds] == [[0, 1, 2]] * 4
    assert not await do(barrier.broken)


async def test_indexes_follow_arrival_and_extra_parties_form_the_next_round(do, client, other):
    barrier = client.barrier("b", 2)
    first = await waiting(do, client, do(barrier.wait))
    assert await do(barrier.waiting) == 1
    assert (await do(other.barrier("b", 2).wait), await first) == (1, 0)
    crowd = [do.spawn(do(barrier.wait)) for _ in range(10)]
    assert sorted([await party for party in crowd]) == [0] * 5 + [1] * 5


async def test_a_timeout_breaks_the_round_for_all_until_it_is_reset(do, client, other):
    barrier = client.barrier("b", 3)
    patient = await waiting(do, client, do(barrier.wait))
    with pytest.raises(lw.Timeout, match="not all 3 came within 10ms") as caught:
        await do(other.barrier("b", 3).wait, "10ms")
    assert isinstance(caught.value, lw.BrokenBarrier)
    for error in (await outcome(patient), await outcome(do(barrier.wait))):
        assert type(error) is lw.BrokenBarrier
        assert "a party timed out" in str(error)
    assert await do(barrier.broken)
    await do(barrier.reset)
    assert not await do(barrier.broken)
    assert sorted([await party for party in [do.spawn(do(barrier.wait)) for _ in "abc"]]) == [
        0,
        1,
        2,
    ]


async def test_a_failing_action_breaks_the_round(do, client):
    barrier = client.barrier("b", 2, action=lambda: 1 / 0)
    first = await waiting(do, client, do(barrier.wait))
    with pytest.raises(ZeroDivisionError):
        await do(barrier.wait)
    with pytest.raises(lw.BrokenBarrier, match="its action failed"):
        await first


@pytest.mark.parametrize(("how", "stays_broken"), [("abort", True), ("reset", False)])
async def test_abort_and_reset_break_the_open_round(do, client, other, how, stays_broken):
    waiter = await waiting(do, client, do(client.barrier("b", 2).wait))
    await do(getattr(other.barrier("b", 2), how))
    with pytest.raises(lw.BrokenBarrier, match=f"it was {how}"):
        await waiter
    assert await do(other.barrier("b", 2).broken) is stays_broken


async def test_another_number_of_parties_is_refused_and_breaks_nothing(do, client):
    waiter = await waiting(do, client, do(client.barrier("b", 2).wait))
    with pytest.raises(ValueError, match="it is a barrier of 2, not of 3"):
        await do(client.barrier("b", 3).wait)
    assert (await do(client.barrier("b", 2).wait), await waiter) == (1, 0)


async def test_a_slow_party_passes_though_the_barrier_has_broken_since(do, client, other):
    client.__session__().listen = lambda: None
    slow = await waiting(do, client, do(client.barrier("b", 2).wait))
    await do(other.barrier("b", 2).wait)
    await do(other.barrier("b", 2).abort)
    client.__session__().inbox.deliver(None)
    assert await slow == 0


async def test_a_phase_ends_when_all_have_arrived(do, client, other):
    phaser = client.phaser("p")
    one, two = await do(phaser.register), await do(other.phaser("p").register, 2)
    onlooker = await waiting(do, client, do(phaser.wait_advance, 0))
    waiter = await waiting(do, client, do(one.arrive_and_wait))
    assert await do(two.arrive) == 0
    assert await do(phaser.state) == lw.PhaserState(phase=0, registered=3, arrived=2)
    assert await do(two.arrive_and_wait) == await waiter == await onlooker == 1
    assert await do(phaser.state) == (1, 3, 0)
    assert await do(phaser.wait_advance, 0, timeout=0) == one.phase == 1


async def test_a_party_cannot_arrive_for_another(do, client):
    phaser = client.phaser("p")
    eager, _absent = await do(phaser.register), await do(phaser.register)
    with pytest.raises(lw.Timeout, match="is not past phase 0"):
        await do(eager.arrive_and_wait, "10ms")
    with pytest.raises(ValueError, match="has already arrived at phase 0"):
        await do(eager.arrive)
    assert await do(phaser.state) == (0, 2, 1)


async def test_parties_come_and_go(do, client, other):
    phaser = client.phaser("p")
    stayer = await do(phaser.register)
    async with do.block(await do(other.phaser("p").register)) as leaver:
        waiter = await waiting(do, client, do(stayer.arrive_and_wait))
    assert await waiter == 1
    with pytest.raises(lw.NotHeld):
        await do(leaver.arrive)
    latecomer = await do(phaser.register)
    assert await do(latecomer.arrive) == latecomer.phase == 1
    await do(latecomer.deregister)  # Its arrival goes with it, and does not stand in for another.
    assert await do(phaser.state) == (1, 1, 0)
    await do(stayer.deregister)
    assert await do(phaser.wait_advance, 1, timeout=0) == 2
