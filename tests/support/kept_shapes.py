"""As `kept_project`, for a stopped run and an export of each task that gives outlines:

cd tests && python -m support.kept_shapes /srv/bars app/formats/shapes/version_N.zip
"""

import json
import shutil
import sys
from pathlib import Path

import cv2
import numpy as np

from darkloom.datasets.records import Annotation, Dataset, Picture, Split
from darkloom.runs import events
from darkloom.runs.creation import create_run
from darkloom.runs.deployment import deploy
from darkloom.runs.loading import load_model
from darkloom.runs.monitor import RunMonitor
from darkloom.runs.request import Settings
from darkloom.runs.worker import work
from darkloom.vision.shapes import Polygon, RotatedBox
from support.networks import cfg_text

STEPS, STOP_AFTER = 200, 180
_CONV = "[conv] batch_normalize=1 filters={} size=3 stride={} pad=1 activation=leaky"
_LINEAR = "[conv] filters={} size=1 activation=linear"
_DETECTOR = (
    f"{_CONV.format(4, 2)} {_CONV.format(4, 2)} {_CONV.format(8, 2)} "
    f"{_LINEAR.format(6)} [yolo] mask=0 anchors=16,16 classes=1 num=1 [route] layers=2"
)
LAYERS = {
    "segment": f"{_DETECTOR} {_LINEAR.format(8)} [yolo_mask] head=4 prototypes=0 frequencies=2",
    "rotate": f"{_DETECTOR} {_LINEAR.format(3)} [yolo_angle] head=4",
}


def _bars(folder):
    """One on each picture, all leaning the same way, which so small a network can learn."""
    random, pictures = np.random.default_rng(0), []
    folder.mkdir(parents=True)
    for n, split in enumerate([Split.TRAIN] * 8 + [Split.VAL] * 2):
        bar = RotatedBox(*random.uniform((16, 14), (32, 18)).tolist(), 24, 12, 20 + n)
        pixels = np.full((32, 48, 3), 20 + 9 * n, np.uint8)
        cv2.fillConvexPoly(pixels, np.int32((bar.corners - 0.5) * 16), (0, 220, 0), shift=4)
        cv2.imwrite(path := folder / f"{n}.png", pixels)
        label = Annotation(bar.bounds, 0, outline=Polygon.from_parts(bar.parts))
        pictures.append(Picture(str(path), 48, 32, split, annotations=(label,)))
    return Dataset(("bar",), tuple(pictures))


def _train(project, dataset, task):
    (cfg := project.parent / f"{task}.cfg").write_text(
        cfg_text(LAYERS[task], "width=32 height=32 channels=3")
    )
    plain = dict.fromkeys(["mirror", "turn", "mosaic"], False)
    settings = Settings(task=task, model=str(cfg), threads=1, steps=STEPS, batch=8, **plain)
    run = create_run(project / "runs", dataset, settings)

    def stop(event):
        if isinstance(event, events.Progress) and event.step >= STOP_AFTER:
            run.send("stop")

    assert work(run, stop).reason == "stopped"
    return run


def best_object(model, project):
    return load_model(model).predict_shapes(project / "media/9.png", 0.01, most=1).rows()


def make(home, out):
    dataset, expected = _bars((project := home / "project") / "media"), {}
    for task in LAYERS:
        run = _train(project, dataset, task)
        deploy(run.folder, export := project / "exports" / task)
        for name in ("detect.py", "report.md"):  # Darkloom never reads them.
            (export / name).unlink()
        history = RunMonitor(run).history
        expected[task] = {
            "run": run.folder.name,
            "steps": STEPS,
            "scores": [[it.elapsed_s, it.scores.headline] for it in history.validations],
            "answer": best_object(run.folder, project),
        }
    (project / "expected.json").write_text(json.dumps(expected))
    shutil.make_archive(out.with_suffix(""), "zip", project)


if __name__ == "__main__":
    make(Path(sys.argv[1]), Path(sys.argv[2]))
