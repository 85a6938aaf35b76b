"""Timing several contestants fairly: a process each, taking turns, so all meet the same noise."""

import multiprocessing
import time
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from memory import peak_mb

WARM_UP_CALLS = 2
TURN_SECONDS = 0.25
SETTLING_SECONDS = 0.1
"""Thread pools spin for a while after their work, which would slow the next contestant."""


@dataclass(frozen=True)
class Result:
    seconds: float
    peak_mb: float


def race(entries, rounds):
    """`entries` maps a name to a function that returns the work. Gives each name a `Result`."""
    context = multiprocessing.get_context("spawn")
    pipes = {}
    with ExitStack() as ending:  # After a crash, the others must not go on holding memory.
        for name, set_up in entries.items():
            pipes[name], theirs = context.Pipe()
            process = context.Process(target=_take_turns, args=(set_up, theirs), daemon=True)
            process.start()
            ending.callback(process.join)
            ending.callback(process.kill)
            theirs.close()
            pipes[name].recv()
        return _hold_rounds(pipes, rounds)


def _hold_rounds(pipes, rounds):
    times = {name: [] for name in pipes}
    for _ in range(rounds):
        for name, pipe in pipes.items():
            time.sleep(SETTLING_SECONDS)
            pipe.send(True)
            times[name].append(pipe.recv())
    for pipe in pipes.values():
        pipe.send(False)
    return {name: Result(median(times[name]), pipe.recv()) for name, pipe in pipes.items()}


def _take_turns(set_up, pipe):
    work = set_up()
    for _ in range(WARM_UP_CALLS):
        work()
    pipe.send(None)
    while pipe.recv():
        marks = [time.perf_counter()]
        while marks[-1] - marks[0] < TURN_SECONDS:
            work()
            marks.append(time.perf_counter())
        pipe.send(median(after - before for before, after in pairwise(marks)))
    pipe.send(peak_mb())
