"""Real clients and servers under faults, with every call checked. docs/chaos.md has the method."""

import argparse
import random
import signal
import sys
from pathlib import Path

from tests.chaos.deployments import DEPLOYMENTS
from tests.chaos.network import Network
from tests.chaos.report import figures, verdict, write_report
from tests.chaos.run import Run


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("backend", choices=DEPLOYMENTS)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--seed", type=int, default=random.randrange(1_000_000))
    parser.add_argument("--out", type=Path, default=Path("build/chaos"))
    parser.add_argument("--no-partitions", action="store_true", help="then it needs no root")
    chosen = parser.parse_args()
    title = f"{chosen.backend}, seed {chosen.seed}"
    directory = chosen.out.absolute() / f"{chosen.backend}-{chosen.seed}"
    if directory.exists():
        parser.error(f"{directory} holds an earlier run: move it away, or give --out")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers end with us.
    network = None if chosen.no_partitions else Network()
    print(f"{title}: {chosen.minutes:g} minutes, in {directory}", flush=True)
    deployment = DEPLOYMENTS[chosen.backend](directory / "servers", network)
    result = Run(deployment, directory, chosen.seed).perform(seconds=60 * chosen.minutes)
    report = write_report(result, title, directory)
    lines = [f"{value:>10}  {name}" for name, value in figures(result).items()]
    print("\n".join([*lines, f"{title}: {verdict(result)}. See {report}"]))
    return bool(result.findings)


if __name__ == "__main__":
    sys.exit(main())
