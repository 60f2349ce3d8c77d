import contextlib

import pytest

from tests.kernels.twins import LuaKernels
from tests.support.servers import RedisServer


@pytest.fixture(scope="session")
def lua(tmp_path_factory):
    with (
        RedisServer(tmp_path_factory.mktemp("twins")) as server,
        contextlib.closing(LuaKernels(server.url)) as kernels,
    ):
        yield kernels
