"""Partitions, made by nftables in a network namespace of the run's own.

All processes are on loopback. Each has a group id of its own, which marks the connections that it
opens, so a rule can name both ends of a connection: the opener by mark, and the other by port.
"""

import contextlib
import ctypes
import itertools
import os
import shutil
import subprocess
from pathlib import Path

GROUPS = range(60_000, 60_032)

DROP = "drop"
DROP_REPLIES = "ct direction reply drop"
RESET_ON_REPLY = "ct direction reply tcp flags psh reject with tcp reset"
RESET = "reject with tcp reset"

_CLONE_NEWNET = 0x40000000


class Network:
    """Moves this process into a new namespace, so make it before any thread or server."""

    def __init__(self):
        if not (shutil.which("ip") and shutil.which("nft")):
            raise SystemExit("partitions need Linux, with the packages iproute2 and nftables")
        if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWNET):
            cause = os.strerror(ctypes.get_errno())
            raise SystemExit(f"partitions need a network namespace, and so root: {cause}")
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        self._cuts = []
        marks = "\n".join(f"ct direction original meta skgid {g} ct mark set {g}" for g in GROUPS)
        self._nft(f"""table ip chaos {{
            chain marks {{ type filter hook output priority 0; {marks}; }}
            chain cuts {{ type filter hook input priority 0; }}
        }}""")

    def reserve(self, ports):
        """Or a connection could take the port of a server that is down."""
        Path("/proc/sys/net/ipv4/ip_local_reserved_ports").write_text(",".join(map(str, ports)))

    @contextlib.contextmanager
    def cut(self, one_side, other_side, how=DROP):
        pairs = [*itertools.product(one_side, other_side), *itertools.product(other_side, one_side)]
        rules = [
            f"meta l4proto tcp ct mark {opener.group} ct original proto-dst {port} {how}"
            for opener, listener in pairs
            for port in listener.ports
        ]
        self._cuts.append(rules)
        self._apply()
        try:
            yield
        finally:
            self._cuts.remove(rules)
            self._apply()

    def _apply(self):
        rules = [f"add rule ip chaos cuts {rule}" for rules in self._cuts for rule in rules]
        self._nft("\n".join(["flush chain ip chaos cuts", *rules]))

    def _nft(self, script):
        subprocess.run(["nft", "-f", "-"], input=script, text=True, check=True)
