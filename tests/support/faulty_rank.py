"""`darkloom`, in which rank 1 meets faults: python faulty_rank.py STEP:FAULT,... WORDS..."""

import itertools
import os
import signal
import sys

from darkloom.errors import DarkloomError
from darkloom.runs.worker import loop
from darkloom.training import mpi
from darkloom.training.recipe import RecipeTrainer
from darkloom_app.cli import main


def faulty_accumulate(trainer, pictures, *rest):
    match faults.get(str(next(steps))):
        case "error":
            raise DarkloomError("The card fell out.")
        case "memory":
            raise MemoryError
        case "nan":
            trainer.network.store.flat("values")[...] = float("nan")
        case str(name):
            os.kill(os.getpid(), signal.Signals[name])
    return real_accumulate(trainer, pictures, *rest)


def impatient_accumulate(*arguments):
    if faults.get(str(next(steps))) == "SIGSTOP":
        mpi.PATIENCE_S = 0.2
    return real_accumulate(*arguments)


if __name__ == "__main__":
    faults = dict(fault.split(":") for fault in sys.argv.pop(1).split(","))
    steps, real_accumulate = itertools.count(1), RecipeTrainer._accumulate
    if os.environ["PMI_RANK"] == "1":
        RecipeTrainer._accumulate = faulty_accumulate
    else:
        loop.CHECKPOINT_INTERVAL_S = 0 if "SIGKILL" in faults.values() else 1000
        RecipeTrainer._accumulate = impatient_accumulate
    main()
