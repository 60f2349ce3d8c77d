"""A pytest plugin that prints each test with its backend, before any is left out of the run."""

import json


def pytest_itemcollected(item):
    params = getattr(getattr(item, "callspec", None), "params", {})
    backend = params.get("url") or params.get("shared_url")
    print("\nfound", json.dumps([item.nodeid.partition("[")[0], str(backend)]))
