"""The accuracy that default settings reach in a given time, through `darkloom train` itself.

The whole takes two hours, with the release's rows beside ours. Each result is kept by commit and
processor, and is not measured again, so it can run row by row. Tune only with `--split val`.
"""

import argparse
import json
import os
import platform
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from commands import DATA, darkloom
from suite import SUITE, splits_of, write_yolo
from verdicts import judge

from darkloom.datasets.records import Split
from darkloom.kernels.cores import usable_cores
from darkloom.runs.folder import list_runs
from darkloom.runs.monitor import RunMonitor

RELEASE = "35e4d5a"
REPOSITORY = Path(__file__).resolve().parents[2]
RESULTS = REPOSITORY / "scratch" / "accuracy.jsonl"
SOURCE_FOLDERS = "core", "app", "resources"
LATENESS_ALLOWED = 0.05
FIGURES = "map50", "map50_95", "accuracy"


class Row(NamedTuple):
    dataset: str
    minutes: float
    labelled: int | None = None
    flags: tuple[str, ...] = ()


ROWS = {
    **{f"{name}-5": Row(name, 5) for name in SUITE},
    **{f"{name}-90s": Row(name, 1.5) for name in SUITE},
    **{f"{name}-ten": Row(name, 1, labelled=10) for name in SUITE},
    "aquarium-30": Row("aquarium", 30),
    "bccd-scratch": Row("bccd", 5, flags=("--model", "scratch")),
    "trashnet-2": Row("trashnet", 2),
}
RELEASE_ROWS = [name for name in ROWS if name.endswith(("-5", "-ten"))]
SINGLE_TARGETS = {
    "aquarium-30": ("map50", 0.78),
    "bccd-scratch": ("map50", 0.78),
    "trashnet-2": ("accuracy", 0.86),
}


def git(*arguments):
    done = subprocess.run(["git", *arguments], cwd=REPOSITORY, capture_output=True, check=True)
    return done.stdout.decode().strip()


def last_change(revision):
    """The last commit that changed the product, so that an edit of the docs keeps the results."""
    return git("log", "-1", "--format=%h", "--abbrev=7", revision, "--", *SOURCE_FOLDERS)


def processor():
    info = Path("/proc/cpuinfo").read_text() if platform.system() == "Linux" else ""
    parts = (
        re.search(rf"^{key}\s*: (.*)", info, re.M) for key in ("model name", "cpu family", "model")
    )
    name = "/".join(part[1] for part in parts if part) or platform.processor()
    return f"{name}, {usable_cores()} cores"


def checked_out(commit, folder):
    """The search path of that commit's code, so that edits made meanwhile change no result."""
    git("archive", "--output", folder / "source.tar", commit, *SOURCE_FOLDERS)
    shutil.unpack_archive(folder / "source.tar", folder / "source")
    return os.pathsep.join(str(folder / "source" / it) for it in SOURCE_FOLDERS)


