"""Tokens as people type them, and where the server agrees to listen. Nothing here binds a port."""

import sys
import time

import pytest
import trustme

import latchwork as lw
from latchwork.server.access.credentials import Credentials
from latchwork.server.access.rights import Rights
from latchwork.server.access.tokens import Tokens
from latchwork.server.listeners import Listeners
from latchwork.settings import ServerSettings, load_server_settings, load_settings
from tests.support.secured import ADMIN, CLIENT, LONG_AGO, READER, SECOND

EVERYWHERE = "0.0.0.0:9410"


def from_file(text):
    return Tokens(ServerSettings(tokens_file="tokens"), text.encode(), is_exposed=False)


def test_server_and_client_may_share_an_environment(monkeypatch, caplog):
    monkeypatch.setenv("LATCHWORK_TOKENS", f" {CLIENT} , {SECOND},\n")
    monkeypatch.setenv("LATCHWORK_ADMIN_TOKENS", ADMIN)
    monkeypatch.setenv("LATCHWORK_SERVER__READ_ONLY_TOKENS", READER)
    monkeypatch.setenv("LATCHWORK_TOKEN", CLIENT)
    assert load_settings({}).token == CLIENT
    assert not caplog.records
    settings = load_server_settings(None, {})
    tokens = Credentials(settings, is_exposed=True).tokens
    roles = [tokens.check(token).role for token in (CLIENT, SECOND, READER, ADMIN)]
    assert roles == ["client", "client", "read-only", "admin"]
    assert not any(map(tokens.check, ("", CLIENT[:-1], CLIENT + " ", f"{CLIENT},{SECOND}")))
    assert "s3cret" not in repr((settings, vars(tokens)))
    monkeypatch.setenv("LATCHWORK_SERVER__TOKENS", SECOND)
    with pytest.raises(lw.ConfigError, match="two variables"):
        load_server_settings(None, {})


def test_tokens_outside_the_servers_table_are_pointed_there(tmp_path):
    (config := tmp_path / "server.toml").write_text(f'tokens = ["{CLIENT}"]')
    with pytest.raises(lw.ConfigError, match=r"did you mean server\.tokens\?"):
        load_server_settings(config, {})


def test_a_file_as_people_type_it():
    tokens = from_file(
        "\ufeff# Don't share these.\r\n\r\n"
        "  one\r\n"
        "two\tRead_Only  # Grafana's\r\n"
        "three\N{NO-BREAK SPACE}admin shop:*, 'with space:' shop:lock:order#\r\n"
    )
    assert [tokens.check(token) for token in ("one", "two", "three")] == [
        Rights("client"),
        Rights("read-only"),
        Rights("admin", ("shop:", "with space:", "shop:lock:order#")),
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (" \n", "is empty"),
        ("ok\nadmin s3cret", "line 2 of tokens must be a token, then"),
        ("s3cret shop:", "must be a token, then"),
        ("s3cret,s3cret2", "without spaces or commas"),
        ("s3creté", "ASCII"),
        ("s3cret client 'a", "a quote"),
        ("s3cret client *", "empty prefix"),
        ("s3cret\ns3cret admin", "line 2 of tokens repeats"),
    ],
)
def test_a_bad_file_is_named_by_line_and_never_quoted(text, words):
    with pytest.raises(lw.ConfigError, match=words) as raised:
        from_file(text)
    assert "s3cret" not in str(raised.value)


@pytest.mark.parametrize("address", [EVERYWHERE, "[::]:9410", "192.0.2.1", "0:9410"])
def test_without_authentication_it_stays_on_loopback(address):
    with pytest.raises(lw.ConfigError, match="beyond loopback, without authentication"):
        Listeners(ServerSettings(listen=address))


