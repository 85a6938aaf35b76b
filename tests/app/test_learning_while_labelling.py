"""Suggestions in the window, from a real worker and from a real pretrained model."""

import os
import shutil

import cv2
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLineEdit

from darkloom.datasets.records import Split, Status
from darkloom.project.edits import AddClass, Compound, SetSplit
from darkloom.project.edits.bulk_edits import AddBoxes
from darkloom.project.project import Project
from darkloom.project.records import NewBox
from darkloom.project.suggestions import learning
from darkloom.runs.creation import create_run
from darkloom.runs.folder import list_runs
from darkloom.runs.launch import claim
from darkloom.runs.request import Settings
from darkloom.runs.worker import work
from darkloom.vision.boxes import pairwise_iou
from darkloom_app.suggestions import box_suggester, suggester
from support.blocks import CLASSES, draw_blocks
from support.live_page import use_model
from support.runs import tiny_cfg
from support.scoring import blank_run
from support.user import WORKER_PATIENCE_MS
from support.videos import FakeCamera
from support.watching import Scripted


@pytest.fixture
def learner(user, folder, monkeypatch):
    """The window on fourteen unlabelled pictures, with the learner awake."""
    monkeypatch.setattr(suggester, "INTERVAL_MS", 50)
    # At the lowest priority, the worker would starve beside other tests.
    monkeypatch.setattr(os, "setpriority", lambda *_: None, raising=False)
    for seed in range(8, 14):
        cv2.imwrite(str(folder / f"{seed}.png"), draw_blocks(seed)[0])
    user.start(folder)
    user.wait_until(lambda: user.workspace.document.summary.pictures == 14)
    rest = SetSplit([picture.id for picture in user.project.pictures()[10:]], Split.TRAIN)
    user.workspace.document.apply(Compound([*map(AddClass, CLASSES), rest]))
    user.project.edited_pictures.clear()


def rounds(project):
    return list_runs(project.runs_folder, background=True)


def test_label_ten_pictures_then_accept_a_suggestion(user, learner, tmp_path, monkeypatch):
    monkeypatch.setattr(learning, "FIRST_ROUND_STEPS", 400)
    project = user.project
    learning.write_settings(project, learning.SuggestionSettings(model=str(tiny_cfg(tmp_path))))
    user.click("Label")
    for seed in range(10):
        user.read(f"Learning starts in {10 - seed} picture")
        assert not rounds(project)
        for label in draw_blocks(seed)[1]:
            user.drag(*label.box)
            user.press(str(label.class_index + 1))
        user.press("Return")

    eleventh = project.pictures()[10].id
    user.wait_until(lambda: any(shape.dashed for shape in user.canvas.shapes), WORKER_PATIENCE_MS)
    assert project.pictures([eleventh])[0].status == Status.SUGGESTED
    assert not project.dataset().pictures[10].annotations and not user.workspace.runs.runs
    user.press("Return")
    user.quit()

    with Project.open(project.folder) as reopened:
        status, boxes = reopened.pictures([eleventh])[0].status, reopened.boxes(eleventh)
    assert status == Status.DONE and boxes and all(box.score is None for box in boxes)
    truth = draw_blocks(10)[1]
    assert max(pairwise_iou(box.box, truth[box.class_id - 1].box).item() for box in boxes) > 0.5


