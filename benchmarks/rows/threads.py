"""Sixteen threads that share a client, with a name each and all on one name."""

import itertools

from benchmarks.catalog import row
from benchmarks.matches import RIVALS, THREADS, case, match

for choice in itertools.product(("redis", "server", "local"), ("lock", "rate"), (THREADS, RIVALS)):
    row(*case(*choice))(match)
