"""The suite's kills of the window and the worker, many more times and at other moments.

Usage: python tests/benchmarks/crashes.py [--windows N] [--workers N] [--seed N]
"""

import argparse
import sys
import tempfile
from pathlib import Path

from verdicts import judge

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.crashes import run_trial


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windows", type=int, default=1000, help="times to kill the window")
    parser.add_argument("--workers", type=int, default=250, help="times to kill the worker")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    for name, kills in (("windows", options.windows), ("workers", options.workers)):
        print(f"Killing {kills:,} {name}, with seed {options.seed}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            try:
                tally, faults = run_trial(name, Path(scratch), kills, options.seed), 0
            except AssertionError as fault:
                tally, faults = {}, 1
                print(fault)
        for place, count in tally.items():
            print(f"    {place:<56}{count:6}")
        judge("losses (the trial ends at the first)", faults, most=0)


if __name__ == "__main__":
    main()
