import pytest

import latchwork as lw


def test_every_client_is_put_on_a_fresh_engine_and_back(box):
    client = lw.Client("latchwork://127.0.0.1:1")
    client.lock("a").acquire()
    assert lw.lock("a").locked()
    with lw.testing.sandbox():
        assert not client.lock("a").locked()
    assert client.lock("a").owned()


def test_a_foreign_hold_covers_locks_and_semaphores_until_it_ends(box):
    shop = lw.Client(namespace="shop")
    box.hold_elsewhere("a", lease="1m")
    assert not shop.lock("a").try_acquire()
    assert not lw.semaphore("a", 5).try_acquire()
    with pytest.raises(lw.Busy, match="held already"):
        box.hold_elsewhere("a")
    box.advance("1m")
    assert shop.lock("a").try_acquire()


def test_a_loss_frees_the_name_and_needs_a_holder(box):
    hold = lw.semaphore("a", 1).acquire()
    box.lose("a")
    assert hold.lost
    assert lw.semaphore("a", 1).available() == 1
    with pytest.raises(lw.NotHeld, match="nobody in the sandbox holds"):
        box.lose("a")


def test_a_foreign_hold_can_end_during_an_outage(box):
    with box.hold_elsewhere("a"):
        outage = box.outage()
    outage.end()
    assert not lw.lock("a").locked()


@pytest.mark.parametrize("seconds", [0.1, 4.03, 8.3])
def test_a_lease_ends_on_the_microsecond_that_was_typed(box, seconds):
    box.hold_elsewhere("a", lease=seconds)
    box.advance(seconds - 1e-6)
    assert lw.lock("a").locked()
    box.advance(1e-6)
    assert not lw.lock("a").locked()


def test_a_foreign_hold_covers_a_client_that_is_made_later(box):
    box.hold_elsewhere("a", lease="1m")
    box.hold_elsewhere("b").release()
    box.advance("40s")
    lw.configure(namespace="late")
    assert [lw.lock(name).locked() for name in "ab"] == [True, False]
    box.advance("20s")
    assert not lw.lock("a").locked()


def test_a_guard_with_its_own_prefix_is_held_by_its_whole_key(box):
    lock = lw.lock("a", key_prefix="mine/")
    with box.hold_elsewhere(lock.key):
        assert lock.locked()
