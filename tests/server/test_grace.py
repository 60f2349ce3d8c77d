"""A server that has forgotten holds grants nothing until their holders could find out."""

import shutil

import pytest

from latchwork.cli.backup import backup, restore
from latchwork.protocol.commands import InspectGrant
from latchwork.protocol.replies import DONE
from latchwork.server import grace
from tests.support.servers import LatchworkServer
from tests.support.wire import Wire


@pytest.mark.parametrize("options", [["--in-memory"], []], ids=["in memory", "directory lost"])
def test_a_holder_is_told_of_a_restart_before_another_is_granted(tmp_path, connect, options):
    with LatchworkServer(tmp_path, *options) as server:
        hold = connect(server.url).lock("a", lease="1h").acquire()
        server.kill()
        shutil.rmtree(tmp_path / "data", ignore_errors=True)
        server.has_grace = True
        server.start()
        assert connect(server.url, io_timeout=30).lock("a").try_acquire()
        assert hold.lost


def test_only_grants_wait_and_only_where_there_is_no_state(tmp_path):
    server = LatchworkServer(tmp_path)
    with server, Wire(server.port) as wire:
        wire.call(wire.acquire("held"))
    server.has_grace, server.prelude = True, f"import {grace.__name__} as g; g.SECONDS = 600"
    with server, Wire(server.port) as wire, Wire(server.port) as other:
        assert wire.call(wire.acquire("before")).status == DONE
        backup(tmp_path / "backup", server.url)
        restore(tmp_path / "backup", server.url, force=True)
        wire.send(InspectGrant("after"), wire.acquire("after"))
        assert len(wire.frame().replies) == 1
        assert other.call(InspectGrant("after")).numbers[0] == 0


def test_a_lock_is_not_called_released_before_its_holder_knows(tmp_path, connect):
    with LatchworkServer(tmp_path, "--in-memory") as server:
        hold = connect(server.url).lock("a", lease="1h").acquire()
        server.kill()
        server.has_grace = True
        server.start()
        connect(server.url, io_timeout=30).lock("a").wait_released()
        assert hold.lost
