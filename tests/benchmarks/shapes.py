"""The accuracy of masks and rotated boxes with default settings, beside the detector's.

The whole takes half an hour. Tune only with `--split val`.
"""

import argparse
import json
import tempfile
from pathlib import Path

from commands import DATA, darkloom
from verdicts import judge

from darkloom.runs.folder import list_runs
from darkloom.runs.monitor import RunMonitor

MASK_SETS, ROTATED_SET = ("carparts", "vhr10"), "obb-houses-courts"
MASK_SHARE, ROTATED_MAP50 = 0.9, 0.84


def measure(project, task, split, flags):
    if not project.exists():
        darkloom("import", project, DATA / "suite" / project.name)
    darkloom("train", project, "--task", task, *flags)
    run = list_runs(project / "runs")[0]
    scores = json.loads(
        darkloom("evaluate", project, "--run", run.name, "--split", split, "--json")
    )
    request, last = run.request(), RunMonitor(run).history.validations[-1]
    print(
        f"{project.name}, {task}: {scores['map50']:.3f} / {scores['map50_95']:.3f} on "
        f"{scores['images']} pictures, after {last.elapsed_s:.0f} s\n    {request.sentence} "
        f"Saw {last.step * request.recipe.batch:,} of {request.expected_pictures:,} expected.",
        flush=True,
    )
    return scores["map50"]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other options go to `darkloom train`.", allow_abbrev=False
    )
    sets = [*MASK_SETS, ROTATED_SET]
    parser.add_argument("--sets", nargs="*", choices=sets, default=sets)
    parser.add_argument("--split", choices=["test", "val"], default="test")
    parser.add_argument("--keep", type=Path, help="A folder for the projects, as for live.py.")
    options, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as temporary:
        for name in options.sets:
            project = (options.keep or Path(temporary)) / name
            if name == ROTATED_SET:
                found = measure(project, "rotate", options.split, flags)
                judge("rotated mAP@0.5", found, least=ROTATED_MAP50)
                continue
            boxes, masks = (
                measure(project, it, options.split, flags) for it in ("detect", "segment")
            )
            judge("mask mAP@0.5, as a share of the detector's", masks / boxes, least=MASK_SHARE)


if __name__ == "__main__":
    main()
