"""The kernels, by kind. `protocol/commands/__init__.py` registers them."""

from importlib import import_module
from typing import Final

from latchwork.engine.kernel import Kernel
from latchwork.protocol.commands import KERNEL_NAMES

KERNELS: Final[dict[str, type[Kernel]]] = {
    name: getattr(import_module(f"{__name__}.{name}"), f"{name.title()}Kernel")
    for name in KERNEL_NAMES
}
