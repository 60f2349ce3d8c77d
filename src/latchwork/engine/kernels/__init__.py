"""The kernels, by kind. Each has a Lua twin of the same name in `backends/redis/lua`."""

from typing import Final

from latchwork.engine.kernel import Kernel
from latchwork.engine.kernels.barrier import Barrier
from latchwork.engine.kernels.cell import Cell
from latchwork.engine.kernels.grant import Grant
from latchwork.engine.kernels.phase import Phase
from latchwork.engine.kernels.queue import Queue
from latchwork.engine.kernels.rate import Rate
from latchwork.engine.kernels.signal import Signal
from latchwork.engine.kernels.topic import Topic

KERNELS: Final[dict[str, type[Kernel]]] = {
    kernel.KIND: kernel for kernel in (Grant, Rate, Cell, Barrier, Phase, Queue, Topic, Signal)
}
