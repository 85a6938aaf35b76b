"""An ONNX file on Results, on Live and in Pre-label."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QCheckBox, QLineEdit, QPushButton, QTreeWidget

from darkloom.datasets.records import Split
from darkloom.project.edits import SetSplit
from darkloom.vision.shapes import RotatedBox
from darkloom_app.suggestions import prelabeller
from support.blocks import draw_blocks
from support.onnx_files import finder_of
from support.user import LEFT
from support.videos import write_video

GREEN = draw_blocks(0)[1][0].box


def start(user, folder, split):
    user.start(folder)
    user.wait_until(lambda: user.workspace.document.summary.boxes == 12)
    user.workspace.document.apply(SetSplit(range(1, 9), Split.TRAIN))
    user.workspace.document.apply(SetSplit([1], split))
    user.wait_until(lambda: user.workspace.document.summary.labelled[split])


def test_results_scores_it_remembers_it_and_hands_it_to_live(user, labelled_folder, tmp_path):
    names, rows = {0: "Blue", 1: "green"}, [(*GREEN, 0.75, 1), (0, 0, 9, 9, 0.5, 0)]
    model = finder_of(tmp_path / "R&D.onnx", rows, names=names)
    start(user, labelled_folder, Split.TEST)
    user.click("Results")
    user.will_pick(model)
    user.click("Score an ONNX file…")
    user.read("Found 1 of 2, with 1 false alarm.")
    assert "cannot know what this model was trained on" in user.text()
    assert "played no part" not in user.text() and not user.controls("Export model")
    user.find("Threshold").setValue(60)
    user.click("Keep this threshold")
    user.read("Live and Pre-label use 60%.")
    user.quit()

    user.start(labelled_folder)
    user.click("Results")
    user.read("Found 1 of 2, with 0 false alarms.")
    user.click("Watch it live")
    user.workspace.live.sources.open_video(write_video(tmp_path / "a.avi", [draw_blocks(0)[0]] * 3))
    user.read("The video has ended.")
    live = user.workspace.live
    assert live.scene.result.shown(live.settings).labels == ["green"]
    assert user.find("Model").currentText() == "R&D.onnx"

    model.unlink()
    user.click("Results")
    user.read("R&D.onnx: does not exist.")
    user.click("Runs")
    assert user.find("Runs of this project").topLevelItem(0).text(3) == "Missing"
    user.click("Remove from the list")
    user.read("Results appear once")


def test_live_opens_one_and_says_what_is_wrong_with_another(user, folder, tmp_path):
    user.start(folder)
    user.click("Live")
    user.workspace.live.sources.open_video(write_video(tmp_path / "a.avi", [draw_blocks(0)[0]] * 3))
    user.will_pick(finder_of(tmp_path / "1" / "best.onnx", [(*GREEN, 0.75, 0)]))
    user.click("Open model…")
    live = user.workspace.live
    user.wait_until(lambda: live.scene and live.scene.result.prediction.labels == ["nut"])
    user.will_pick(finder_of(tmp_path / "2" / "best.onnx", [(*GREEN, 0.75, 0)], task="pose"))
    user.click("Open model…")
    user.read("is an Ultralytics 'pose' model")
    assert user.find("Model").currentText() == "best.onnx · 2"


def press(dialog, words):
    next(it for it in dialog.findChildren(QPushButton) if it.text() == words).click()


def pick(words):
    menu = QApplication.activePopupWidget()
    menu.setActiveAction(next(it for it in menu.actions() if it.text() == words))
    QTest.keyClick(menu, Qt.Key.Key_Return)


@pytest.mark.parametrize("only_boxes", [False, True])
def test_prelabel_searches_and_maps_its_classes(
    user, labelled_folder, tmp_path, monkeypatch, only_boxes
):
    def answer(dialog):
        search, table = dialog.findChild(QLineEdit), dialog.findChild(QTreeWidget)
        assert dialog.targets == {0: "green"}
        QTest.keyClicks(search, "NUT")
        table.selectAll()
        press(dialog, "Label selected as…")
        pick("blue")
        search.setText("bolt")
        QTest.keyClick(search, Qt.Key.Key_Return)
        search.clear()
        cell = table.visualRect(table.model().index(0, 1))
        QTest.mouseClick(table.viewport(), LEFT, pos=cell.center())
        pick("blue")
        dialog.findChild(QCheckBox).setChecked(only_boxes)
        dialog.accept()

    names = dict(enumerate(["Green", "hex nut", "wing nut", "R&D bolt", "washer"]))
    rows = [(12 + 22 * n, 45, 16, 8, 0.9 - n / 10, n, 0.5) for n in names]
    model = finder_of(tmp_path / "a.onnx", rows, task="obb", names=names)
    start(user, labelled_folder, Split.TRAIN)
    user.click("Label")
    monkeypatch.setattr(prelabeller, "ask_for_onnx", lambda parent: model)
    user.will_answer(answer)
    user.choose("Pre-label", "With an ONNX file…")
    user.read(f"Suggested {'boxes' if only_boxes else 'rotated boxes'} on 2 of 2 unfinished")
    classes = {it.id: it.name for it in user.project.classes()}
    assert [*classes.values()] == ["green", "blue", "R&D bolt"]
    boxes = user.project.boxes(8)
    assert [classes[it.class_id] for it in boxes] == ["blue", "blue", "blue", "R&D bolt"]
    assert {isinstance(it.outline, RotatedBox) for it in boxes} == {not only_boxes}
    (menu := user.find("Pre-label").menu()).aboutToShow.emit()
    assert "With a.onnx" in [it.text() for it in menu.actions()]
