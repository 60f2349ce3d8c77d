"""Ways in: TLS, sockets, passwords, and clients that users have."""

import logging
import traceback
from urllib.parse import quote

import pytest
import redis
import redis.asyncio
import trustme

import latchwork as lw
from latchwork.backends.redis.urls import read_url
from tests.support.redis_fleets import ask
from tests.support.servers import RedisServer
from tests.support.wait_queues import queue_up

PASSWORD = "s3cr/et?#@:&= ü"


class TlsRedis(RedisServer):
    def command(self):
        return [*super().command(), "--port", "0", "--tls-port", str(self.port)]


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    """A Redis that wants a client's certificate, and the settings for it."""
    directory, authority = tmp_path_factory.mktemp("tls"), trustme.CA()
    ca, both = str(directory / "ca.pem"), str(directory / "both.pem")
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(both)
    files = ["--tls-ca-cert-file", ca, "--tls-cert-file", both, "--tls-key-file", both]
    with TlsRedis(directory, *files) as server:
        yield server.port, {"tls_ca": ca, "tls_cert": both, "tls_key": both}


async def hand_over(do, client, other):
    """Uses each kind of connection."""
    hold = other.lock("a").acquire()
    waiter = await queue_up(do, other.lock("a"), do(client.lock("a").acquire))
    hold.release()
    await do((await waiter).release)
    await do(client.queue("q", bytes).put, bytes(300_000))
    assert await do(other.queue("q", bytes).get) == bytes(300_000)


async def test_tls(do, tls, connect):
    port, files = tls
    by_url = f"ssl_ca_certs={files['tls_ca']}&ssl_certfile={files['tls_cert']}"
    url = f"rediss://127.0.0.1:{port}"
    await hand_over(do, connect(url, **files), connect(f"{url}?{by_url}"))


def test_a_certificate_from_a_stranger_or_for_another_host_is_refused(tls, connect):
    port, files = tls
    for client in (
        connect(f"rediss://127.0.0.1:{port}"),
        connect(f"rediss://localhost:{port}", **files),
    ):
        with pytest.raises(lw.ConfigError, match="certificate that we cannot trust"):
            client.lock("a").locked()


async def test_a_unix_socket_and_a_database(do, tmp_path_factory, connect):
    path = tmp_path_factory.mktemp("unix") / "s"
    with RedisServer(path.parent, "--unixsocket", path):
        theirs = redis.Redis(unix_socket_path=str(path), db=3)
        await hand_over(do, connect(f"redis+unix://{path}?db=3"), connect(theirs))
        with theirs:
            assert list(theirs.info("keyspace")) == ["db3"]


async def test_a_password_works_encoded_or_not(do, server, connect):
    ask(server, "ACL", "SETUSER", "a@b", "on", f">{PASSWORD}", "~*", "&*", "+@all")
    ask(server, "CONFIG", "SET", "requirepass", PASSWORD)
    place = f"@127.0.0.1:{server.port}?decode_responses=True&protocol=3"
    encoded = f"redis://{quote('a@b')}:{quote(PASSWORD, safe='')}{place}"
    await hand_over(do, connect(encoded), connect(f"redis://:{PASSWORD}{place}"))


@pytest.mark.parametrize(
    ("options", "error"),
    [
        (["--requirepass", "another"], lw.Unauthorized),
        ([], lw.Unauthorized),
        (["--rename-command", "AUTH", ""], lw.ConfigError),  # It then quotes the arguments.
    ],
)
def test_no_password_shows(tmp_path, connect, caplog, options, error):
    caplog.set_level(logging.DEBUG, "latchwork")
    with RedisServer(tmp_path, *options) as server:
        client = connect(f"redis://:{PASSWORD}@127.0.0.1:{server.port}")
        with pytest.raises(error) as raised:
            client.lock("a").acquire()
    assert raised.value.__context__ is None
    shown = [*traceback.format_exception(raised.value), caplog.text, client, client.settings]
    assert "s3cr" not in repr(shown)


def test_a_missing_password_is_named(server, connect):
    ask(server, "CONFIG", "SET", "requirepass", PASSWORD)
    with pytest.raises(lw.Unauthorized, match=r"(?i)authenticat"):
        connect(server.url).lock("a").locked()


@pytest.mark.parametrize("module", [redis, redis.asyncio])
def test_a_client_gives_its_login_database_and_tls(module, server, tls, connect, monkeypatch):
    monkeypatch.setenv("LATCHWORK_URL", "memory://")
    ask(server, "CONFIG", "SET", "requirepass", PASSWORD)
    theirs = module.Redis(
        host="127.0.0.1", port=server.port, db=2, password=PASSWORD, decode_responses=True
    )
    with connect(theirs).lock("a") as hold:
        assert ask(server, "EXISTS", hold.key, password=PASSWORD, db=2)
    assert "s3cr" not in repr(connect(theirs))

    port, files = tls
    options = {"ssl_ca_certs": files["tls_ca"], "ssl_certfile": files["tls_cert"]}
    with connect(module.Redis(host="127.0.0.1", port=port, ssl=True, **options)).lock("a"):
        assert connect(f"rediss://127.0.0.1:{port}", **files).lock("a").locked()


@pytest.mark.parametrize("module", [redis, redis.asyncio])
def test_a_client_gives_its_sentinels_or_its_cluster(
    module, sentinel_url, redis_cluster_url, connect
):
    sentinel = module.Sentinel(read_url(sentinel_url).addresses)
    cluster = module.RedisCluster(*read_url(redis_cluster_url).addresses[0])
    for theirs, url in ((sentinel.master_for("main"), sentinel_url), (cluster, redis_cluster_url)):
        for name in "abcdef":
            with connect(theirs).lock(name):
                assert connect(url).lock(name).locked()
    if module is redis:
        cluster.close()
    with pytest.raises(lw.ConfigError, match="master_for"):
        connect(sentinel).lock("a").locked()


def test_a_url_of_the_wrong_shape_names_the_right_one(
    redis_url, sentinel_url, redis_cluster_url, connect
):
    def lock_some(url):
        for name in "abcdefgh":
            connect(url).lock(name).locked()

    for url, cause in {
        sentinel_url.replace("+sentinel", "").partition(",")[0]: r"use redis\+sentinel://",
        redis_cluster_url.replace("+cluster", "").partition(",")[0]: r"needs redis\+cluster://",
        redis_url.replace("redis", "redis+cluster"): "cluster support disabled",
        redis_url.replace("redis", "redis+sentinel") + "/main": "unknown command 'SENTINEL'",
        sentinel_url + "x": "no service called 'mainx'",
    }.items():
        with pytest.raises(lw.ConfigError, match=cause):
            lock_some(url)