def test_it_asks_before_a_download_and_gives_way(user, learner, tmp_path, monkeypatch):
    launched = []

    def is_told(command):
        return launched and launched[-1].control().command == command

    def come_back():
        """As the worker does when it finds that it has been told to stop."""
        assert work(launched[-1]).reason == "stopped"
        user.wait_until(lambda: is_told("go"))

    monkeypatch.setattr(
        box_suggester, "start_worker", lambda run: (claim(run), launched.append(run))
    )
    project = user.project
    labels = (
        (p.id, one) for n, p in enumerate(project.pictures()[:10]) for one in draw_blocks(n)[1]
    )
    user.workspace.document.apply(
        AddBoxes([NewBox(id, x.class_index + 1, x.box) for id, x in labels])
    )
    user.click("Label")
    user.read("Needs a model to start from")
    user.choose("Choose", "Download yolox-nano (3.7 MB)")
    user.read("Could not download")
    assert not rounds(project)
    user.click("Start from scratch")
    user.read("Learning from your labels")

    FakeCamera(monkeypatch)
    user.click("Live")
    use_model(user, monkeypatch, Scripted())
    user.click("Start")
    user.click("Label")
    user.wait_until(lambda: is_told("stop"))
    user.click("Stop watching")
    come_back()

    own = create_run(
        project.runs_folder, project.dataset(), Settings(model=str(tiny_cfg(tmp_path)))
    )
    claim(own)
    user.wait_until(lambda: is_told("stop"))
    own.send("stop")
    work(own)
    come_back()

    user.click("Learn as I label")
    user.wait_until(lambda: is_told("stop") and not learning.read_settings(project).is_on)
    user.click("Learn as I label")
    come_back()

    user.quit()
    assert work(launched[-1]).reason == "stopped" and len(set(launched)) == 1


def test_a_damaged_run_leaves_the_rest_of_the_prelabel_menu(user, folder):
    user.start(folder)
    user.wait_until(lambda: user.workspace)
    sound, damaged = (blank_run(user.project.runs_folder / f"run-00{n}", CLASSES) for n in (1, 2))
    damaged.request_file.write_text("{")
    for run in (sound, damaged):
        run.best_weights.touch()
    user.wait_until(lambda: len(user.workspace.runs.usable) == 2)
    user.click("Label")
    menu = user.find("Pre-label").menu()
    menu.aboutToShow.emit()
    entries = [action.text() for action in menu.actions()]
    assert [it[:12] for it in entries if "run-" in it] == ["With run-001"]
    assert "Discard all suggestions" in entries


def test_a_zoo_model_prelabels_the_classes_chosen(user, real_data, tmp_path, monkeypatch):
    def also_want_horses(dialog):
        assert dialog.targets == {16: "Dog"}
        QTest.keyClicks(search := dialog.findChild(QLineEdit), "horse")
        QTest.keyClick(search, Qt.Key.Key_Return)
        dialog.accept()

    monkeypatch.setenv("DARKLOOM_MODELS", str(real_data / "models"))
    user.start(shutil.copytree(real_data / "images", tmp_path / "photos"))
    user.wait_until(lambda: user.workspace.document.summary.pictures == 5)
    user.workspace.document.apply(Compound([AddClass("Dog"), SetSplit(range(1, 6), Split.TRAIN)]))
    user.click("Label")
    user.will_answer(also_want_horses)
    user.choose("Pre-label", "With yolo-fastest-1.1 (1.4 MB, downloaded if need be)")
    user.read("of 5 unfinished pictures", WORKER_PATIENCE_MS)
    project = user.project
    ids = {picture.name: picture.id for picture in project.pictures()}
    best = {
        name: max(project.boxes(ids[name]), key=lambda b: b.score)
        for name in ("dog.jpg", "horses.jpg")
    }
    assert [info.name for info in project.classes()] == ["Dog", "horse"]
    assert [(box.class_id, box.run) for box in best.values()] == [
        (n, "yolo-fastest-1.1") for n in (1, 2)
    ]

    user.click("Most informative first")
    user.wait_until(lambda: len(user.workspace.label.unfinished_order()))
    doubt = {id: sum(b.score * (1 - b.score) for b in project.boxes(id)) for id in ids.values()}
    del doubt[user.workspace.label.picture.id]
    user.press("PgDown")
    assert user.workspace.label.picture.id == max(doubt, key=doubt.get)

    user.choose("Pre-label", "Discard all suggestions")
    assert project.summary().statuses[Status.UNLABELLED] == 5
