"""The base of the kernels. One instance holds the state of one name."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Final

from latchwork.engine.line import Line, Seat
from latchwork.engine.receipts import Receipts
from latchwork.engine.tables import Table
from latchwork.engine.world import Row, World
from latchwork.protocol.replies import DONE, Reply
from latchwork.protocol.reports import Report

if TYPE_CHECKING:
    from latchwork.engine.describing import Describer

# Stands in until somebody waits, which on most names is never. Nothing is ever put in it.
NO_LINE: Final = Line(World(0), "", "")


class Kernel(ABC):
    """A subclass has one method for each of its commands, named after the command's tag."""

    __slots__ = ("key", "line", "receipts", "world")

    KIND: ClassVar[str]
    KEEPS_USERS_DATA: ClassVar[bool] = False
    """Whether its rows must survive a power cut even where their clients would not."""
    ROWS: ClassVar[dict[str, type[Row]]] = {"line": Seat}
    """The attribute and the row type of each table, which is stored as `<KIND>.<attribute>`."""

    def __init__(self, world: World, receipts: Receipts, key: str) -> None:
        self.world = world
        self.receipts = receipts
        self.key = key
        self.line = NO_LINE

    def open_line(self) -> Line:
        if self.line is NO_LINE:
            self.line = Line(self.world, f"{self.KIND}.line", self.key)
        return self.line

    def table(self, attribute: str) -> Table[Any]:
        table: Table[Any] = self.open_line() if attribute == "line" else getattr(self, attribute)
        return table

    def answer(self, request_id: str, number: int, values: tuple[bytes, ...] = ()) -> Reply:
        """A reply of DONE that a resend will get too."""
        self.receipts.remember(request_id, number, values)
        return Reply(DONE, number, (), values)

    def restored(self) -> None:  # noqa: B027 - Most kernels derive nothing.
        """Rebuild what is derived from rows, once they have all been loaded."""

    @abstractmethod
    def fill_report(self, describer: "Describer", report: Report) -> bool:
        """Pass over what has expired, and change nothing. Gives whether the name has data."""

    @abstractmethod
    def tidy(self) -> None:
        """Act on whatever has expired."""

    @abstractmethod
    def is_empty(self) -> bool:
        """Whether it has no rows, so that the engine may forget the name."""


def soonest(one_us: int, other_us: int) -> int:
    """The shorter of two waits, where 0 stands for none."""
    return min(one_us, other_us) if one_us and other_us else one_us or other_us
