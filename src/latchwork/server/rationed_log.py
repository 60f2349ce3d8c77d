"""A log for lines that a client can cause at will, which writes only so many in a minute."""

import asyncio
import logging
from typing import Final

_LINES_PER_SPELL: Final = 20
_SPELL_SECONDS: Final = 60

_log = logging.getLogger("latchwork.server")


class RationedLog:
    def __init__(self) -> None:
        self._lines = 0

    def write(self, level: int, message: str, *args: object, exc_info: bool = False) -> None:
        if not self._lines:
            asyncio.get_running_loop().call_later(_SPELL_SECONDS, self._end_spell)
        self._lines += 1
        if self._lines <= _LINES_PER_SPELL:
            _log.log(level, message, *args, exc_info=exc_info)

    def _end_spell(self) -> None:
        if (left_out := self._lines - _LINES_PER_SPELL) > 0:
            _log.warning("left out %d more such lines in %d seconds", left_out, _SPELL_SECONDS)
        self._lines = 0
