import asyncio

import pytest

import latchwork as lw
from latchwork.protocol.commands import InspectGrant, Renew
from latchwork.protocol.frames import UNAUTHORIZED
from latchwork.protocol.replies import DENIED, DONE
from latchwork.server.access import credentials
from latchwork.server.access.certificates import check_validity
from latchwork.settings import ServerSettings
from tests.support.secured import CLIENT, LONG_AGO, SECOND, TEAM, SecuredServer, open_wire


def test_tokens_change_under_live_holds(tmp_path, connect):
    (file := tmp_path / "tokens").write_text(f"{SECOND}\n{TEAM}\n")
    with (
        SecuredServer(tmp_path, "--tokens-file", file, LATCHWORK_TOKENS=CLIENT) as server,
        open_wire(server.port, SECOND) as revoked,
        open_wire(server.port, TEAM) as narrowed,
    ):
        hold = connect(server.url, token=CLIENT).lock("kept").acquire()
        theirs = connect(server.url, token=SECOND).lock("theirs")
        assert not theirs.locked()
        narrowed.call(held := narrowed.acquire("team:a"))

        for bad in ("", f"{TEAM} nobody"):
            file.write_text(bad)
            server.after_logging("kept the old tokens")
            assert revoked.call(InspectGrant("a")).status == DONE
        file.unlink()
        server.after_logging("No such file")

        text = f"{TEAM} client team:\ns3cret-new\n"
        server.after_logging("reloaded, with 3 tokens", lambda: file.write_text(text))  # No signal.
        [last] = revoked.rest()
        assert (last.failure.cause, last.failure.message) == (
            UNAUTHORIZED,
            "the token has been revoked",
        )
        with pytest.raises(lw.Unauthorized):
            theirs.locked()
        assert narrowed.call(InspectGrant("a")).status == DENIED
        assert narrowed.call(Renew(held.key, held.id, 10**7, 0)).status == DONE
        assert connect(server.url, token="s3cret-new").lock("kept").locked()
        hold.extend("1m")
        hold.release()


def test_the_last_token_can_be_revoked_and_that_lets_nobody_in(tmp_path):
    (file := tmp_path / "tokens").write_text(CLIENT)
    with (
        SecuredServer(tmp_path, "--in-memory", "--tokens-file", file) as server,
        open_wire(server.port, CLIENT) as revoked,
    ):
        file.write_text(f"# {CLIENT}\n")
        server.after_logging("tokens")
        for token in (CLIENT, None):
            with open_wire(server.port, token) as wire:
                assert wire.greeting.failure.cause == UNAUTHORIZED
        assert revoked.rest()[-1].failure.cause == UNAUTHORIZED
        assert "reloaded, with 0 tokens" in server.log.read_text()


def test_a_hold_outlasts_the_restart_that_turns_tokens_on(tmp_path, connect):
    (file := tmp_path / "tokens").write_text(CLIENT)
    with SecuredServer(tmp_path) as server:
        hold = connect(server.url, token=CLIENT, io_timeout=30).lock("a").acquire()
        server.stop()
        server.options += ["--tokens-file", str(file)]
        server.start()
        with pytest.raises(lw.Unauthorized, match="a token is needed"):
            connect(server.url).lock("a").locked()
        hold.extend("1m")
        hold.release()


def test_certificates_change_under_live_holds(tmp_path, connect, ca, other_ca):
    cert, vouchers, both = ca.issue(), tmp_path / "vouchers.pem", tmp_path / "both.pem"
    both.write_text(ca.path.read_text() + other_ca.path.read_text())
    vouchers.write_text(both.read_text())
    options = ["--in-memory", "--tls-cert", cert, "--tls-client-ca", vouchers]
    with SecuredServer(tmp_path, *options) as server:

        def lock(trusted, issuer=ca):
            return connect(server.url, tls_ca=trusted, tls_cert=issuer.issue("app")).lock("a")

        hold, connected, distrusted = lock(both).acquire(), lock(ca.path), lock(both, other_ca)
        assert connected.locked()
        assert distrusted.locked()

        for bad, words in [
            ("junk", "must be a pair"),
            (ca.issue(**LONG_AGO).read_text(), "expired"),
        ]:
            cert.write_text(bad)
            server.after_logging(words)
            assert lock(ca.path).locked()
        assert "kept the old certificates" in server.log.read_text()

        server.after_logging("reloaded", lambda: other_ca.issue().replace(cert))  # No signal.
        assert lock(other_ca.path).locked()
        assert connected.locked()
        with pytest.raises(lw.ConfigError, match="cannot be trusted"):
            lock(ca.path).locked()

        vouchers.write_text(ca.path.read_text())
        server.after_logging("reloaded")
        with pytest.raises(lw.Unauthorized, match="refused our certificate"):
            distrusted.locked()
        hold.extend("1m")
        hold.release()


def test_authorities_that_load_late_apply_though_the_tokens_are_refused(
    tmp_path, monkeypatch, ca, other_ca
):
    (file := tmp_path / "tokens").write_text(CLIENT)
    (vouchers := tmp_path / "vouchers.pem").write_text(ca.path.read_text())
    settings = ServerSettings(
        tokens_file=str(file), tls_cert=str(ca.issue()), tls_client_ca=str(vouchers)
    )
    loaded, changes = credentials.Credentials(settings, is_exposed=False), asyncio.Queue()
    file.write_text("")
    vouchers.write_text(other_ca.path.read_text())

    def not_yet_valid(*_):
        monkeypatch.setattr(credentials, "check_validity", check_validity)
        raise lw.ConfigError("not yet valid")

    async def watch():
        watching = asyncio.create_task(loaded.watch(changes.put_nowait))
        async with asyncio.timeout(30):
            assert [await changes.get(), await changes.get()] == [False, True]
        watching.cancel()

    monkeypatch.setattr(credentials, "check_validity", not_yet_valid)
    monkeypatch.setattr(credentials, "_WATCH_SECONDS", 0.01)
    asyncio.run(watch())
