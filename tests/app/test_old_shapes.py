"""As `test_old_formats`, for runs and exports that give outlines. Never change a zip."""

import json
import shutil
from pathlib import Path

import pytest

from darkloom.runs.folder import Run
from darkloom.runs.launch import claim
from darkloom.runs.loading import load_model
from darkloom.runs.monitor import RunMonitor
from darkloom.runs.worker import work
from support.kept_shapes import best_object
from support.shape_models import assert_same_shapes

KEPT = sorted(Path(__file__).with_name("formats").glob("shapes/*.zip"))
pytestmark = pytest.mark.parametrize("task", ["segment", "rotate"])


@pytest.fixture(params=KEPT, ids=lambda path: path.stem)
def old(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path / "old")
    return tmp_path / "old"


@pytest.fixture
def expected(old, task):
    return json.loads((old / "expected.json").read_bytes())[task]


def test_its_run_and_export_answer_as_they_did(old, task, expected):
    export = old / "exports" / task
    for model in (old / "runs" / expected["run"], export, export / "model.onnx"):
        assert load_model(model).manifest.task == task
        assert_same_shapes(best_object(model, old), expected["answer"])


def test_its_run_keeps_its_chart_and_resumes(old, expected):
    run = Run(old / "runs" / expected["run"])
    before = RunMonitor(run).history
    assert [[it.elapsed_s, it.scores.headline] for it in before.validations] == expected["scores"]
    claim(run)
    assert work(run).reason == "finished"
    history = RunMonitor(run).history
    assert history.progress[: len(before.progress)] == before.progress
    assert before.progress[-1].step < history.progress[-1].step == expected["steps"]
