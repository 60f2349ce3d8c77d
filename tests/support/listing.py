"""A pytest plugin that prints each test with its backend, before any is left out of the run."""

import json


def backend_of(item):
    params = getattr(getattr(item, "callspec", None), "params", {})
    return str(params.get("url") or params.get("shared_url"))


def pytest_itemcollected(item):
    print("\nfound", json.dumps([item.nodeid.partition("[")[0], backend_of(item)]))
