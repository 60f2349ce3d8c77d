import ssl
import string
import traceback
from urllib.parse import quote

import pytest
import redis
import redis.asyncio
import trustme
from hypothesis import given
from hypothesis import strategies as st

import latchwork as lw
from latchwork.backends.redis.urls import read_url
from tests.redis.test_connecting import TlsRedis
from tests.support.servers import RedisServer

AT_H = [("h", 6379)]


@pytest.mark.parametrize(
    ("url", "addresses", "options"),
    [
        ("redis://", [("localhost", 6379)], {}),
        ("REDIS://h:1/", [("h", 1)], {}),
        ("redis://[::1]:1/3", [("::1", 1)], {"db": 3}),
        ("redis://u@h/3?db=3&virtual_host=3&client_name=", AT_H, {"username": "u", "db": 3}),
        ("redis://h?password=a+b%26/1", AT_H, {"password": "a b&/1"}),
        ("redis://h?ssl=false&ssl_cert_reqs=none", AT_H, {"ssl_cert_reqs": "none"}),
        ("unix:///r.sock?virtual_host=0", ["/r.sock"], {}),
        ("redis+socket:///r.sock?virtual_host=1", ["/r.sock"], {"db": 1}),
        ("socket://:p@/r.sock?db=1", ["/r.sock"], {"password": "p", "db": 1}),
        ("sentinel://a?master_name=m", [("a", 26379)], {}),
        (
            "sentinel://:p;@a/2; sentinel://:p;@b:1/2?master_name=m",
            [("a", 26379), ("b", 1)],
            {"password": "p;", "db": 2},
        ),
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
        ("unix://:hunter2@/r.sock?virtual_host=1", "write db= in its place.* used db=0"),
        ("redis://:hunter2@h/2?virtual_host=1", "write db= in its place.* used db=2"),
        ("redis+socket://:hunter2@/r.sock?virtual_host=1&db=2", "two databases"),
        ("redis://:hunter2@h/3?db=4", "two databases"),
        ("redis://:hunter2@h?db=3&db=4", "two databases"),
        ("redis://:hunter2@h?db=", "number of a database"),
        ("redis://:hunter2@h?decode_responses=True/1", "database inside its option decode_resp"),
        ("redis://:hunter2@h?retry_on_timeout=1?db=1", "database inside its option"),
        ("redis://:hunter2@?host=h", "host as an option"),
        ("redis://:hunter2@h?port=1", "port as an option"),
        ("redis://:hunter2@?unix_socket_path=/r.sock", "unix_socket_path as an option"),
        ("redis://:hunter2@h?credential_provider=app.Provider", "must be an object"),
        ("redis://:hunter2@h?ssl_cert_reqs=CERT_REQUIRED", "write rediss://"),
        ("redis://h?ssl=hunter2", "ssl=true or ssl=false"),
        ("rediss://h?ssl_cert_reqs=hunter2", "required, optional or none"),
        ("redis://:hunter2@a;redis://:hunter2@b", "each would grant the same lock"),
        ("sentinel://:hunter2@a;sentinel://b", r"master_name=NAME.* redis\+sentinel://"),
        ("sentinel://:hunter2@a;redis://b?master_name=m", "only sentinel://"),
        ("sentinel://:hunter2@a/1;sentinel://b/2?master_name=m", "two databases"),
        ("sentinel://:hunter2@a;sentinel://:other@b?master_name=m", "different logins"),
        ("local:///tmp/state?token=hunter2", "has no options"),
        ("memory://?token=hunter2", "has no options"),
        ("latchwork://h?token=hunter2", "only addresses"),
        ("latchwork://h/1", "not an address"),
        ("redis+cluster://:hunter2@h/1", "only database 0"),
        ("rediss://:hunter2@h?ssl_ca_certs=/no/such.pem", "cannot read the TLS file /no/such.pem"),
    ],
)
def test_a_bad_url_names_its_fault_and_not_its_password(url, cause):
    with pytest.raises(lw.ConfigError, match=cause) as raised:
        lw.Client(url).lock("a").key  # noqa: B018 - This reads the URL, and connects to nothing.
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))


