"""A kernel is found by its name alone, so all that goes by that name must be there."""

import pytest

from latchwork.backends.redis import scripts
from latchwork.engine.kernels import KERNELS
from latchwork.protocol.commands import TAGS


@pytest.mark.parametrize("name", KERNELS)
def test_each_command_has_its_lua_and_each_kernel_its_report(name):
    built = scripts.all_scripts()
    assert name == KERNELS[name].KIND
    assert f"function reporters.{name}()" in built["admin"].source
    for tag in TAGS.values():
        assert not tag.startswith(f"{name}_") or f"function {name}.{tag}(" in built[name].source
