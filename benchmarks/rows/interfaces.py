"""Each kind of guard on Redis, in each style, blocking and async."""

import itertools

from benchmarks.catalog import dotted, row
from benchmarks.matches import LOCKS, STYLES, TASK, THREAD, TITLES, match

for kind, style, callers in itertools.product([*LOCKS, "rate"], STYLES, (THREAD, TASK)):
    label = dotted(kind, style, callers.label)
    text = f"{TITLES[kind]}, {STYLES[style]}, {callers.title}"
    row(label, "redis", text, "redis", kind, callers, style=style)(match)
