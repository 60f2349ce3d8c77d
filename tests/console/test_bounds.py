"""Connections that never show the token."""

import contextlib
import socket
import ssl

import httpx

from tests.support.consoles import Console
from tests.support.secured import Authority

IDLE = 150


def test_idle_connections_are_closed_and_keep_nobody_out(tmp_path):
    ca = Authority(tmp_path / "ca")
    tls = f"console:\n  tls_cert: {ca.issue()}"
    (config := tmp_path / "latchwork.yaml").write_text(
        f"url: latchwork+unix://{tmp_path}/down\nio_timeout: 0.05\n{tls}"
    )
    with Console(tmp_path, "--config", config) as console, contextlib.ExitStack() as stack:
        trust = ssl.create_default_context(cafile=ca.path)
        viewer = stack.enter_context(httpx.Client(base_url=console.url, verify=trust, timeout=30))
        address = ("127.0.0.1", viewer.base_url.port)
        idle = [stack.enter_context(socket.create_connection(address, 8)) for _ in range(IDLE)]
        assert viewer.get("/").status_code == 401
        signed_in = viewer.post("/keys", data={"token": console.token})
        assert "Secure" in signed_in.headers["set-cookie"]
        assert viewer.get("/keys").status_code == 200
        assert idle[0].recv(1) == b""
        said = console.log.read_text()
        assert said.count("dropped") == 20
        assert "Traceback" not in said
