import re

import pytest

import latchwork as lw
from latchwork.protocol.addresses import parse_addresses
from latchwork.settings import load_console_settings, load_server_settings, load_settings


@pytest.fixture
def file(tmp_path):
    def write(name, text):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


def test_code_outranks_the_environment_which_outranks_the_file(file, monkeypatch):
    path = file("s.toml", "max_waiters = 1\nio_timeout = 1\n[lock]\nwait = 1\nlease = 1")
    monkeypatch.setenv("LATCHWORK_CONFIG", str(path))
    monkeypatch.setenv("LATCHWORK_IO_TIMEOUT", "2s")
    monkeypatch.setenv("LATCHWORK_LOCK__WAIT", "2")
    settings = load_settings({"lock": {"wait": 3}})
    lock = settings.kinds["lock"]
    assert (lock.wait, settings.io_timeout, lock.lease, settings.max_waiters) == (3, 2, 1, 1)
    assert settings.kinds["semaphore"].wait == 30


def test_any_url_outranks_the_default_url(monkeypatch):
    monkeypatch.setenv("LATCHWORK_URL", " ")
    assert load_settings({"default_url": "local://"}).url == "local://"
    monkeypatch.setenv("LATCHWORK_URL", "memory://")
    assert load_settings({"default_url": "local://"}).url == "memory://"
    assert load_settings({"url": "redis://"}).url == "redis://"


def test_keys_come_from_the_namespace_or_the_kinds_own_prefix():
    assert lw.Client("memory://").lock("a").key == "latchwork:lock:a"
    client = lw.Client("memory://", namespace="shop", semaphore__key_prefix="")
    assert client.lock("a").key == "shop:lock:a"
    assert client.semaphore("a", 1).key == "a"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("s.toml", 'namespace = "007"\n[lock]\nlease = "1m"'),
        ("s.TOML", '\ufeffnamespace\xa0= " 007 "\r\n[Lock]\r\nLEASE = 60.0 # a minute\r\n'),
        ("pyproject.toml", '[tool.ruff]\nx = 1\n[tool.latchwork]\nnamespace="007"\nlock.lease=60'),
        ("s.yaml", "namespace: 007\nlock:\n  lease: 060\n  key-prefix:\nsemaphore:\ntoken: ~"),
        ("s.yml", "---\napp: {debug: yes}\nlatchwork: {namespace: 007, lock.lease: 1 minute}"),
        ("s.yaml", "namespace: '007'\nsemaphore: &d {lease: PT1M}\nlock: {<<: *d, wait: .inf}"),
    ],
)
def test_files_as_people_type_them(file, name, text):
    settings = load_settings({"config": file(name, text)})
    lock = settings.kinds["lock"]
    assert (lock.key_prefix, lock.lease, settings.token) == ("007:lock:", 60, None)


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("s.toml", "[lock]\nleese = 1", "'lock.leese' in FILE is not a .* did you mean lock.lease"),
        ("s.toml", "[locks]\nlease = 1", "did you mean lock.lease"),
        ("s.toml", "lease = 1", "did you mean lock.lease"),
        ("s.toml", "[lock]\nlease = 'soon'", "lock.lease in FILE is 'soon'"),
        ("s.toml", "max_waiters = 0", "max_waiters in FILE must be a whole number"),
        ("s.toml", "max_value_bytes = '1GB'", "max_value_bytes in FILE must be a size from 1 to"),
        ("s.toml", "io_timeout = '1m'", "io_timeout in FILE must be above 0 and at most 30s"),
        ("s.toml", "[lock]\nlease = 1m", "FILE.*line 2"),
        ("s.toml", "[latchwork]\n[lock]\nlease = 1", "'lock.lease' in FILE must stand inside"),
        ("s.toml", "io-timeout = 1\nio_timeout = 2", "'io_timeout' is set twice in FILE"),
        ("s.toml", "url = 'x'".encode("utf-16"), "FILE must be saved as UTF-8"),
        ("s.yaml", "lock: {wait: 1}\nlock: {lease: 1}", r"lock is set twice \(at line 2\)"),
        ("s.yaml", "lock:\n  lease: 1:30", "lock.lease in FILE is '1:30'"),
        ("s.yaml", "lock:\n\tlease: 1", "FILE.*line 2"),
        ("s.yaml", "- url", "FILE must hold names with values"),
        ("s.yaml", "token: *hunter2", "put it in quotes"),
        ("s.yaml", "token: !hunter2", "put it in quotes"),
        ("s.yaml", "token: [hunter2]", "token in FILE must be text"),
        ("s.yaml", "namespace: “shop”", "namespace in FILE has curly quotes"),
        ("s.toml", "[tool.latchwork]\n[latchwork]\nnamespace = 'a'", "FILE has both"),
        ("s.yaml", "\n", "FILE is empty"),
        ("s.ini", "", "FILE must end in .toml"),
    ],
)
def test_a_mistake_in_a_file_is_named(file, name, text, words):
    path = file(name, text)
    with pytest.raises(lw.ConfigError, match=words.replace("FILE", re.escape(str(path)))) as raised:
        load_settings({"config": path})
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("variable", "value", "words"),
    [
        ("LATCHWORK_LOCK_LEASE", "1", "LATCHWORK_LOCK_LEASE .* mean LATCHWORK_LOCK__LEASE"),
        ("LATCHWORK_URI", "local://", "did you mean LATCHWORK_URL"),
        ("LATCHWORK_LOCK__LEASE", "-1", "LATCHWORK_LOCK__LEASE is '-1'"),
        ("LATCHWORK_NAME", "shop", "did you mean LATCHWORK_NAMESPACE"),
        ("LATCHWORK_SERVER__PORT", "9000", "LATCHWORK_SERVER__PORT is not a Latchwork setting"),
        ("\ufeffLATCHWORK_NAMESPACE", "shop", r"ufeffLATCHWORK_NAMESPACE' has something before"),
        ("export LATCHWORK_NAMESPACE", "shop", "has something before LATCHWORK_"),
        ("LATCHWORK_CONFIG", "missing.toml", "missing.toml"),
    ],
)
def test_a_mistake_in_the_environment_is_named(monkeypatch, variable, value, words):
    monkeypatch.setenv(variable, value)
    with pytest.raises(lw.ConfigError, match=words):
        lw.Client()


