import importlib
import sys

import pytest


@pytest.mark.parametrize("extra", ["celery", "flask"])
def test_a_missing_framework_is_an_import_error_with_the_install_command(monkeypatch, extra):
    monkeypatch.setitem(sys.modules, extra, None)
    monkeypatch.delitem(sys.modules, f"latchwork.integrations.{extra}", raising=False)
    with pytest.raises(ModuleNotFoundError) as caught:
        importlib.import_module(f"latchwork.integrations.{extra}")
    assert caught.value.name == extra
    assert str(caught.value).endswith(f"pip install 'latchwork[{extra}]'")
