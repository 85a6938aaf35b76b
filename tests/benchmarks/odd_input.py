"""How the time to read an odd file grows when the file is made four times as long."""

import sys
import tempfile
import time
from pathlib import Path

from verdicts import judge

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.oversized import LONG, outcome

MOST_GROWTH = 8
"""Between the 4 of a linear reader and the 16 of a quadratic one."""


def seconds(case, length):
    with tempfile.TemporaryDirectory() as scratch:
        start = time.process_time()
        outcome(case, Path(scratch), length)
        return time.process_time() - start


for name, case in LONG.items():
    short, long = seconds(case, 10_000), seconds(case, 40_000)
    judge(f"{name}: {long:.2f} s; times as long", long / short, most=MOST_GROWTH)