def test_a_mistake_in_code_is_named():
    with pytest.raises(lw.ConfigError, match=r"'io_timout' .* did you mean io_timeout"):
        lw.Client("memory://", io_timout=1)


@pytest.mark.parametrize("service", ["LATCHWORK", "LATCHWORK_1", "LATCHWORK_SERVER"])
def test_the_variables_of_kubernetes_and_docker_links_are_ignored(monkeypatch, caplog, service):
    def load_all():
        return load_settings({}), load_server_settings(None, {}), load_console_settings(None, {})

    without = load_all()
    for name, value in {
        "SERVICE_HOST": "10.0.0.1",
        "SERVICE_PORT_HTTP": "9411",
        "PORT": "tcp://10.0.0.1:9410",
        "PORT_9410_TCP_ADDR": "10.0.0.1",
        "NAME": "/web/latchwork",
        "ENV_LATCHWORK_SERVER__DATA": "/data",
        "ENV_LATCHWORK_TOKENS": "secret",
        "ENV_PATH": "/bin",
    }.items():
        monkeypatch.setenv(f"{service}_{name}", value)
    assert load_all() == without
    assert not caplog.records


@pytest.mark.parametrize(
    ("variable", "clean"),
    [
        ("NAMESPACE", "shop"),
        ("LOCK__KEY_PREFIX", "shop:"),
        ("URL", "local:///srv/state"),
        ("DEFAULT_URL", "redis://:hunter2@h/1"),
        ("CONFIG", "latchwork.toml"),
        ("SERVER__DATA", "/srv/state"),
        ("SERVER__ETCD", "a:2379,b:2379"),
    ],
)
@pytest.mark.parametrize(
    ("form", "cause"),
    [
        *[('"{}"', "quotes"), ("'{}'", "quotes"), ('{}"', "quotes"), ("“{}”", "curly quotes")],
        *[("{} # live", "a comment"), ("{};", "a semicolon"), ("{}\\r", "a backslash")],
        *[("\ufeff{}", "an invisible .*FEFF"), ("{}\u200b", "an invisible .*200B")],
        *[("{}\nA=b", "an invisible .*000A"), ("{}${{STAGE}}", "a variable")],
    ],
)
def test_what_an_env_file_leaves_in_a_place_is_refused(monkeypatch, variable, clean, form, cause):
    monkeypatch.setenv(f"LATCHWORK_{variable}", form.format(clean))
    with pytest.raises(lw.ConfigError, match=f"has {cause}") as raised:
        load_settings({})
    assert "hunter2" not in str(raised.value)


def test_quotes_that_code_passes_on_are_refused_and_those_in_a_file_are_meant(file):
    with pytest.raises(lw.ConfigError, match=r"namespace has quotes.* settings file"):
        lw.Client("memory://", namespace='"shop"')
    client = lw.Client("memory://", config=file("s.toml", """namespace = '"shop"' """))
    assert client.lock("a").key == '"shop":lock:a'


@pytest.mark.parametrize("value", [" shop\r", "shop\xa0", "{shop}", "my shop", "bob's", "a#", "é$"])
def test_other_namespaces_only_lose_the_space_around_them(monkeypatch, value):
    monkeypatch.setenv("LATCHWORK_NAMESPACE", value)
    assert load_settings({}).namespace == value.strip()


@pytest.mark.parametrize("url", ['redis://:a" #$b\\;@h', 'redis://h?password=$a"&db=1'])
def test_a_password_in_a_url_may_hold_anything(url):
    assert load_settings({"url": url}).url == url


def test_two_variables_for_one_setting_must_agree(monkeypatch):
    monkeypatch.setenv("LATCHWORK_NAMESPACE", "shop")
    monkeypatch.setenv("latchwork_namespace", "other")
    with pytest.raises(lw.ConfigError, match="namespace is set by two variables"):
        load_settings({})


def test_secrets_are_in_no_repr():
    assert "hunter2" not in repr(load_settings({"url": "redis://:hunter2@h", "token": "hunter2"}))


def test_the_servers_paths_are_relative_to_the_file(file, tmp_path):
    path = file("s.toml", "[server]\nlisten = 9000\ndata = 'state'\nmax_bytes = '1.5 GiB'")
    settings = load_server_settings(path, {})
    assert (settings.listen, settings.data) == ("9000", str(tmp_path / "state"))
    assert settings.max_bytes == 3 << 29
    assert not load_server_settings(path, {"data": "", "in_memory": True}).data


def test_lists_of_addresses():
    assert parse_addresses("a:1, [::1]:2,b,") == [("a", 1), ("::1", 2), ("b", 9410)]
