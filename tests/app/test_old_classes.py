"""As `test_old_formats`, for projects whose labels are classes. Never change a zip."""

import json
import shutil
from pathlib import Path

import pytest
from pytest import approx

from darkloom import Classifier
from darkloom.project.backups import list_backups
from darkloom.project.project import Project
from darkloom.project.restoring import restore
from darkloom.runs.folder import list_runs
from darkloom.runs.launch import claim
from darkloom.runs.monitor import RunMonitor
from darkloom.runs.worker import work
from support.commands import answer
from support.kept_classes import classes_of

KEPT = [Path(__file__).with_name("formats") / "classes/version_3.zip"]


@pytest.fixture(params=KEPT, ids=lambda path: path.stem)
def old(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path / "old")
    return tmp_path / "old"


@pytest.fixture
def expected(old):
    return json.loads((old / "expected.json").read_bytes())


def test_its_classes_suggestions_and_backup_are_whole(old, expected):
    with Project.open(old) as project:
        assert classes_of(project) == expected["labels"]
    restore(old, list_backups(old)[-1])
    with Project.open(old) as project:
        assert classes_of(project) == expected["backup"]


def test_its_run_and_export_answer_as_they_did(old, expected):
    scores = answer("evaluate", old)
    assert {key: scores[key] for key in expected["evaluation"]} == expected["evaluation"]
    for model in ("runs/run-001", "export"):
        found = Classifier.load(old / model).classify(old / expected["picture"])
        assert [(it.label, it.score) for it in found] == [
            (it["label"], approx(it["score"], abs=1e-3)) for it in expected["answer"]
        ]


def test_its_run_keeps_its_chart_and_resumes(old, expected):
    [run] = list_runs(old / "runs")
    before = RunMonitor(run).history.validations
    assert [[it.elapsed_s, it.scores.headline] for it in before] == expected["scores"]
    claim(run)
    assert work(run).reason == "finished"
    history = RunMonitor(run).history
    assert history.progress[-1].step == expected["steps"]
    assert history.validations[-1].scores.headline == 1
