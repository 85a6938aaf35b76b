"""The accuracy that default settings reach in a given time, through `darkloom train` itself.

All rows with three seeds take about an hour. Tune only with `--split val`.
"""

import argparse
import dataclasses
import json
import random
import tempfile
from pathlib import Path
from statistics import median
from typing import NamedTuple

from commands import DATA, darkloom
from msgspec.structs import replace

from darkloom.datasets.formats import read_dataset
from darkloom.datasets.records import Split
from darkloom.project.importing import store
from darkloom.project.project import Project
from darkloom.runs.folder import list_runs
from darkloom.runs.monitor import RunMonitor

LATENESS_ALLOWED = 0.05
FIGURES = "map50", "map50_95", "accuracy"


class Row(NamedTuple):
    dataset: str
    format: str
    minutes: float
    targets: dict[str, float]
    labelled: int | None = None
    flags: tuple[str, ...] = ()


ROWS = {
    "bccd-5": Row("bccd", "voc", 5, {"map50": 0.90, "map50_95": 0.57}),
    "bccd-1": Row("bccd", "voc", 1, {"map50": 0.82}),
    "raccoon-5": Row("raccoon", "csv", 5, {"map50": 0.95}),
    "bccd-ten": Row("bccd", "voc", 1, {"map50": 0.72}, labelled=10),
    "bccd-scratch": Row("bccd", "voc", 5, {"map50": 0.78}, flags=("--model", "scratch")),
    "trashnet-2": Row("../suite/trashnet", "classes", 2, {"accuracy": 0.86}),
}


def make_project(folder, row, seed, split):
    """Returns the split to score."""
    reading = read_dataset((DATA / "datasets" / row.dataset).resolve(), row.format)
    if row.labelled:
        # Training may see nothing but these few, so its own val pictures come from among them.
        dataset = reading.dataset
        few = random.Random(seed).sample(dataset.labelled(Split.TRAIN), row.labelled)
        held_out = [replace(it, split=Split.TEST) for it in dataset.labelled(Split(split))]
        dataset = replace(dataset, pictures=(*few, *held_out))
        reading, split = dataclasses.replace(reading, dataset=dataset), "test"
    with Project.create(folder) as project:
        store(project, reading)
    return split


def measure(row, seed, split, flags):
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder) / "project"
        split = make_project(project, row, seed, split)
        budget = [] if {"--steps", "--minutes"} & set(flags) else ["--minutes", row.minutes]
        darkloom("train", project, *budget, "--seed", seed, *row.flags, *flags)
        scores = json.loads(darkloom("evaluate", project, "--split", split, "--json"))
        (run,) = list_runs(project / "runs")
        request, history, dataset = run.request(), RunMonitor(run).history, run.dataset()
    used = len(dataset.labelled(Split.TRAIN)) + len(dataset.labelled(Split.VAL))
    assert used == (row.labelled or used), "Training took pictures from the test split."
    last = history.validations[-1]
    asked_s = request.settings.seconds
    timing = f"{last.elapsed_s:.1f} s"
    if request.settings.steps is None:
        is_on_time = abs(last.elapsed_s / asked_s - 1) <= LATENESS_ALLOWED
        timing += f" of {asked_s:g} s, {'on time' if is_on_time else 'NOT ON TIME'}"
    figures = ", ".join(f"{key} {scores[key]:.3f}" for key in FIGURES if key in scores)
    by_class = "ap50" if "map50" in scores else "recall"
    classes = ", ".join(f"{it['name']} {it[by_class] or 0:.3f}" for it in scores["classes"])
    print(
        f"  seed {seed}: {figures} on {scores['images']} "
        f"pictures ({classes}); {timing}\n    {request.sentence} Rate {request.recipe.rate:g}; "
        f"saw {last.step * request.recipe.batch:,} of {request.expected_pictures:,} expected; "
        f"kept step {history.best.step:,} of {last.step:,}.",
        flush=True,
    )
    return scores


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other options go to `darkloom train`.", allow_abbrev=False
    )
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--split", choices=["test", "val"], default="test")
    options, flags = parser.parse_known_args()
    for name in options.rows:
        print(f"{name}, on {options.split}", flush=True)
        results = [measure(ROWS[name], seed, options.split, flags) for seed in options.seeds]
        for key, target in ROWS[name].targets.items():
            figure = median(scores[key] for scores in results)
            verdict = "met" if figure >= target else "MISSED"
            verdict = "not comparable" if flags or options.split == "val" else verdict
            print(f"  median {key} {figure:.3f}, target {target:.2f}: {verdict}", flush=True)


if __name__ == "__main__":
    main()
