"""The Results page, with a detector that goes by colour and labels with planted errors."""

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLineEdit

from darkloom.datasets.records import Split
from darkloom.project import evaluating
from darkloom.project.edits import Compound, SetSplit
from darkloom.project.edits.bulk_edits import ReclassBoxes
from darkloom.runs.folder import list_runs
from darkloom.runs.threshold import choose_threshold, run_threshold
from darkloom.vision.boxes import pairwise_iou
from support.blocks import CLASSES, COLOURS, draw_blocks
from support.edits import delete_box
from support.runs import tiny_cfg
from support.scoring import borrowed_run, detect_by_colour, detector_of


@pytest.fixture
def run(user, labelled_folder, tmp_path, monkeypatch):
    """Of twelve blocks, picture 2's green one has no label, and picture 4's is labelled blue."""
    monkeypatch.setattr(evaluating, "load_run", lambda *_, device: detector_of(detect_by_colour))
    user.start(labelled_folder)
    project = user.project
    user.wait_until(lambda: user.workspace.document.summary.boxes == 12)
    errors = delete_box(project.boxes(2)[0].id), ReclassBoxes([project.boxes(4)[0].id], 2)
    user.workspace.document.apply(Compound([*errors, SetSplit(range(1, 7), Split.TEST)]))
    user.wait_until(lambda: user.workspace.document.summary.labelled[Split.TEST] == 6)
    user.click("Results")
    user.read("Results appear once")
    tiny_cfg(tmp_path).with_suffix(".weights").write_bytes(bytes(2_000_000))
    run = borrowed_run(project, tiny_cfg(tmp_path), CLASSES)
    user.read("Found 10 of 11, with 2 false alarms.")
    return run


def test_a_mistake_opens_the_editor_and_is_gone_once_fixed(user, run):
    assert "Too few to trust: with only 11 objects on 6 pictures" in user.text()
    assert user.find("Kind").itemText(1) == "Likely label errors (2)"
    user.choose("Kind", "Wrong class")
    grid = user.find("Crops of mistakes")
    middle = grid.visualRect(grid.model().index(0, 0)).center() - QPoint(0, 16)
    user.wait_until(lambda: grid.grab().toImage().pixelColor(middle).getRgb()[:3] == COLOURS[0])
    user.click_row("Crops of mistakes", 0)
    user.wait_until(lambda: user.canvas.selected)
    assert user.workspace.label.picture.id == 4
    assert pairwise_iou(user.canvas.selected.rect.getCoords(), draw_blocks(3)[1][0].box) > 0.99
    user.press("1")
    user.click("Results")
    user.read("Found 11 of 11, with 1 false alarm.")
    user.read("No such mistakes")
    user.press("Ctrl+Z")
    user.read("Found 10 of 11")


def test_a_false_alarm_that_is_right_becomes_a_label(user, run):
    user.choose("Kind", "False alarm")
    user.click_row("Crops of mistakes", 0)
    user.read("sure of “green” here")
    user.click("Add its box")
    user.wait_until(lambda: len(user.canvas.shapes) == 2)
    assert user.project.boxes(user.workspace.label.picture.id)[-1].origin == "model"
    user.click("Results")
    user.read("Found 11 of 12, with 1 false alarm.")


def test_live_shows_the_kept_threshold_before_it_starts(user, run):
    choose_threshold(run, 0.7)
    user.click("Watch it live")
    user.read("No camera was found")
    user.wait_until(lambda: user.find("Threshold").value() == 70)
    user.click("Results")
    choose_threshold(run, 0.4)
    user.click("Live")
    user.wait_until(lambda: user.find("Threshold").value() == 40)


def test_a_threshold_is_tried_and_then_kept(user, run):
    QTest.keyClick(user.find("Threshold"), Qt.Key.Key_End)
    assert "Found 0 of 11, with 0 false alarms." in user.text()
    assert user.find("Crops of mistakes").model().rowCount() == 11 and run_threshold(run) == 0.25
    user.read("choosing here flatters the test")
    user.click("Keep this threshold")
    user.read("Live and Export use 99%.")
    assert run_threshold(run) == 0.99


def test_classes_and_confusion(user, run):
    user.click("Classes")
    table = user.find("Scores by class")
    table.header().setSortIndicator(5, Qt.SortOrder.DescendingOrder)
    assert [table.topLevelItem(0).text(n) for n in (0, 3, 4, 5)] == ["blue", "6", "1", "0"]
    table.setCurrentItem(table.topLevelItem(0))
    assert user.find("Precision and recall").front.up.tolist() == [1] * 86 + [0] * 15
    user.click("Confusion")
    matrix = user.find("Confusion matrix")
    user.click_at(matrix, matrix.cell(1, 0, 3).center())
    assert user.find("Class").currentText() == "blue taken for green"
    assert user.find("Crops of mistakes").mistakes["picture"].tolist() == [3]


def test_runs_are_measured_renamed_and_deleted(user, run):
    def rename(dialog):
        dialog.findChild(QLineEdit).setText("<b>R&D</b>")
        dialog.accept()

    user.click("Runs")
    user.read("1 run, 2.0 MB")
    user.will_answer(rename)
    user.click("Rename")
    user.wait_until(lambda: user.find("Run").currentText().startswith("<b>R&D</b>"))
    user.will_answer(lambda dialog: dialog.reject())
    user.click("Delete")
    assert list_runs(user.project.runs_folder) == [run]
    user.will_answer(lambda dialog: dialog.accept())
    user.click("Delete")
    user.read("Results appear once")
    assert not any(user.project.runs_folder.iterdir())


def test_a_split_without_boxes_says_so_and_leaves_the_runs_in_reach(user, run):
    user.choose("Split", "Validation set")
    user.read("The val split has no boxes")
    assert "Found" not in user.text()
    user.click("Runs")
    user.read("1 run")
