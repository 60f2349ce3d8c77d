"""Every command that a backend decides. `wire.proto` has the same names and fields.

A command's tag is `<kernel>_<method>`, and its class states its right and its result. A kernel is
registered by its line below, and all else is found by those names:

    engine/kernels/<kernel>.py            `<Kernel>Kernel`, with each `<method>` and `fill_report`
    backends/redis/lua/<kernel>.lua       a function for each tag
    backends/redis/lua/<kernel>_report.lua

The fields' bounds are checked where commands come off the wire. A kernel refuses, as INVALID, a
command whose fields make no sense together.
"""
# ruff: noqa: F403

from typing import Final

from latchwork.protocol.commands.admin import *
from latchwork.protocol.commands.barrier import *
from latchwork.protocol.commands.base import Command as Command
from latchwork.protocol.commands.base import Id as Id
from latchwork.protocol.commands.base import Key as Key
from latchwork.protocol.commands.base import Request as Request
from latchwork.protocol.commands.cell import *
from latchwork.protocol.commands.grant import *
from latchwork.protocol.commands.phase import *
from latchwork.protocol.commands.queue import *
from latchwork.protocol.commands.rate import *
from latchwork.protocol.commands.signal import *
from latchwork.protocol.commands.topic import *


def _with_subclasses(base: type[Command]) -> list[type[Command]]:
    return [base, *(kind for child in base.__subclasses__() for kind in _with_subclasses(child))]


TAGS: Final[dict[type[Command], str]] = {
    kind: kind.__struct_config__.tag
    for kind in _with_subclasses(Command)
    if isinstance(kind.__struct_config__.tag, str)
}

KERNEL_NAMES: Final = sorted({tag.partition("_")[0] for tag in TAGS.values()} - {"admin"})
