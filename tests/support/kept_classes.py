"""As `kept_project`, for a project whose labels are classes, with a run and its export:

cd tests && python -m support.kept_classes /srv/marks app/formats/classes/version_N.zip
"""

import shutil
import sys
from pathlib import Path

import cv2
import msgspec
import numpy as np

from darkloom.datasets.records import Split
from darkloom.project import backups, edits
from darkloom.project.edits import bulk_edits, class_edits, picture_class_edits
from darkloom.project.importing import import_source
from darkloom.project.project import Project
from darkloom.project.records import ClassSuggestion
from darkloom.project.training import new_run
from darkloom.runs import events
from darkloom.runs.monitor import RunMonitor
from darkloom.runs.request import Settings
from darkloom.runs.worker import work
from support.commands import answer, darkloom
from support.networks import cfg_text

STEPS, STOP_AFTER = 200, 100
COLOURS = {"blue": (255, 0, 0), "green": (0, 255, 0), "rouge é": (0, 0, 255)}
LAYERS = (
    "[conv] batch_normalize=1 filters=8 size=3 stride=2 pad=1 activation=leaky "
    "[conv] batch_normalize=1 filters=8 size=3 stride=2 pad=1 activation=leaky "
    "[avgpool] [conv] filters=3 size=1 activation=linear [softmax]"
)


def classes_of(project):
    """All that a person has entered or a model suggested, in plain values."""
    pictures = {
        it.name: [it.status, it.split, it.class_id, it.class_origin, [*(it.suggestion or ())]]
        for it in project.pictures()
    }
    classes = [[it.id, it.name] for it in project.classes()]
    return {"kind": project.label_kind, "classes": classes, "pictures": pictures}


def _import_pictures(home):
    random = np.random.default_rng(0)
    for name, colour in COLOURS.items():
        for n, split in enumerate(["train"] * 8 + ["val", "val", "test", "test"]):
            pixels, (x, y) = np.full((32, 32, 3), 60 + 5 * n, np.uint8), random.integers(0, 16, 2)
            pixels[y : y + 12 + n % 4, x : x + 16] = colour
            (folder := home / "marks" / split / name).mkdir(parents=True, exist_ok=True)
            (folder / f"{n}.png").write_bytes(cv2.imencode(".png", pixels)[1].tobytes())
    project = Project.create(home / "project")
    import_source(
        project, Path(shutil.make_archive(home / "marks", "zip", home / "marks")), "classes"
    )
    return project


def _train(project, home):
    (home / "small.cfg").write_text(cfg_text(LAYERS, "width=32 height=32 channels=3"))
    run = new_run(project, Settings(model=str(home / "small.cfg"), threads=1, steps=STEPS))

    def stop(event):
        if isinstance(event, events.Scored) and event.step >= STOP_AFTER:
            run.send("stop")

    assert work(run, stop).reason == "stopped"
    return run


def _edit(project):
    """One of everything that the columns can hold."""
    ids = [it.id for it in project.pictures() if it.split == Split.TRAIN]
    for edit in [
        class_edits.ReorderClasses([3]),
        edits.RenameClass(2, "leaf"),
        bulk_edits.ClearPictures(ids[:3]),
        picture_class_edits.SuggestClasses(
            dict.fromkeys(ids[1:4], ClassSuggestion(2, 0.75, "run-001"))
        ),
        picture_class_edits.AcceptClassSuggestions(ids[2:3]),
        picture_class_edits.SetPictureClass(ids[4:5], 3),
    ]:
        project.apply(edit)


def _results(project, run):
    history, picture = RunMonitor(run).history, project.pictures()[0]
    scores = answer("evaluate", project.folder)
    return {
        "scores": [[it.elapsed_s, it.scores.headline] for it in history.validations],
        "steps": STEPS,
        "evaluation": {key: scores[key] for key in ("images", "accuracy")},
        "picture": picture.path.relative_to(project.folder).as_posix(),
        "answer": answer("detect", run.folder, picture.path)[0]["detections"],
    }


def make(home, out):
    with _import_pictures(home) as project:
        run = _train(project, home)
        darkloom("deploy", run.folder, project.folder / "export")
        backups.back_up(project.database.path)
        expected = {"backup": classes_of(project)}
        _edit(project)
        expected |= {"labels": classes_of(project), **_results(project, run)}
    (project.folder / "expected.json").write_bytes(msgspec.json.encode(expected))
    shutil.make_archive(out.with_suffix(""), "zip", project.folder)


if __name__ == "__main__":
    make(Path(sys.argv[1]), Path(sys.argv[2]))
