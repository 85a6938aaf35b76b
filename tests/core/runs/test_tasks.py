"""A task is one package: nothing else needs to know of it."""

import ast
import sys
from pathlib import Path

import pytest

import darkloom.tasks
import darkloom_app
from darkloom.errors import DarkloomError
from darkloom.runs.creation import create_run
from darkloom.runs.deployment import deploy
from darkloom.runs.loading import load_model
from darkloom.runs.monitor import RunMonitor
from darkloom.runs.request import Settings
from darkloom.runs.task import tasks
from darkloom.runs.worker import work
from support.blocks import blocks_dataset
from support.runs import tiny_run

BEST_ONLY = """
from dataclasses import replace

from darkloom.evaluation.scores import Metric
from darkloom.inference.detector import BoxPredictor
from darkloom.inference.manifest import Manifest
from darkloom.tasks import detect
from darkloom.tasks.detect.scores import DetectionScores
from darkloom.tasks.detect.scoring import DetectionScorer
from msgspec.structs import asdict


class BestScores(DetectionScores, frozen=True, kw_only=True, tag="best_only"):
    @property
    def metrics(self):
        return [Metric("strict", "strict score", self.map50_95)]


class BestScorer(DetectionScorer):
    def scores(self, threshold=None):
        return BestScores(**asdict(super().scores(threshold)))


class BestPredictor(BoxPredictor):
    pass


TASK = replace(
    detect.TASK,
    name="best_only",
    is_default=False,
    plain_manifest=Manifest(task="best_only"),
    scores_type=BestScores,
    predictor=BestPredictor,
    scorer=BestScorer,
)
"""


@pytest.fixture
def third_task(tmp_path, monkeypatch):
    (package := tmp_path / "tasks" / "best_only").mkdir(parents=True)
    (package / "__init__.py").write_text(BEST_ONLY)
    monkeypatch.setattr(darkloom.tasks, "__path__", [*darkloom.tasks.__path__, str(package.parent)])
    tasks.cache_clear()
    yield "best_only"
    tasks.cache_clear()
    sys.modules.pop("darkloom.tasks.best_only", None)


def test_a_new_package_is_trained_scored_improved_exported_and_loaded(third_task, tmp_path):
    dataset = blocks_dataset(tmp_path / "blocks", 8, 3)
    run = tiny_run(tmp_path, dataset, steps=2, task=third_task)
    assert "strict score" in work(run).message
    assert RunMonitor(run).history.best.scores.metrics[0].key == "strict"
    improved = create_run(run.folder.parent, dataset, Settings(improve=str(run.folder), steps=1))
    assert improved.task().name == third_task
    deploy(run.folder, tmp_path / "out")
    assert "strict score" in (tmp_path / "out" / "report.md").read_text().lower()
    assert type(load_model(tmp_path / "out")).__name__ == "BestPredictor"


@pytest.mark.parametrize(
    ("task", "words"), [("classify", "labels are shapes"), ("pose", "There is no task 'pose'")]
)
def test_a_task_that_the_labels_cannot_teach_is_refused(tmp_path, task, words):
    with pytest.raises(DarkloomError, match=words):
        tiny_run(tmp_path, blocks_dataset(tmp_path / "blocks", 2, 1), steps=1, task=task)


def test_no_source_outside_the_tasks_branches_on_the_name_of_one():
    own, found = Path(darkloom.tasks.__file__).parent, []
    for file in (*own.parent.rglob("*.py"), *Path(darkloom_app.__file__).parent.rglob("*.py")):
        if own in file.parents or file.name == "generated.py":  # It knows other tools' folders.
            continue
        for node in ast.walk(ast.parse(file.read_bytes())):
            parts = ast.walk(node) if isinstance(node, ast.Compare | ast.MatchValue) else ()
            if any(isinstance(it, ast.Constant) and it.value in tasks() for it in parts):
                found.append(f"{file}:{node.lineno}")
    assert not found
