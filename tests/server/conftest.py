import pytest

from tests.support.servers import LatchworkServer, LocalServer


@pytest.fixture
def server(tmp_path):
    """One of the test's own, to stop or harm."""
    with LatchworkServer(tmp_path) as server:
        yield server


@pytest.fixture
def local(tmp_path):
    with LocalServer(tmp_path / "local") as server:
        yield server


@pytest.fixture
def port(server_url):
    return int(server_url.rpartition(":")[2])
