"""Projects and runs as each version of the formats left them. Every later Darkloom must open them.

If one of these fails, write a migration. Never change a zip: users have such files.
"""

import json
import shutil
from pathlib import Path

import pytest
from pytest import approx

from darkloom.models.files import RUN_FORMAT
from darkloom.project.backups import list_backups
from darkloom.project.database import FORMAT_VERSION
from darkloom.project.project import Project
from darkloom.project.restoring import restore
from darkloom.runs import events
from darkloom.runs.checkpoint import read_checkpoint
from darkloom.runs.folder import list_runs
from darkloom.runs.launch import claim
from darkloom.runs.monitor import RunMonitor
from darkloom.runs.worker import work
from support.commands import answer
from support.disks import run_sql
from support.kept_project import labels_of

KEPT = sorted(Path(__file__).with_name("formats").glob("*.zip"))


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