def measure(row, commit, seed, split, flags):
    """With no `commit`, it measures the code that is installed."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        project = folder / "project"
        code = {"PYTHONPATH": checked_out(commit, folder)} if commit else {}
        if row.dataset in SUITE:
            write_yolo(folder / "data", *splits_of(row.dataset, row.labelled, seed, Split(split)))
            darkloom("import", project, folder / "data", **code)
        else:
            darkloom("import", project, DATA / "suite" / row.dataset, "--format", "classes", **code)
        budget = [] if {"--steps", "--minutes"} & set(flags) else ["--minutes", row.minutes]
        darkloom("train", project, *budget, "--seed", seed, *row.flags, *flags, **code)
        scored = "test" if row.labelled else split
        scores = json.loads(darkloom("evaluate", project, "--split", scored, "--json", **code))
        (run,) = list_runs(project / "runs")
        request, history, dataset = run.request(), RunMonitor(run).history, run.dataset()
    used = len(dataset.labelled(Split.TRAIN)) + len(dataset.labelled(Split.VAL))
    assert used == (row.labelled or used), "Training took pictures from the test split."
    last = history.validations[-1]
    timing = f"{last.elapsed_s:.1f} s"
    if request.settings.steps is None:
        is_on_time = abs(last.elapsed_s / request.settings.seconds - 1) <= LATENESS_ALLOWED
        timing += ", on time" if is_on_time else ", NOT ON TIME"
    details = (
        f"{scores['images']} pictures scored; {timing}. {request.sentence} "
        f"Saw {last.step * request.recipe.batch:,} of {request.expected_pictures:,} expected; "
        f"kept step {history.best.step:,} of {last.step:,}."
    )
    return {key: scores[key] for key in FIGURES if key in scores} | {"details": details}


def kept(commit, conditions):
    """The results so far, by row."""
    lines = RESULTS.read_text().splitlines() if RESULTS.exists() else []
    wanted = (conditions | {"commit": commit}).items()
    return {it["row"]: it for it in map(json.loads, lines) if wanted <= it.items()}


def run_rows(names, commit, conditions):
    for name in names:
        if name not in kept(commit, conditions):
            how = (conditions[key] for key in ("seed", "split", "flags"))
            result = {"row": name, "commit": commit, **conditions}
            result |= measure(ROWS[name], commit, *how)
            RESULTS.parent.mkdir(exist_ok=True)
            with RESULTS.open("a") as stream:
                print(json.dumps(result), file=stream)
        result = kept(commit, conditions)[name]
        figures = ", ".join(f"{key} {result[key]:.3f}" for key in FIGURES if key in result)
        print(f"{name} at {commit}: {figures}\n    {result['details']}", flush=True)


def report(ours, release):
    def points(results, kind, figure):
        """For each set of the suite, or nothing until all have run."""
        names = [f"{name}-{kind}" for name in SUITE]
        return [100 * results[it][figure] for it in names] if set(names) <= set(results) else []

    columns = [(release, "5"), (ours, "5"), (ours, "90s"), (release, "ten"), (ours, "ten")]
    print("\nmAP@0.5 / mAP@0.5:0.95. Release, 5 min; 5 min; 90 s; release, ten labels; ten labels")
    for name in SUITE:
        found = (results.get(f"{name}-{kind}") for results, kind in columns)
        cells = (f"{it['map50']:.3f} / {it['map50_95']:.3f}" if it else "not run" for it in found)
        print(f"    {name:<10}" + "".join(f"{cell:>16}" for cell in cells))
    before = points(release, "5", "map50_95")
    if before and (after := points(ours, "5", "map50_95")):
        gains = [new - old for new, old in zip(after, before, strict=True)]
        judge("five minutes: mean gain in mAP@0.5:0.95, points", fmean(gains), least=10)
        judge("five minutes: the least gain of a set", min(gains), least=-1)
    if before and (after := points(ours, "90s", "map50_95")):
        judge("90 seconds against the release's five minutes", fmean(after) - fmean(before), 0)
    before, after = (points(it, "ten", "map50") for it in (release, ours))
    if before and after:
        judge("ten labels: mean gain in mAP@0.5, points", fmean(after) - fmean(before), least=10)
    for name, (figure, target) in SINGLE_TARGETS.items():
        if name in ours:
            judge(f"{name}: {figure}", ours[name][figure], least=target)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other options go to `darkloom train`.", allow_abbrev=False
    )
    parser.add_argument("--rows", nargs="*", choices=ROWS, default=list(ROWS), metavar="ROW")
    parser.add_argument("--only", choices=["ours", "release"])
    parser.add_argument("--commit", default="HEAD", help="What is not committed is not measured.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--split", choices=["test", "val"], default="test")
    options, flags = parser.parse_known_args()
    conditions = {"processor": processor(), "seed": options.seed, "split": options.split}
    ours, theirs = conditions | {"flags": flags}, conditions | {"flags": []}
    commit = last_change(options.commit)
    print(f"On {options.split}, with {conditions['processor']}", flush=True)
    for name in options.rows:
        if options.only != "ours" and name in RELEASE_ROWS:
            run_rows([name], RELEASE, theirs)
        if options.only != "release":
            run_rows([name], commit, ours)
    report(kept(commit, ours), kept(RELEASE, theirs))


if __name__ == "__main__":
    main()
