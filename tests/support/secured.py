"""Certificates, tokens, and servers that demand them."""

import datetime
import itertools
import os
import signal
import socket
import ssl
from pathlib import Path

import trustme

from tests.support.servers import HamperedServer, eventually
from tests.support.wire import Wire

CLIENT, SECOND, TEAM, READER, TEAM_READER, ADMIN, TEAM_ADMIN = [
    f"s3cret-of-the-{name}"
    for name in ("client", "second", "team", "reader", "team-reader", "admin", "team-admin")
]
TOKENS_FILE = f"""
{CLIENT}
{SECOND} client
{TEAM} client team: shared:lock:
{READER} read-only
{TEAM_READER} read-only team: shared:lock:
{ADMIN} admin
{TEAM_ADMIN} admin team: shared:lock:
"""
LONG_AGO = {
    "not_before": datetime.datetime(2001, 1, 1),
    "not_after": datetime.datetime(2002, 1, 1),
}


class Authority:
    def __init__(self, directory):
        self._directory, self._numbers = Path(directory), itertools.count()
        self._directory.mkdir(parents=True, exist_ok=True)
        self._ca = trustme.CA()
        self.path = self._directory / "ca.pem"
        self._ca.cert_pem.write_to_path(self.path)

    def issue(self, name="127.0.0.1", **validity):
        """The path of a new certificate, with its key."""
        path = self._directory / f"{next(self._numbers)}.pem"
        self._ca.issue_cert(name, **validity).private_key_and_cert_chain_pem.write_to_path(path)
        return path


class SecuredServer(HamperedServer):
    """It fails the test if a secret or a traceback has reached its log."""

    def __init__(self, directory, *options, prelude="pass", **variables):
        super().__init__(directory, *options)
        self.prelude, self._variables = prelude, variables

    def environment(self):
        inherited = {name: v for name, v in os.environ.items() if not name.startswith("LATCHWORK_")}
        return inherited | self._variables

    def after_logging(self, words, action=None):
        """By default the action is SIGHUP."""
        count = self.log.read_text().count(words)
        action() if action else self.process.send_signal(signal.SIGHUP)
        eventually(lambda: self.log.read_text().count(words) > count, f"{words!r} in the log")

    def __exit__(self, *error):
        super().__exit__(*error)
        said = self.log.read_text()
        assert not any(word in said for word in ("s3cret", "PRIVATE KEY", "Traceback")), said


def open_wire(port, token=None, ca=None, **hello):
    wire = Wire(port, greet=False)
    wire.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if ca:
        context = ssl.create_default_context(cafile=ca.path)
        wire.sock = context.wrap_socket(wire.sock, server_hostname="127.0.0.1")
    wire.sock.sendall(wire.hello(token=token, **hello))
    wire.greeting = wire.frame()
    return wire
