"""Projects and runs as each version of the formats left them. Every later Darkloom must open them.

If one of these fails, write a migration. Never change a zip: users have such files.
"""

import json
import shutil
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import pytest
from pytest import approx

from darkloom import Detector
from darkloom.datasets.scanning import short_hash
from darkloom.models.files import RUN_FORMAT
from darkloom.project.backups import list_backups
from darkloom.project.database import FORMAT_VERSION
from darkloom.project.project import Project
from darkloom.project.restoring import restore
from darkloom.project.training import new_run
from darkloom.runs import events
from darkloom.runs.checkpoint import read_checkpoint
from darkloom.runs.folder import list_runs
from darkloom.runs.launch import claim
from darkloom.runs.monitor import RunMonitor
from darkloom.runs.request import Settings
from darkloom.runs.worker import work
from support.blocks import draw_blocks
from support.commands import answer
from support.disks import run_sql
from support.kept_project import labels_of, origins_of, outlines_of
from support.runs import tiny_cfg

FORMATS = Path(__file__).with_name("formats")
KEPT = sorted(FORMATS.glob("*.zip"))
first_only = pytest.mark.parametrize("old", KEPT[:1], indirect=True, ids=["version_1"])


@pytest.fixture(params=KEPT, ids=lambda path: path.stem)
def old(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path / "old")
    return tmp_path / "old"


@pytest.fixture
def expected(old):
    return json.loads((old / "expected.json").read_bytes())


def test_todays_formats_are_among_those_kept(tmp_path):
    versions = set()
    for path in KEPT:
        shutil.unpack_archive(path, old := tmp_path / path.stem)
        [(database,)] = run_sql(old / "darkloom.db", "SELECT version_num FROM alembic_version")
        versions.add(
            (int(database), json.loads((old / "runs/run-001/run.json").read_bytes())["format"])
        )
    assert (FORMAT_VERSION, RUN_FORMAT) in versions


def test_its_labels_splits_pictures_and_backup_are_whole(old, expected):
    with Project.open(old) as project:
        assert labels_of(project) == expected["labels"]
        assert all(it.path.is_file() and old in it.path.parents for it in project.pictures())
    restore(old, list_backups(old)[-1])
    with Project.open(old) as project:
        assert labels_of(project) == expected["backup"]


def test_the_window_shows_its_boxes_and_charts(user, old, expected):
    user.start(old)
    user.read(f"{len(expected['labels']['pictures'])} pictures")
    user.click("Train")
    user.read("Training stopped")
    assert "First try" in user.text() and user.controls("Resume")
    for chart, points in (("Loss", expected["losses"]), ("Score", expected["scores"])):
        assert [list(point) for point in user.find(chart).points] == points
    user.click("Label")
    boxes = expected["labels"]["pictures"][user.workspace.label.picture.name][2]
    assert [[*it.rect.getCoords()] for it in user.canvas.shapes] == [box[1:5] for box in boxes]


def test_its_run_scores_and_detects_as_it_did(old, expected):
    scores = answer("evaluate", old)
    assert {key: scores[key] for key in expected["evaluation"]} == approx(
        expected["evaluation"], abs=0.01
    )
    [result] = answer("detect", old / "runs/run-001", old / expected["picture"], "--threshold", 0.4)
    assert len(result["detections"]) == 2
    for ours, theirs in zip(result["detections"], expected["detections"], strict=True):
        assert (ours["label"], ours["score"]) == (
            theirs["label"],
            approx(theirs["score"], abs=1e-3),
        )
        assert ours["xyxy"] == approx(theirs["xyxy"], abs=0.05)


def test_its_run_resumes_with_what_it_had_learnt(old, expected):
    [run], heard = list_runs(old / "runs"), []
    before, step = RunMonitor(run).history, read_checkpoint(run.state_file).step
    claim(run)
    assert work(run, heard.append).reason == "finished"
    history, count = RunMonitor(run).history, len(before.progress)
    assert (
        events.Resumed(step) in heard and 0 < step < history.progress[-1].step == expected["steps"]
    )
    assert history.progress[:count] == before.progress and history.notes == []
    assert max(point.loss for point in history.progress[count:]) < before.progress[0].loss / 2
    assert history.validations[-1].scores.map50 > 0.9


@pytest.mark.parametrize("old", KEPT[1:], indirect=True, ids=lambda path: path.stem)
def test_its_labels_keep_their_origins_and_its_run_its_pixel_range(old, expected):
    ranges = tuple(map(tuple, expected["pixel_ranges"]))
    with Project.open(old) as project:
        assert origins_of(project) == expected["origins"]
        assert project.pictures()[0].pixel_ranges == ranges != ()
    assert Detector.load(old / "runs/run-001").manifest.pixel_ranges == ranges


@pytest.mark.parametrize("old", KEPT[3:], indirect=True, ids=lambda path: path.stem)
def test_its_polygon_and_rotated_box_are_whole(old, expected):
    with Project.open(old) as project:
        [(name, found)] = outlines_of(project).items()
    assert [kind for kind, _ in found] == ["polygon", "rotated box"]
    assert found[0] == expected["outlines"][name][0]
    np.testing.assert_allclose(found[1][1], expected["outlines"][name][1][1])


@first_only
def test_labels_from_before_origins_get_the_likeliest(old):
    with Project.open(old) as project:
        boxes = [box for it in project.pictures() for box in project.boxes(it.id)]
    assert [box.origin for box in boxes if box.score] == ["model"]
    assert Counter(box.origin for box in boxes) == {"model": 1, "file": len(boxes) - 1}


@first_only
def test_a_new_run_gets_a_pixel_range_while_the_old_one_stretches_as_it_learnt(old, expected):
    path = old / expected["picture"]
    cv2.imwrite(path, deep := cv2.imread(path).astype(np.uint16) * 16)
    stored = f"SET content_hash = '{short_hash(path.read_bytes())}' WHERE name LIKE '%{path.name}'"
    run_sql(old / "darkloom.db", f"UPDATE pictures {stored}")
    with Project.open(old) as project:
        run = new_run(project, Settings(model=str(tiny_cfg(old)), steps=1))
    assert run.request().pixel_ranges == (("uint16", deep.min(), deep.max()),)
    low, high = np.percentile(dim := deep // 2, [0.1, 99.9])
    stretched = np.rint(np.interp(dim, [low, high], [0, 255]))
    predictor = Detector.load(old / "runs/run-001").predictor
    np.testing.assert_allclose(predictor.read(dim), stretched, atol=1)


def test_an_export_from_before_manifests_keeps_its_threshold(tmp_path):
    shutil.unpack_archive(FORMATS / "exports/version_1.zip", tmp_path)
    detector, picture = Detector.load(tmp_path), draw_blocks(99)[0]
    assert (detector.manifest.threshold, detector.names) == (0.48, ["green", "blue"])
    assert detector.detect(picture) == detector.detect(picture, 0.48) != []