def assert_same_place(one, other):
    with one.lock("a"):
        assert other.lock("a").locked()


def test_celerys_socket_url_reaches_its_database(tmp_path_factory, connect):
    path = tmp_path_factory.mktemp("unix") / "s"
    with RedisServer(path.parent, "--unixsocket", path):
        celerys = connect(f"redis+socket://{path}?virtual_host=1")
        assert_same_place(celerys, connect(f"unix://{path}?db=1"))


def test_celerys_sentinel_urls_reach_their_database(sentinel_url, connect):
    urls = [f"sentinel://{host}:{port}/1" for host, port in read_url(sentinel_url).addresses]
    celerys = connect(";".join(urls) + "?master_name=main")
    assert_same_place(celerys, connect(f"{sentinel_url}/1"))


@pytest.fixture(scope="module")
def self_signed(tmp_path_factory):
    """The URL of a Redis with a certificate for another host, and that certificate's authority."""
    directory, authority = tmp_path_factory.mktemp("tls"), trustme.CA()
    ca, both = str(directory / "ca.pem"), str(directory / "both.pem")
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("other.example").private_key_and_cert_chain_pem.write_to_path(both)
    files = ["--tls-cert-file", both, "--tls-key-file", both, "--tls-auth-clients", "no"]
    with TlsRedis(directory, *files) as server:
        yield f"rediss://127.0.0.1:{server.port}", ca


@pytest.mark.parametrize("module", [redis, redis.asyncio])
@pytest.mark.parametrize(
    ("options", "connects"),
    [
        ({}, False),
        ({"ssl_cert_reqs": None}, True),
        ({"ssl_cert_reqs": None, "ssl_check_hostname": True}, True),
        ({"ssl_cert_reqs": "none"}, True),
        ({"ssl_cert_reqs": ssl.CERT_NONE}, True),
        ({"ssl_cert_reqs": "required", "ssl_check_hostname": False}, False),
        ({"ssl_ca_certs": True, "ssl_check_hostname": True}, False),
        ({"ssl_ca_certs": True, "ssl_check_hostname": False}, True),
        ({"ssl_ca_certs": True, "ssl_check_hostname": None}, True),
    ],
)
def test_a_clients_tls_options_mean_what_they_do_there(
    self_signed, connect, module, options, connects
):
    url, ca = self_signed
    options = {name: ca if name == "ssl_ca_certs" else value for name, value in options.items()}
    lock = connect(module.from_url(url, **options)).lock("a")
    if connects:
        assert lock.run(lock.locked)
    else:
        with pytest.raises(lw.ConfigError, match="cannot trust"):
            lock.locked()


def test_celerys_words_for_checking_certificates(self_signed, connect):
    url, ca = self_signed
    checked = f"{url}?ssl_cert_reqs=CERT_REQUIRED&ssl_check_hostname=false"
    unchecked = connect(f"{url}?ssl_cert_reqs=CERT_NONE")
    assert_same_place(unchecked, connect(f"{checked}&ssl_ca_certs={quote(ca, safe='')}"))
    with pytest.raises(lw.ConfigError, match="cannot trust"):
        connect(checked).lock("a").locked()


class Tunnelled(redis.Connection):
    def _connect(self):
        raise NotImplementedError


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: redis.from_url("unix:///r.sock?virtual_host=1"), "write db="),
        (lambda: redis.ConnectionPool(unix_socket_path="/r.sock"), "unix_socket_path"),
        (lambda: redis.ConnectionPool(connection_class=Tunnelled), "class Tunnelled"),
        (lambda: redis.Redis(redis_connect_func=lambda connection: None), "redis_connect_func"),
    ],
)
def test_a_client_that_may_lead_elsewhere_than_we_would_go_is_refused(make, cause):
    with pytest.raises(lw.ConfigError, match=cause):
        lw.Client(make()).check_settings()
