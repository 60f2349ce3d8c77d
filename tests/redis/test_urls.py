import string
import traceback
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

import latchwork as lw
from latchwork.backends.redis.urls import read_url

AT_H = [("h", 6379)]


@pytest.mark.parametrize(
    ("url", "addresses", "options"),
    [
        ("redis://", [("localhost", 6379)], {}),
        ("REDIS://h:1/", [("h", 1)], {}),
        ("redis://[::1]:1/3", [("::1", 1)], {"db": 3}),
        ("redis://u@h/3?db=4", AT_H, {"username": "u", "db": 4}),
        ("redis://:123/4#?@:x@h", AT_H, {"password": "123/4#?@:x"}),
        ("redis://u:1?a=b@h", AT_H, {"username": "u", "password": "1?a=b"}),
        ("redis://:a/b?c@h?protocol=3&db=1", AT_H, {"password": "a/b?c", "db": 1}),
        ("redis://h?password=a@b", AT_H, {"password": "a@b"}),
        ("redis://:a@b@h?client_name=c@d", AT_H, {"password": "a@b", "client_name": "c@d"}),
        ("redis://h?decode_responses=True&protocol=3&max_connections=1&socket_timeout=9", AT_H, {}),
        ("rediss://h?ssl_cert_reqs=CERT_NONE", AT_H, {"ssl_cert_reqs": "none"}),
        ("redis+unix:///run/a@b.sock?db=2", ["/run/a@b.sock"], {"db": 2}),
        ("unix://:p/w@/run/r.sock", ["/run/r.sock"], {"password": "p/w"}),
        ("redis+cluster://a, b:1,/0", [("a", 6379), ("b", 1)], {"db": 0}),
        ("redis+sentinel://a,b:1/main/2", [("a", 26379), ("b", 1)], {"db": 2}),
    ],
)
def test_a_url_is_read_as_people_write_it(url, addresses, options):
    target = read_url(url)
    assert (target.addresses, target.login.options) == (addresses, options)


@given(st.text(string.punctuation + " aü\n", min_size=1))
def test_any_password_can_be_percent_encoded(password):
    assert read_url(f"redis://:{quote(password, safe='')}@h").login.options["password"] == password


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("redis://:hunter2", "HOST:PORT"),
        ("redis://:hunter2@h:99999", "HOST:PORT"),
        ("redis://:hunter2@h;i", "cannot read"),
        ("redis://:hunter2@h/cache", "number of a database"),
        ("redis://:hunter2@h?db=x", "['`]db"),
        ("redis://:hunter2@h?evicton=allow", "'evicton'; did you mean eviction"),
        ("redis://h?password=a&hunter2=b", "unknown option"),
        ("redis://:hunter2@h?eviction=yes", "refuse or allow"),
        ("redis://:hunter2@h?replicas=all", "auto, or how many"),
        ("redis://:hunter2@a,b", r"redis\+sentinel:// or redis\+cluster://"),
        ("redis+unix://:hunter2@redis.sock", "whole path"),
        ("redis+sentinel://:hunter2@h", "name the service"),
        ("redis+cluster://:hunter2@h/1", "only database 0"),
        ("rediss://:hunter2@h?ssl_ca_certs=/no/such.pem", "cannot read the TLS file /no/such.pem"),
    ],
)
def test_a_bad_url_names_its_fault_and_not_its_password(url, cause):
    with pytest.raises(lw.ConfigError, match=cause) as raised:
        lw.Client(url).lock("a").key  # noqa: B018 - This reads the URL, and connects to nothing.
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))
