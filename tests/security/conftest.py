import pytest

from tests.support.secured import TOKENS_FILE, Authority, SecuredServer


@pytest.fixture(scope="package")
def ca(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("ca"))


@pytest.fixture(scope="package")
def other_ca(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("other-ca"))


@pytest.fixture(scope="package")
def tokens_file(tmp_path_factory):
    (path := tmp_path_factory.mktemp("tokens") / "tokens").write_text(TOKENS_FILE)
    return path


@pytest.fixture(scope="package")
def secured(tmp_path_factory, ca, tokens_file):
    """With TLS and every kind of token. It is shared, so no test may harm it."""
    options = ["--in-memory", "--tls-cert", ca.issue(), "--tokens-file", tokens_file]
    with SecuredServer(tmp_path_factory.mktemp("secured"), *options) as server:
        yield server


@pytest.fixture
def using(connect, secured, ca):
    return lambda token, **settings: connect(secured.url, token=token, tls_ca=ca.path, **settings)
