"""Whole commands, timed as a user meets them. Part of speed.py."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from verdicts import judge

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"
BARE_SECONDS = 8


def darkloom(*arguments, **variables):
    """Runs a command, and returns what it printed."""
    command = [sys.executable, "-m", "darkloom_app.cli", *map(str, arguments)]
    environment = {"DARKLOOM_MODELS": str(DATA / "models"), **os.environ, **variables}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def time_start(folder, rounds):
    def seconds_to_first_box():
        began = time.perf_counter()
        arguments = "detect", "yolox-nano", DATA / "images" / "dog.jpg", "--json"
        (result,) = json.loads(darkloom(*arguments, NUMBA_CACHE_DIR=str(folder / "kernels")))
        assert result["detections"]
        return time.perf_counter() - began

    print("\n`darkloom detect` on one picture, from start to exit, s")
    judge("the first time, compiling every kernel", seconds_to_first_box(), most=45)
    judge("with the kernels cached", median(seconds_to_first_box() for _ in range(rounds)), most=2)


def time_whole_runs(folder, threads):
    from darkloom.runs.folder import list_runs
    from darkloom.runs.monitor import RunMonitor

    project = folder / "bccd"
    darkloom("import", project, DATA / "datasets" / "bccd")
    print("\n`darkloom train --minutes 1` on BCCD, with loading, augmentation and validation")
    for count in threads:
        darkloom("train", project, "--minutes", 1, "--threads", count)
        run = list_runs(project / "runs")[0]
        last = RunMonitor(run).history.validations[-1]
        whole, bare = last.step / last.elapsed_s, bare_steps_a_second(run, count)
        print(f"  --threads {count}: {whole:.2f} steps a second, bare {bare:.2f}.")
        print(f"  {run.request().sentence}")
        judge("share of the bare step rate", whole / bare, least=0.8)


def bare_steps_a_second(run, threads):
    """The run's own network and batch, on one batch that is already in memory."""
    from contestants import CLASSES, random_batch

    from darkloom.layers.architecture import Architecture
    from darkloom.training.box_objective import BoxObjective
    from darkloom.training.recipe import RecipeTrainer

    trainer = RecipeTrainer(
        BoxObjective(Architecture.read(run.cfg), [1] * CLASSES),
        seed=0,
        threads=threads,
        recipe=run.request().recipe,
    )
    pictures, truth = random_batch(run.request().recipe.batch, *trainer.input_size)
    trainer.step(pictures, truth, 0.5)
    steps, began = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - began) < BARE_SECONDS:
        trainer.step(pictures, truth, 0.5)
        steps += 1
    return steps / elapsed