def test_what_is_refused_before_listening(ca, other_ca):
    cert = str(ca.issue())
    for settings, words in [
        ({"listen": EVERYWHERE, "tls_cert": cert}, "without authentication"),
        ({"listen": EVERYWHERE, "allow_plaintext": True}, "without authentication"),
        ({"listen": EVERYWHERE, "tokens": CLIENT}, "in the clear"),
        ({"listen": EVERYWHERE, "tokens": CLIENT, "allow_anonymous": True}, "in the clear"),
        ({"listen": EVERYWHERE, "tokens": "s3cret", "tls_cert": cert}, "could be guessed"),
        ({"listen": EVERYWHERE, "tls_client_ca": str(ca.path)}, r"need server\.tls_cert"),
        ({"http": "0.0.0.0"}, r"0\.0\.0\.0:9412, beyond loopback, without tokens"),
        ({"http": "0.0.0.0", "allow_anonymous": True}, "without tokens"),
        ({"http": "0.0.0.0", "tokens": CLIENT}, "in the clear"),
        ({"tokens": " , "}, "no token in it"),
        ({"tokens_file": "s3cret"}, r"server\.tokens_file names: No such file"),
        ({"tls_cert": str(ca.issue(**LONG_AGO))}, "certificate has expired"),
        ({"tls_cert": cert, "tls_key": str(other_ca.issue())}, "must be a pair"),
        ({"tls_cert": cert, "tls_client_ca": __file__}, "as tls_client_ca"),
        ({"tls_cert": cert, "listen": "/run/socket"}, "TLS is for HOST:PORT"),
    ]:
        with pytest.raises(lw.ConfigError, match=words) as raised:
            Listeners(ServerSettings(**settings))
        assert "s3cret" not in str(raised.value)


def test_what_is_allowed(ca):
    cert = str(ca.issue())
    for settings in [
        {"tokens": CLIENT, "tls_cert": cert, "http": "0.0.0.0"},
        {"tokens": CLIENT, "allow_plaintext": True},
        {"tls_cert": cert, "tls_client_ca": str(ca.path)},
        {"allow_anonymous": True, "http": "0.0.0.0", "http_open": True},
    ]:
        assert Listeners(ServerSettings(listen=EVERYWHERE, **settings)).address == ("0.0.0.0", 9410)
    assert Listeners(ServerSettings(tokens="short", http="9412")).address == ("127.0.0.1", 9410)


def test_a_certificate_may_come_with_its_chain_and_a_key_apart(tmp_path):
    issued = trustme.CA().create_child_ca().issue_cert("locks.example")
    (cert := tmp_path / "chain.pem").write_bytes(
        b"".join(pem.bytes() for pem in issued.cert_chain_pems).replace(b"\n", b"\r\n")
    )
    issued.private_key_pem.write_to_path(key := tmp_path / "key.pem")
    settings = ServerSettings(tls_cert=str(cert), tls_key=str(key))
    assert Credentials(settings, is_exposed=True).tls.expires_at > time.time()


def test_http_without_its_extra_gives_the_install_command(monkeypatch):
    monkeypatch.delitem(sys.modules, "latchwork.server.monitoring.metrics", raising=False)
    monkeypatch.setitem(sys.modules, "prometheus_client", None)
    with pytest.raises(lw.ConfigError, match=r"pip install 'latchwork\[prometheus\]'"):
        Listeners(ServerSettings(http="9412"))


@pytest.mark.parametrize(
    "name",
    ["tokens", "read_only_tokens", "admin_tokens", "tokens_file", "tls_cert", "tls_client_ca"],
)
def test_a_guard_that_is_left_blank_stops_the_server(name, tmp_path, monkeypatch):
    refusal = rf"server\.{name} is set, but empty"
    for blank in ("", "''", "' '"):
        (config := tmp_path / "server.yaml").write_text(f"server:\n  {name}: {blank}")
        with pytest.raises(lw.ConfigError, match=refusal):
            load_server_settings(config, {})
    monkeypatch.setenv(f"LATCHWORK_{'SERVER__' * ('tls' in name)}{name.upper()}", "")
    with pytest.raises(lw.ConfigError, match=refusal):
        load_server_settings(None, {name: None})
    assert getattr(load_server_settings(None, {name: "given"}), name) == "given"
    assert load_settings({}).token is None  # A client beside it is not held up.


def test_it_does_not_start_with_every_token_commented_out(tmp_path):
    (file := tmp_path / "tokens").write_text(f"# {CLIENT}\n")
    with pytest.raises(lw.ConfigError, match="has no token"):
        Listeners(ServerSettings(tokens_file=str(file)))
    assert Listeners(ServerSettings(tokens_file=str(file), admin_tokens=ADMIN))
