import pytest

from tests.support.servers import RedisServer


@pytest.fixture
def server(tmp_path):
    """A Redis that the test may harm."""
    with RedisServer(tmp_path / "redis") as server:
        yield server
