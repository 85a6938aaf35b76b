"""The Results page for runs of outlines and rotated boxes."""

from types import SimpleNamespace

import numpy as np
import pytest
from PySide6.QtCore import Qt

from darkloom.inference.prediction import Prediction, outline_column
from darkloom.project import evaluating
from darkloom.vision.boxes import as_corners
from darkloom.vision.pictures import read_picture
from darkloom.vision.shapes import Polygon
from darkloom_app.pages.results import crops
from support.scoring import scored_run
from support.wedges import labelled_wedges, wedge_of

SPECK = Polygon.from_parts([[[(100, 70), (118, 70), (118, 88)]]])


@pytest.fixture
def results(user, tmp_path, monkeypatch):
    """On the only picture in val, the model finds a speck and misses the wedge."""
    columns = np.zeros(1, np.intp), np.array([0.9]), as_corners([SPECK.bounds])
    found = Prediction(("wedge",), *columns, outline=outline_column([SPECK]))
    predictor = SimpleNamespace(read=read_picture, predict_shapes=lambda *_: found)
    monkeypatch.setattr(evaluating, "load_run", lambda *_, device: predictor)
    user.start(labelled_wedges(tmp_path, train=1, val=1))
    user.wait_until(lambda: user.workspace.document.summary.boxes == 2)
    for task, score in ("segment", 0.3), ("detect", 0.6), ("segment", 0.9):
        scored_run(user.project, task, score)
    user.workspace.runs.look_now()
    user.wait_until(lambda: len(user.workspace.runs.usable) == 3)
    user.click("Results")
    user.read("Found 0 of 1, with 1 false alarm.")


def test_mistakes_show_outlines_and_a_false_alarm_keeps_its_own(user, results, monkeypatch):
    painted = set()
    monkeypatch.setattr(crops, "paint_shapes", lambda _, all, __: painted.add(all[0].shape))
    grid = user.find("Crops of mistakes")
    user.wait_until(lambda: grid.grab() and painted == {SPECK, wedge_of(1)})
    assert "Outline mAP@0.5:0.95" in user.text()
    assert user.find("Kind").findText("Loose outline (0)") > 0
    user.choose("Kind", "False alarm")
    user.click_row("Crops of mistakes", 0)
    user.click("Add its outline")
    assert user.project.boxes(user.workspace.label.picture.id)[-1].outline == SPECK
    user.click("Results")
    user.read("Found 1 of 2, with 0 false alarms.")


def test_runs_of_different_tasks_are_neither_ranked_nor_drawn_together(user, results):
    user.click("Runs")
    user.read("Learns: outlines")
    assert [it.up for it in user.find("Score while training").behind] == [[0.3]]
    table = user.find("Runs of this project")
    table.header().setSortIndicator(6, Qt.SortOrder.AscendingOrder)
    rows = [[table.topLevelItem(row).text(n) for n in (5, 6)] for row in range(3)]
    assert rows == [["Boxes", "60.0%"], ["Outlines", "90.0%"], ["Outlines", "30.0%"]]
