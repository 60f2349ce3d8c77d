"""Token buckets and stacked limits, beside the peers' of the same sort."""

import itertools

from benchmarks.catalog import row
from benchmarks.matches import TASKS, THREAD, case, match

KINDS = ("bucket", "stacked", "stacked-buckets")

for choice in itertools.product(("redis", "server"), KINDS, (THREAD, TASKS)):
    row(*case(*choice))(match)
