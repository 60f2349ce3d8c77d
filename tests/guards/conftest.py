import pytest


@pytest.fixture(autouse=True)
def in_sandbox(box):
    """Nothing here depends on the backend."""
