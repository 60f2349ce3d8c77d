"""How many connections the process's limit on open files has room for."""

import contextlib
import logging
import resource
from typing import Final

from latchwork.server.access.door import MOST_CONNECTIONS, MOST_STRANGERS, Door

_SPARE_FILES: Final = 64

_log = logging.getLogger("latchwork.server")


def share_out_files(door: Door, max_connections: int | None = None, for_probes: int = 0) -> None:
    """Connections must never take the descriptors that the journal and the probes need."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    others = for_probes + _SPARE_FILES
    wanted = (max_connections or MOST_CONNECTIONS) + MOST_STRANGERS + others
    for attempt in (wanted, hard, 10_240):  # The last is all that macOS may give.
        if 0 <= soft < attempt <= wanted:
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (attempt, hard))
                soft = attempt
    room = max(8, (wanted if soft < 0 else min(soft, wanted)) - others)
    door.most_strangers = min(MOST_STRANGERS, room // 4)
    door.most_connections = min(max_connections or MOST_CONNECTIONS, room - door.most_strangers)
    if max_connections and door.most_connections < max_connections:
        _log.warning("`ulimit -n` leaves room for only %d connections", door.most_connections)
