"""For the tests of programs that use Latchwork."""

from latchwork.testing.clock import ManualClock
from latchwork.testing.sandboxes import Sandbox, sandbox

__all__ = ["ManualClock", "Sandbox", "sandbox"]
