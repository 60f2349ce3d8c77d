import pytest

import latchwork as lw
from latchwork.integrations.proxies import Proxies


@pytest.mark.parametrize(
    ("trusted", "peer", "forwarded_for", "expected"),
    [
        (None, "192.0.2.1", "198.51.100.1", "192.0.2.1"),
        (None, "127.0.0.1", "198.51.100.1", "127.0.0.1"),
        ("10.0.0.0/8", "192.0.2.1", "198.51.100.1, 10.0.0.1", "192.0.2.1"),
        ("10.0.0.0/8", "10.0.0.1", "", "10.0.0.1"),
        ("10.0.0.0/8", "10.0.0.1", "198.51.100.1,192.0.2.1 , 10.0.0.2", "192.0.2.1"),
        (["10.0.0.7/8"], "10.0.0.1", "10.0.0.3, 10.0.0.2", "10.0.0.3"),
        (" 10.0.0.1, ::1, ", "::ffff:10.0.0.1", "192.0.2.1:4711", "192.0.2.1"),
        ("::1", "::1", "[2001:db8::7]:443", "2001:db8::/64"),
        (None, "2001:db8::1:2:3:4", "", "2001:db8::/64"),
        (None, "fe80::1%eth0", "", "fe80::/64"),
        ("10.0.0.1", "10.0.0.1", "192.0.2.1, <script>", "10.0.0.1"),
        ("10.0.0.1", "10.0.0.1", "192.0.2.1," + "10.0.0.1," * 9999 + "10.0.0.1", "10.0.0.1"),
        ("10.0.0.1", "10.0.0.1", "fe80::1%" + "a" * 9999, "10.0.0.1"),
        ("10.0.0.1", None, "192.0.2.1", "unknown"),
        ("unix", "", "192.0.2.1", "192.0.2.1"),
        ("unix", None, "", "unknown"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_the_client_is_the_nearest_hop_that_is_no_proxy(trusted, peer, forwarded_for, expected):
    assert Proxies(trusted).client_address(peer, forwarded_for) == expected


@pytest.mark.parametrize("trusted", ["*", "proxy.example", ["10.0.0.0/33"], True, 1])
def test_what_is_no_network_is_refused(trusted):
    with pytest.raises(lw.ConfigError, match="trusted_proxies takes"):
        Proxies(trusted)
