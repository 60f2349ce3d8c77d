import pytest

import latchwork as lw


def test_closing_it_leaves_an_equal_one_in_its_place():
    closed, lost = lw.configure("memory://", namespace="shop"), []
    closed.add_lost_callback(lost.append)
    hold = lw.lock("a").acquire()
    lw.close()
    assert hold.lost
    with pytest.raises(lw.ConfigError, match="closed"):
        closed.check_settings()
    with lw.testing.sandbox() as box, lw.lock("a", on_lost="ignore"):
        box.lose("a")
    assert [hold.key for hold in lost] == ["shop:lock:a"]


def test_checking_the_settings_connects_to_nothing(tmp_path):
    with pytest.raises(lw.ConfigError, match="no backend is configured"):
        lw.default_client().check_settings()
    with lw.Client(f"local://{tmp_path}/state") as client:
        client.check_settings()
    assert not list(tmp_path.iterdir())
