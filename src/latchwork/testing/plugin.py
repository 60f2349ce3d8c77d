"""Latchwork's pytest plugin.

pytest loads it in every project that has Latchwork installed. So it is installed as the top-level
module `pytest_latchwork`, and imports the package only for a test that asks for the fixture.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from latchwork.testing import Sandbox


@pytest.fixture
def latchwork_sandbox() -> Iterator["Sandbox"]:
    """Put every Latchwork client on a fresh in-memory backend with a manual clock."""
    from latchwork.testing import sandbox

    with sandbox() as box:
        yield box
