"""What only some users need is an extra, and is imported at first need."""

import contextlib
from collections.abc import Iterator

from latchwork.errors import ConfigError


@contextlib.contextmanager
def needing_extra(extra: str, feature: str) -> Iterator[None]:
    """Around the imports of an extra, so that a missing one gives its install command."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ConfigError(
            f"{feature} needs the module {error.name}: pip install 'latchwork[{extra}]'"
        ) from None
