"""The kernels, by kind. Each has a Lua twin of the same name in `backends/redis/lua`."""

from typing import Final

from latchwork.engine.kernel import Kernel
from latchwork.engine.kernels.grant import Grant
from latchwork.engine.kernels.rate import Rate

KERNELS: Final[dict[str, type[Kernel]]] = {kernel.KIND: kernel for kernel in (Grant, Rate)}
