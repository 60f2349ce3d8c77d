"""TOML and YAML files of settings, as tables."""

import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, Final

import yaml

from latchwork.errors import ConfigError


class _Loader(yaml.SafeLoader):
    """Leaves values as typed: YAML would read `010` as 8, `1:30` as 90 and `no` as false."""

    yaml_implicit_resolvers = {  # noqa: RUF012 - PyYAML's own class attribute.
        start: [(tag, form) for tag, form in resolvers if tag.endswith((":null", ":merge"))]
        for start, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }
    yaml_constructors = yaml.SafeLoader.yaml_constructors | {
        f"tag:yaml.org,2002:{tag}": yaml.SafeLoader.construct_yaml_str
        for tag in ("bool", "int", "float", "timestamp")
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} is set twice", key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _parse_yaml(text: str) -> object:
    return yaml.load(text, _Loader)


_PARSERS: Final[dict[str, Callable[[str], object]]] = {
    ".toml": tomllib.loads,
    ".yaml": _parse_yaml,
    ".yml": _parse_yaml,
}


def parse_file(path: Path) -> dict[str, Any]:
    if path.suffix.lower() not in _PARSERS:
        raise ConfigError(f"the settings file {path} must end in .toml, .yaml or .yml")
    try:
        # No-break spaces come with text that was copied from a web page.
        text = path.read_text(encoding="utf-8-sig").replace("\N{NO-BREAK SPACE}", " ")
        if not text.strip():  # More likely a failed write than a wish for the default namespace.
            raise ConfigError(f"the settings file {path} is empty; if meant, put a # comment in it")
        table = _PARSERS[path.suffix.lower()](text) or {}
    except UnicodeDecodeError:
        raise ConfigError(f"the settings file {path} must be saved as UTF-8") from None
    except RecursionError:
        raise ConfigError(f"the settings file {path} is nested too deeply") from None
    except yaml.MarkedYAMLError as error:
        # The error quotes the line, and its problem a tag or an alias. Either may be a password.
        problem = re.sub(r"(tag|alias|handle) ['\"].*", r"\1; put it in quotes", str(error.problem))
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ConfigError(f"cannot read {path}: {problem} (at line {line})") from None
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise ConfigError(f"cannot read the settings file {path}: {error}") from None
    if not isinstance(table, dict):
        raise ConfigError(f"the settings file {path} must hold names with values")
    return table
