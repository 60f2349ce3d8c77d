"""Reads the manual. As a program, it runs the examples of the page that it is given.

A page's Python blocks run in order, as one module, in an empty directory. They may use `await` at
the top level. Functions named `test_*` are then called. A block marked `title="NAME"` is first
written to that file. Whatever URL an example names, it gets an engine in memory.
"""

import ast
import asyncio
import inspect
import re
import sys
import types
from pathlib import Path
from unittest import mock

from markdown_it import MarkdownIt

import latchwork as lw
from latchwork.backends import open_backend
from tests.support import ROOT

README = ROOT / "README.md"
DOCS = sorted((ROOT / "docs").rglob("*.md"))


def parse(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page):
    return [token for token in parse(page) if token.type == "fence"]


def is_python(block):
    return block.info.partition(" ")[0] in ("python", "py")


def links(tokens):
    inline = [child for token in tokens for child in token.children or ()]
    return [target for child in inline if (target := child.attrGet("href") or child.attrGet("src"))]


def anchors(page):
    tokens = parse(page)
    titles = [tokens[i + 1].content for i, t in enumerate(tokens) if t.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def run_examples(page):
    module = sys.modules["example"] = types.ModuleType("example")
    for block in blocks(page):
        if title := re.search(r'title="(.+)"', block.info):
            Path(title[1]).write_text(block.content, encoding="utf-8")
        if is_python(block):
            source = "\n" * (block.map[0] + 1) + block.content  # Tracebacks get the page's lines.
            code = compile(source, str(page), "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            _finish(eval(code, vars(module)))
    for name, test in list(vars(module).items()):
        if name.startswith("test_"):
            with lw.testing.sandbox() as box:
                wants_box = "latchwork_sandbox" in inspect.signature(test).parameters
                _finish(test(latchwork_sandbox=box) if wants_box else test())


def _finish(result):
    if inspect.iscoroutine(result):
        asyncio.run(result)


if __name__ == "__main__":
    with mock.patch(
        "latchwork.client.client.open_backend", lambda url, *rest: open_backend("memory://", *rest)
    ):
        run_examples(Path(sys.argv[1]))
