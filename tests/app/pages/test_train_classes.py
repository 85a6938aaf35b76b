"""The Train page of a project whose labels are classes."""

import dataclasses

from msgspec.structs import replace
from PySide6.QtTest import QTest

from darkloom.runs.folder import list_runs
from darkloom.runs.monitor import RunHistory
from darkloom.runs.request import Settings
from darkloom.runs.worker import work
from darkloom_app.pages.results.run_facts import facts
from darkloom_app.pages.train import page as train_page
from darkloom_app.pages.train.progress import _span_s
from support.swatches import sorted_swatches
from support.user import WORKER_PATIENCE_MS


def test_a_classifier_is_planned_trained_and_charted(user, tmp_path, monkeypatch):
    monkeypatch.setattr(train_page, "start_worker", work)
    user.will_answer(lambda dialog: dialog.accept())
    user.start(sorted_swatches(tmp_path / "swatches", 8))
    user.click("Train")
    user.read("Train a classifier")
    user.read("in batches of")
    grid = user.find("Training pictures")
    assert {cell.shapes[0].caption for cell in grid.cells} <= {"blue", "green", "red"}
    assert len(grid.cells) == 6 and "Smallest object" not in user.text()
    user.click("Advanced")
    models = user.find("Model")
    names = [models.itemText(row) for row in range(models.count())]
    assert "mobilenetv4-small" in names and not any("yolo" in name for name in names)
    assert not user.controls("Tiles")
    user.choose("Model", "scratch-classifier")
    QTest.keyClicks(user.find("Steps"), "3")
    user.click("Use these settings")
    user.click("Start training")
    user.read("On the validation pictures: Right on", WORKER_PATIENCE_MS)
    user.read("Accuracy on validation")
    [run] = list_runs(user.project.runs_folder)
    assert run.request().task == "classify"
    view = user.workspace.runs.current
    assert "Batch: 16" in facts(view) and not any("Mosaic" in it for it in facts(view))
    # Fitting the last layer gives a score before any step, which must not end the time axis.
    timed = replace(view.request, settings=Settings(minutes=60))
    history = RunHistory(validations=view.history.validations)
    assert _span_s(dataclasses.replace(view, request=timed, history=history)) == 3600
