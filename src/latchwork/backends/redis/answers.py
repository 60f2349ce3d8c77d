"""Reads Redis's answers about itself."""

from typing import Any


def as_table(answer: Any) -> dict[str, Any]:
    """Of an answer that has names and values in turn. An error gives an empty one."""
    if not isinstance(answer, list):
        return {}
    words = [word.decode(errors="replace") if isinstance(word, bytes) else word for word in answer]
    return dict(zip(words[::2], words[1::2], strict=False))


def read_info(answer: Any) -> dict[str, str]:
    """Of what INFO answers. An error gives an empty one."""
    lines = answer.decode(errors="replace").splitlines() if isinstance(answer, bytes) else []
    return dict(line.split(":", 1) for line in lines if ":" in line)


def read_replicas(info: dict[str, str]) -> list[dict[str, str]]:
    """What a primary's INFO says of each."""
    return [
        dict(pair.partition("=")[::2] for pair in text.split(","))
        for name, text in info.items()
        if name.removeprefix("slave").isdigit()
    ]
