"""The web console, as a process."""

import re

from tests.support import LATCHWORK
from tests.support.servers import ServerProcess


class Console(ServerProcess):
    READY = "listening on"

    def command(self):
        return [*LATCHWORK, "console", f"--listen={self.port}", *self.options]

    @property
    def link(self):
        """As printed, with any generated token."""
        return re.search(r"https?://\S+", self.log.read_text())[0]

    @property
    def url(self):
        return self.link.partition("/#")[0].rstrip("/")

    @property
    def token(self):
        return self.link.partition("#token=")[2]
