import pytest

from tests.support.clusters import Cluster


@pytest.fixture
def cluster(tmp_path, shared_etcd):
    """Three nodes of the test's own."""
    with Cluster(tmp_path, etcd=shared_etcd) as cluster:
        yield cluster


@pytest.fixture
def no_nodes(tmp_path, shared_etcd):
    """A cluster to which the test adds the nodes."""
    with Cluster(tmp_path, etcd=shared_etcd, size=0) as cluster:
        yield cluster
