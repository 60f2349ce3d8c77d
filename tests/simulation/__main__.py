"""`make simulate`: run seeds, and count what they did."""

import argparse
import contextlib
import json
import sys
import time
from collections import Counter
from pathlib import Path

from tests.simulation.planted import BUGS
from tests.simulation.run import simulate


def read_seeds(text):
    first, _, last = text.partition("-")
    return range(int(first), int(last or first) + 1)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("seeds", type=read_seeds, nargs="?", default="0-999", help="N or N-M")
    parser.add_argument("--trace", action="store_true", help="print all that happens")
    parser.add_argument("--keep-going", action="store_true", help="go on after a violation")
    parser.add_argument("--plant", choices=BUGS, help="run with this bug in the product")
    parser.add_argument("--tally", type=Path, help="add the counts to those in this JSON file")
    options = parser.parse_args()
    so_far = options.tally and options.tally.exists() and json.loads(options.tally.read_text())
    parts = ("totals", "operations", "faults")
    tally = {part: Counter(so_far[part] if so_far else ()) for part in parts}
    totals, operations, faults = tally.values()
    with BUGS[options.plant].planted() if options.plant else contextlib.nullcontext():
        for seed in options.seeds:
            started_at = time.process_time()
            outcome = simulate(seed, print if options.trace else None)
            operations += outcome.operations
            faults += outcome.faults
            totals[f"seeds on a {outcome.plan.backend}"] += 1
            totals["simulated seconds"] += outcome.seconds
            totals["processor seconds"] += time.process_time() - started_at
            totals["violations"] += outcome.violation is not None
            if outcome.violation or len(options.seeds) == 1:
                print(outcome, flush=True)
            if outcome.violation and not options.keep_going:
                break
    if options.tally:
        options.tally.write_text(json.dumps(tally))
    for title in ("operations", "faults"):
        print(f"\n{tally[title].total():,} {title}")
        for name, count in sorted(tally[title].items()):
            print(f"{count:12,}  {name}")
    print("\n" + ", ".join(f"{count:,.0f} {name}" for name, count in sorted(totals.items())))
    return bool(totals["violations"])


if __name__ == "__main__":
    sys.exit(main())
