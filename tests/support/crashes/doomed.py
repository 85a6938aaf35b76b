"""A worker that kills itself at a given moment. Importing this loads the engine.

A moment is counted in calls, not in time, so that it is the same on a busy machine.
"""

import os
import signal
import sys
import tempfile
from pathlib import Path

from darkloom.runs.folder import Run
from darkloom.runs.worker import loop, work
from support.blocks import blocks_dataset
from support.runs import tiny_run

loop.CHECKPOINT_INTERVAL_S = 0  # After every step.


def work_until(folder, function, entries, calls):
    """Die so many calls after a function with this name has been entered so many times."""

    def count(frame, event, _):
        nonlocal entries, calls
        if entries:
            entries -= event == "call" and frame.f_code.co_qualname == function
        elif event in ("call", "c_call") and (calls := calls - 1) < 0:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.setprofile(count if function else None)
    work(Run.open(folder))


def calls_in(folder, functions):
    """Train a run, and return how many calls each function made when it was last entered."""
    started, lengths, calls = {}, {}, 0

    def count(frame, event, _):
        nonlocal calls
        calls += event in ("call", "c_call")
        if (name := frame.f_code.co_qualname) in functions and event == "call":
            started[name] = calls
        elif name in functions and event == "return":
            lengths[name] = calls - started[name]

    sys.setprofile(count)
    work(Run.open(folder))
    sys.setprofile(None)
    return lengths


with tempfile.TemporaryDirectory() as scratch:
    work(tiny_run(Path(scratch), blocks_dataset(Path(scratch, "pictures")), steps=2))
