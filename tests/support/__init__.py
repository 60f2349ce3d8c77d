"""What the tests and benchmarks share."""

import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
LATCHWORK = (sys.executable, "-m", "latchwork")
"""The command line."""
