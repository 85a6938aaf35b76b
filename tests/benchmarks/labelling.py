"""The pointer and key actions that labelling 100 train pictures takes: see labeller.py.

python tests/benchmarks/labelling.py [--cache FOLDER] [--only KIND] [SET...]

The whole takes an hour.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean

from accuracy import RELEASE, checked_out
from assisting import SETS, pictures_of
from commands import DATA, darkloom
from verdicts import judge

from darkloom.datasets.records import Split

PICTURES = 100


def lay_out(folder, name):
    classes, pictures = pictures_of(name, Split.TRAIN)
    (folder / "pictures").mkdir()
    truth = {}
    for number, picture in enumerate(pictures[:PICTURES]):
        file = f"{number:03}{picture.path.suffix}"
        shutil.copyfile(picture.path, folder / "pictures" / file)
        truth[file] = [(it.class_index, it.box) for it in picture.annotations]
    (folder / "truth.json").write_text(json.dumps([classes, truth]))


def measure(folder, kind, cache):
    code = {"PYTHONPATH": checked_out(RELEASE, folder)} if kind == "release" else {}
    darkloom("import", folder / kind, folder / "pictures", **code)
    command = [sys.executable, Path(__file__).with_name("labeller.py"), folder, kind, *cache]
    environment = {"DARKLOOM_MODELS": str(DATA / "models"), **os.environ, **code}
    return json.loads(subprocess.check_output(command, env=environment))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(SETS))
    parser.add_argument("--cache", nargs=1, default=[], help="keeps the encodings between runs")
    parser.add_argument("--only", choices=["today", "release"])
    options = parser.parse_args()
    shares = {kind: [] for kind in ([options.only] if options.only else ["today", "release"])}
    for name in options.sets:
        with tempfile.TemporaryDirectory() as temporary:
            lay_out(Path(temporary), name)
            by_hand = measure(Path(temporary), "hand", [])["totals"]
            print(f"{name}: {by_hand[-1]} actions by hand")
            for kind, listed in shares.items():
                result = measure(Path(temporary), kind, options.cache)
                totals = result.pop("totals")
                listed.append(totals[-1] / by_hand[-1])
                late = (totals[-1] - totals[-26]) / (by_hand[-1] - by_hand[-26])
                words = f"{totals[-1]}, or {listed[-1]:.2f}; in the last 25 pictures {late:.2f}"
                print(f"  {kind}: {words}. {result}", flush=True)
    for kind, listed in shares.items():
        most = round(100 / 3, 1) if kind == "today" else None
        judge(f"{kind}: actions, in % of drawing by hand", 100 * fmean(listed), most=most)
