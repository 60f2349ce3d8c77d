"""Each refusal is an error of its own. One that was retried would end as `Unavailable`."""

import socket
import threading
import traceback

import pytest

import latchwork as lw
from latchwork.backends.native import security
from latchwork.protocol import frames
from latchwork.protocol.commands import InspectGrant
from tests.support.secured import CLIENT, LONG_AGO, SecuredServer, open_wire
from tests.support.servers import free_port


@pytest.fixture(scope="module")
def mutual(tmp_path_factory, ca):
    options = ["--in-memory", "--tls-cert", ca.issue(), "--tls-client-ca", ca.path]
    with SecuredServer(tmp_path_factory.mktemp("mutual"), *options) as server:
        yield server


async def refusal(do, client, kind, words):
    with pytest.raises(kind, match=words) as raised:
        await do(client.lock("a").acquire)
    shown = [*traceback.format_exception(raised.value), repr(client), repr(client.settings)]
    assert "s3cret" not in "".join(shown)


async def test_small_and_large_calls_cross_tls(do, using):
    client = using(CLIENT, max_value_bytes="7MiB")
    hold = await do(client.lock("a").acquire)
    assert not await do(using(CLIENT).lock("a").try_acquire)
    await do(hold.release)
    cell, value = client.atomic("big", bytes), bytes(range(256)) * 24_000
    await do(cell.set, value)
    assert await do(cell.get) == value
    await do(cell.delete)


def test_records_may_be_cut_anywhere_and_end_with_a_notice(secured, ca):
    with open_wire(secured.port, CLIENT, ca) as wire:
        for byte in frames.pack_calls([InspectGrant("a")]):
            wire.sock.sendall(bytes([byte]))
        assert len(wire.frame().replies) == 1
        socket.socket.shutdown(wire.sock, socket.SHUT_WR)
        wire.sock.suppress_ragged_eofs = False
        assert wire.rest()[-1].failure.cause == frames.TRY_AGAIN


async def test_a_wrong_or_missing_token(do, using):
    wrong = CLIENT[:-1]
    await refusal(do, using(wrong), lw.Unauthorized, "the token is not valid")
    await refusal(do, using(None), lw.Unauthorized, "a token is needed")


async def test_plain_against_tls_and_the_other_way_round(do, connect, secured, memory_server_url):
    plain = connect(f"latchwork://127.0.0.1:{secured.port}", token=CLIENT)
    await refusal(do, plain, lw.ConfigError, "only TLS; use latchworks://")
    secure = connect(memory_server_url.replace("://", "s://"), token=CLIENT)
    await refusal(do, secure, lw.ConfigError, "does not speak TLS")


async def test_a_server_that_cannot_be_trusted(do, connect, secured, ca, other_ca):
    for url, trusted, words in [
        (secured.url, other_ca.path, "cannot be trusted: .*(issuer|signature)"),
        (secured.url, None, "cannot be trusted: .*issuer"),
        (f"latchworks://localhost:{secured.port}", ca.path, "not valid for 'localhost'"),
    ]:
        await refusal(do, connect(url, token=CLIENT, tls_ca=trusted), lw.ConfigError, words)


def test_a_certificate_that_has_expired_since_the_server_started(tmp_path, connect, ca):
    prelude = "import latchwork.server.access.credentials as c; c.check_validity = lambda *_: 0"
    options = ["--in-memory", "--tls-cert", ca.issue(**LONG_AGO)]
    with (
        SecuredServer(tmp_path, *options, prelude=prelude) as server,
        pytest.raises(lw.ConfigError, match="certificate has expired"),
    ):
        connect(server.url, tls_ca=ca.path).lock("a").locked()


async def test_mutual_tls(do, connect, mutual, ca, other_ca):
    def showing(cert):
        return connect(mutual.url, tls_ca=ca.path, tls_cert=cert)

    assert await do(showing(ca.issue("app")).lock("a").try_acquire)
    await refusal(do, showing(None), lw.Unauthorized, "needs a client certificate")
    await refusal(do, showing(other_ca.issue("app")), lw.Unauthorized, "refused our certificate")
    await refusal(do, showing(ca.issue("app", **LONG_AGO)), lw.Unauthorized, "certificate expired")
    mutual.after_logging("reloaded, with mutual TLS")
    assert "handshake failed: certificate has expired" in mutual.log.read_text()


def test_a_client_takes_up_its_renewed_certificate(connect, mutual, ca):
    cert = ca.issue("app", **LONG_AGO)
    lock = connect(mutual.url, tls_ca=ca.path, tls_cert=cert).lock("a")
    with pytest.raises(lw.Unauthorized):
        lock.locked()
    ca.issue("app").replace(cert)
    assert not lock.locked()


def test_a_refusal_stands_though_another_address_is_down(connect, secured, ca):
    url = f"latchworks://127.0.0.1:{free_port()},127.0.0.1:{secured.port}"
    with pytest.raises(lw.Unauthorized, match="not valid"):
        connect(url, token="wrong", tls_ca=ca.path).lock("a").locked()


def test_a_handshake_that_is_cut_short_is_an_outage(connect):
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def hang_up():
            with listener.accept()[0] as peer:
                peer.recv(1 << 16)

        threading.Thread(target=hang_up, daemon=True).start()
        client = connect(f"latchworks://127.0.0.1:{listener.getsockname()[1]}", io_timeout=0.4)
        with pytest.raises(lw.Unavailable):
            client.lock("a").locked()


def test_no_token_leaves_the_machine_in_the_clear(connect, monkeypatch, memory_server_url):
    monkeypatch.setattr(security, "is_loopback", lambda ip: False)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        client = connect(f"latchwork://127.0.0.1:{listener.getsockname()[1]}", token=CLIENT)
        with pytest.raises(lw.ConfigError, match="will not send the token"):
            client.lock("a").locked()
        with listener.accept()[0] as peer:
            assert peer.recv(100) == b""
    assert not connect(memory_server_url, token=CLIENT, allow_plaintext=True).lock("a").locked()
    assert not connect(memory_server_url).lock("a").locked()


@pytest.mark.parametrize(
    ("url", "settings", "words"),
    [
        ("latchwork://", {"tls_ca": "ca.pem"}, "use latchworks://"),
        ("latchworks://", {"tls_ca": "missing.pem"}, "cannot load tls_ca"),
        ("latchworks://", {"tls_cert": __file__}, "cannot load tls_cert"),
        ("latchworks://", {"tls_key": __file__}, "needs tls_cert"),
        ("latchworks://", {"token": "x" * 5000}, "up to 1,024"),
    ],
)
def test_a_clients_settings_that_cannot_work(connect, url, settings, words):
    with pytest.raises(lw.ConfigError, match=words):
        connect(f"{url}127.0.0.1:{free_port()}", **settings).lock("a").locked()
