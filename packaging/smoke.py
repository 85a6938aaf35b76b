"""Takes an installed Darkloom through the sample, from the window to an exported detector.

    python packaging/smoke.py PROGRAM [--models FOLDER] [--screenshots FOLDER] [--kernels FOLDER]

PROGRAM is the `darkloom` of a wheel, of a git install or of the standalone app. It runs in a new
home, away from the checkout, and downloads nothing: with no pretrained model, it trains from
scratch. This script needs only the standard library.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

PATIENCE_S = 900
SAMPLE_PICTURES = 120
RARER_PICTURES = Path(__file__).absolute().with_name("pictures")
"""Each needs a decoder that is loaded only then, and so is easily left out of a bundle."""
_NOT_INHERITED = ("PYTHON", "VIRTUAL_ENV", "DARKLOOM_", "NUMBA_", "XDG_")


class Installed:
    def __init__(self, program: Path, home: Path, models: Path | None) -> None:
        self._program, self.home = program, home
        kept = {name: it for name, it in os.environ.items() if not name.startswith(_NOT_INHERITED)}
        # Windows asks the system for a user's folders, unless platformdirs is told otherwise.
        places = ("HOME", "WIN_PD_OVERRIDE_PERSONAL", "WIN_PD_OVERRIDE_LOCAL_APPDATA")
        self._environment = kept | dict.fromkeys(places, str(home))
        if models:
            self._environment["DARKLOOM_MODELS"] = str(models)

    def run(self, *arguments: object) -> str:
        words, began = [str(argument) for argument in arguments], time.monotonic()
        done = subprocess.run(
            [self._program, *words],
            cwd=self.home,
            env=self._environment,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=PATIENCE_S,
        )
        print(f"{time.monotonic() - began:5.1f} s  darkloom {words[0]}", flush=True)
        if done.returncode or "Traceback" in done.stderr:
            logs = [path.read_text("utf-8", "replace") for path in self.home.rglob("*.log")]
            sys.exit("\n".join([f"Exit status {done.returncode}.", done.stderr, *logs]))
        return done.stdout

    def ask(self, *arguments: object) -> Any:
        return json.loads(self.run(*arguments, "--json"))


def smoke(darkloom: Installed, screenshots: Path | None) -> None:
    options = ["--screenshots", screenshots] if screenshots else []
    made = json.loads(darkloom.run("self-test", *options))
    darkloom.run("export", made["project"], "labels", "--format", "coco")
    darkloom.run("import", "again", "labels")
    expect(darkloom.ask("info", "again")["images"] == SAMPLE_PICTURES, "import lost pictures")
    darkloom.run("deploy", made["run"], "deployed")
    for name in ("model.onnx", "detect.py"):
        expect((darkloom.home / "deployed" / name).is_file(), f"deploy wrote no {name}")
    share = _share_found(darkloom)
    print(f"The best box is right on {share:.0%} of the test pictures.")
    expect(share >= 0.5, "the detector has learnt too little")
    _decode_and_encode(darkloom, Path(made["project"], "media", "conveyor.avi"))


def _decode_and_encode(darkloom: Installed, video: Path) -> None:
    script = (darkloom.home / "deployed" / "detect.py").read_text("utf-8")
    expect("def decode(" in script, "the exported script cannot decode pictures")
    results = darkloom.ask("detect", "deployed", RARER_PICTURES)
    expect(len(results) == len(list(RARER_PICTURES.iterdir())), "detect passed over a picture")
    darkloom.run("detect", "deployed", video, "--frames", 5, "--draw", "drawn")
    drawn = darkloom.home / "drawn" / f"{video.name}.mp4"
    expect(b"avc1" in drawn.read_bytes(), "the drawn video is not H.264")
    expect(len(darkloom.ask("detect", "deployed", drawn)) == 5, "the drawn video lacks frames")
    darkloom.run("watch", "deployed", drawn, "--zone", "0,0,1,1", "--out", "watched")
    expect(any(darkloom.home.glob("watched/*/report.html")), "watch wrote no report")


def _share_found(darkloom: Installed) -> float:
    """Of the test pictures with objects, those on which the best box is centred in a true one."""
    labels = json.loads((darkloom.home / "labels/annotations.json").read_text("utf-8"))
    boxes: dict[int, list[list[float]]] = {}
    for label in labels["annotations"]:
        boxes.setdefault(label["image_id"], []).append(label["bbox"])
    tests = [it for it in labels["images"] if it["id"] in boxes and it["split"] == "test"]
    files = [Path("labels", picture["file_name"]) for picture in tests]
    results = darkloom.ask("detect", "deployed", *files, "--threshold", 0.01)
    pairs = zip(results, tests, strict=True)
    return sum(_hits(found["detections"], boxes[it["id"]]) for found, it in pairs) / len(tests)


def _hits(detections: list[dict[str, Any]], truth: list[list[float]]) -> bool:
    if not detections:
        return False
    left, top, right, bottom = max(detections, key=lambda it: it["score"])["xyxy"]
    centre_x, centre_y = (left + right) / 2, (top + bottom) / 2
    return any(x < centre_x < x + w and y < centre_y < y + h for x, y, w, h in truth)


def expect(condition: bool, complaint: str) -> None:
    if not condition:
        sys.exit(f"Failed: {complaint}.")


def _absolute(text: str) -> Path:
    return Path(text).absolute()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=_absolute)
    parser.add_argument("--models", type=_absolute, help="pretrained files to train from")
    parser.add_argument("--screenshots", type=_absolute, help="keep a picture of each page here")
    parser.add_argument("--kernels", type=_absolute, help="keep the kernels that it compiles here")
    given = parser.parse_args()
    if given.screenshots:
        given.screenshots.mkdir(parents=True, exist_ok=True)
    # Users' folders have spaces and accents in their names.
    with tempfile.TemporaryDirectory(prefix="Zoë’s home ", ignore_cleanup_errors=True) as home:
        smoke(Installed(given.program, Path(home), given.models), given.screenshots)
        for compiled in Path(home).rglob("kernels") if given.kernels else ():
            shutil.copytree(compiled, given.kernels, dirs_exist_ok=True)
    print("Darkloom works, from the sample to detection.")


if __name__ == "__main__":
    main()
