"""Says how to install a framework that is missing."""

import importlib.util


def require(extra: str) -> None:
    """Each extra is named for the module that it brings."""
    if importlib.util.find_spec(extra) is None:
        raise ModuleNotFoundError(
            f"this integration needs the module {extra}: pip install 'latchwork[{extra}]'",
            name=extra,
        )
