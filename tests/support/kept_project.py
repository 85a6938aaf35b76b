"""Makes the sample of today's formats that tests/app/test_old_formats.py keeps for good.

Before a release that changes a format, add one, and never remake an old one:

    cd tests && python -m support.kept_project /srv/blocks app/formats/version_N.zip

The project records the folder that it is made in, so choose one that tells nothing of your machine.
"""

import shutil
import sys
from functools import partial
from pathlib import Path

import cv2
import msgspec

from darkloom.datasets.formats import export_dataset
from darkloom.datasets.records import Split, Status
from darkloom.project import backups, edits
from darkloom.project.edits import bulk_edits, class_edits
from darkloom.project.training import new_run, prepare_training_set
from darkloom.runs import events
from darkloom.runs.creation import create_run
from darkloom.runs.monitor import RunMonitor
from darkloom.runs.request import Settings
from darkloom.runs.worker import work
from darkloom.vision.boxes import Box
from darkloom.vision.shapes import Polygon, RotatedBox, kind_of
from support.blocks import blocks_dataset
from support.commands import answer
from support.labels import project_of
from support.runs import TINY_CFG

STEPS, STOP_AFTER = 700, 600


def labels_of(project):
    """All that a person has entered, in plain values."""
    names = {info.id: info.name for info in project.classes()}
    pictures = {
        picture.name: [
            picture.status,
            picture.split,
            [
                [names[b.class_id], *b.box, b.crowd, b.difficult, b.score]
                for b in project.boxes(picture.id)
            ],
        ]
        for picture in project.pictures()
    }
    return {
        "classes": [[info.name, info.colour] for info in project.classes()],
        "pictures": pictures,
    }


def origins_of(project):
    return {it.name: [box.origin for box in project.boxes(it.id)] for it in project.pictures()}


def outlines_of(project):
    """The rings of each shape that is not a plain box."""
    return {
        picture.name: [
            [kind_of(it), [[ring.tolist() for ring in part] for part in it.parts]]
            for it in outlines
        ]
        for picture in project.pictures()
        if (outlines := [box.outline for box in project.boxes(picture.id) if box.outline])
    }


def _import_pictures(home):
    dataset = blocks_dataset(home / "drawn", train=30, val=4, test=4)
    for picture in dataset.pictures:
        pixels = cv2.imread(picture.file)
        pixels[pixels < 20] = 10  # Without their noise they are tiny.
        cv2.imwrite(picture.file, pixels)
    export_dataset(dataset, home / "blocks", "coco")
    deep = max((home / "blocks").rglob("*.png"))
    cv2.imwrite(deep, cv2.imread(deep).astype("uint16") * 16)
    return project_of(
        home / "project", Path(shutil.make_archive(home / "blocks", "zip", home / "blocks"))
    )


def _train(project, home):
    (home / "small.cfg").write_text(TINY_CFG.replace("filters=24", "filters=12"))
    settings = partial(Settings, model=str(home / "small.cfg"), threads=1)
    # Most runs start from weights, which may be gone by the time that they are resumed.
    work(
        seed := create_run(home / "seeds", prepare_training_set(project).dataset, settings(steps=1))
    )
    run = new_run(project, settings(steps=STEPS, weights=str(seed.last_weights)))

    def stop(event):
        if isinstance(event, events.Scored) and event.step >= STOP_AFTER:
            run.send("stop")

    assert work(run, stop).reason == "stopped"
    run.rename("First try")
    return run


def _edit(project):
    """One of everything that the tables can hold."""
    ids = [picture.id for picture in project.pictures() if picture.split == Split.TRAIN]
    box = Box(1.5, 2, 30, 40.25)
    ring, hole = [(2, 2), (30, 4), (28, 30), (3, 25.5)], [(10, 10), (10, 15), (15, 12)]
    polygon = Polygon.from_parts([[ring, hole], [[(34, 5), (40, 5), (37, 12)]]])
    outlined = [
        bulk_edits.NewBox(ids[6], 3, it.bounds, outline=it)
        for it in (polygon, RotatedBox(24, 24, 20, 8.5, 30))
    ]
    for edit in [
        edits.AddClass("rouge é"),
        edits.AddClass("red"),
        class_edits.MergeClass(4, into=3),
        class_edits.RecolourClass(3, "#ff0000"),
        class_edits.ReorderClasses([3]),
        edits.RenameClass(1, "leaf"),
        bulk_edits.ClearPictures(ids[:3]),
        edits.SetStatus(ids[:1], Status.DONE),
        bulk_edits.AddBoxes([bulk_edits.NewBox(ids[1], 2, box, score=0.75, run="run-001")]),
        bulk_edits.AddBoxes([bulk_edits.NewBox(ids[3], 3, box, crowd=True)]),
        bulk_edits.AddBoxes([bulk_edits.NewBox(ids[4], 3, box, difficult=True)]),
        bulk_edits.AddBoxes(outlined),
        bulk_edits.RemovePictures(ids[5:6]),
    ]:
        project.apply(edit)


def _results(project, run):
    history, picture = RunMonitor(run).history, project.pictures()[0]
    scores = answer("evaluate", project.folder)
    return {
        "losses": [[point.elapsed_s, point.loss] for point in history.progress],
        "scores": [[point.elapsed_s, point.scores.map50] for point in history.validations],
        "steps": STEPS,
        "evaluation": {key: scores[key] for key in ("images", "map50", "map50_95")},
        "picture": picture.path.relative_to(project.folder).as_posix(),
        "detections": answer("detect", run.folder, picture.path, "--threshold", 0.4)[0][
            "detections"
        ],
    }


def make(home, out):
    with _import_pictures(home) as project:
        run = _train(project, home)
        backups.back_up(project.database.path)
        expected = {"backup": labels_of(project)}
        _edit(project)
        expected |= {"labels": labels_of(project), **_results(project, run)}
        expected |= {"origins": origins_of(project), "pixel_ranges": run.request().pixel_ranges}
        expected |= {"outlines": outlines_of(project)}
    (project.folder / "expected.json").write_bytes(msgspec.json.encode(expected))
    shutil.make_archive(out.with_suffix(""), "zip", project.folder)


if __name__ == "__main__":
    make(Path(sys.argv[1]), Path(sys.argv[2]))
