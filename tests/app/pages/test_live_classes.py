"""Naming classes, recording them, training and watching, all on the Live page."""

import threading

import cv2
import numpy as np
import pytest
from PySide6.QtTest import QTest

from darkloom.datasets.records import LabelKind, Origin, Status
from darkloom.errors import DarkloomError
from darkloom.project.edits import AddClass
from darkloom.vision.pictures import read_picture
from darkloom_app.pages.live import class_panel, class_recorder, viewer
from darkloom_app.pages.live.class_card import ClassCard
from darkloom_app.pages.live.pickers import ModelChoice
from support.videos import FakeCamera, be_impatient, write_video
from support.watching import ColourNamer

COLOURS = {"red": (30, 30, 220), "green": (30, 220, 30)}


def scene_with(name, number):
    """A red disc or a green square, somewhere left of the middle of a noisy grey ground."""
    random = np.random.default_rng(number)
    picture = random.integers(90, 130, (120, 160, 3), np.uint8)
    x, y = random.integers((40, 40), (70, 80)).tolist()
    if name == "red":
        return cv2.circle(picture, (x, y), 32, COLOURS[name], -1)
    return cv2.rectangle(picture, (x - 28, y - 28), (x + 28, y + 28), COLOURS[name], -1)


def begin(user, *names):
    user.start()
    user.click("Use my camera")
    user.click("Teach it classes")
    user.wait_until(user.find("New class").hasFocus)
    for name in names:
        user.type(name)
        user.press("Return")


def record_button(user, name):
    def matching():
        buttons = user.controls("Hold to record") + user.controls("Recording…")
        return [it for it in buttons if it.accessibleDescription() == name]

    user.wait_until(matching)
    user.qtbot.wait(1)  # For the layout.
    return matching()[0]


def mouse(user, name, event=QTest.mouseClick):
    button = record_button(user, name)
    user.click_at(button, button.rect().center(), event=event)


def counts(user):
    return {info.name: info.label_count for info in user.workspace.document.classes}


def hold(user, name, pictures):
    before = counts(user)[name]
    mouse(user, name, QTest.mousePress)
    user.wait_until(lambda: counts(user)[name] >= before + pictures)
    mouse(user, name, QTest.mouseRelease)
    user.read(f"pictures of “{name}”.")


def answer(user):
    banner = user.find("Video").banner
    return banner and banner.text


@pytest.fixture
def camera(monkeypatch):
    camera = FakeCamera(monkeypatch)
    camera.picture = lambda n: scene_with("red", n)
    monkeypatch.setattr(class_recorder, "INTERVAL_S", 0.03)
    return camera


def test_holding_a_button_or_a_key_records_a_class_and_one_undo_takes_it_back(user, camera):
    begin(user, "red", "<b>green</b> & co")
    assert user.project.label_kind == LabelKind.CLASSES
    assert not user.controls("Train a model") and not user.controls("Nothing here")
    user.click("Mirror")
    hold(user, "red", 4)
    user.read("Show “<b>green</b> & co”")
    user.press("2", event=QTest.keyPress)
    user.wait_until(lambda: counts(user)["<b>green</b> & co"] >= 4)
    assert answer(user) == "Recording <b>green</b> & co"
    user.press("2", event=QTest.keyRelease)
    user.find("Train a model")
    pictures = user.project.pictures()
    assert {(it.status, it.class_origin) for it in pictures} == {(Status.DONE, Origin.PERSON)}
    assert (
        len({it.group for it in pictures}) == len({(it.group, it.class_id) for it in pictures}) == 2
    )
    assert len(user.workspace.document.picture_ids) == len(pictures)
    assert (read_picture(pictures[0].path)[..., 2] > 180).nonzero()[1].mean() < 75  # Not mirrored.
    card = user.window.findChildren(ClassCard)[0]
    newest = sorted((it for it in pictures if it.class_id == 1), key=lambda it: -it.id)[:3]
    user.wait_until(lambda: [it.path for it in card.thumbnails.files] == [it.path for it in newest])
    reds = counts(user)["red"]
    user.press("Ctrl+Z")
    user.wait_until(lambda: list(counts(user).values()) == [reds, 0])
    user.press("Ctrl+Y")
    assert len(user.project.pictures()) == len(pictures)


def test_a_click_records_one_picture_but_never_the_same_twice(user, tmp_path):
    begin(user, "red")
    assert not user.controls("Hold to record")  # There is no camera.
    user.drop(write_video(tmp_path / "a.avi", [scene_with("red", 0)] * 2))
    user.read("The video has ended.")
    mouse(user, "red")
    user.read("Recorded 1 picture of “red”.")
    user.wait_until(lambda: not user.controls("Use boxes instead"))
    user.click("Undo")
    user.find("Use boxes instead")
    mouse(user, "red")
    user.read("Recorded 1 picture")
    mouse(user, "red")
    user.read("has a class already")
    assert len(user.project.pictures()) == 1


@pytest.mark.parametrize("loss", ["focus", "page", "camera"])
def test_a_recording_ends_when_something_is_lost(user, camera, monkeypatch, loss):
    be_impatient(monkeypatch)
    begin(user, "red")
    record_button(user, "red")
    user.press("Esc")
    user.press("1", event=QTest.keyPress)
    user.wait_until(lambda: counts(user)["red"] >= 2)
    if loss == "focus":
        user.click("New class")
    elif loss == "page":
        user.click("Images")
    else:
        camera.picture = lambda n: scene_with("red", 0)  # As some drivers do when unplugged.
    user.read("pictures of “red”.")
    assert not user.controls("Recording…")


def test_a_stuck_disk_skips_frames_and_a_failing_one_is_reported(user, camera, monkeypatch):
    def add(*given):
        free.wait()
        if len(stored) == class_recorder.MOST_WAITING:
            raise DarkloomError("The disk is full.")
        stored.append(real(*given))
        return stored[-1]

    free, stored, real = threading.Event(), [], class_recorder.add_class_frame
    monkeypatch.setattr(class_recorder, "add_class_frame", add)
    begin(user, "red")
    mouse(user, "red", QTest.mousePress)
    page = user.workspace.live
    first = page.scene.result.frame
    try:
        user.wait_until(lambda: page.scene.result.frame.number > first.number + 60)
        assert len(page.findChild(class_panel.ClassRecordPanel).recorder._queue) <= 8
    finally:
        free.set()
    user.read("The disk is full.")
    user.read("Recorded 8 pictures")
    assert not user.controls("Recording…")


def test_of_many_classes_the_rest_are_found_by_name(user, camera, monkeypatch):
    monkeypatch.setattr(class_panel, "MOST_CARDS", 2)
    begin(user)
    for name in "abcd":
        user.workspace.document.apply(AddClass(name))
    user.read("2 more.")
    user.type("d")
    user.press("Return")
    hold(user, "d", 2)
    assert list(counts(user)) == [*"abcd"]


def test_a_classifier_shows_its_answer_and_where_it_looks_and_suggests_for_a_saved_frame(
    user, tmp_path, monkeypatch
):
    monkeypatch.setattr(viewer.Viewer, "_load", lambda *_: ColourNamer())
    begin(user, "green", "red")
    user.workspace.live.models.open_model(ModelChoice(tmp_path / "a.cfg"))
    user.drop(write_video(tmp_path / "a.avi", [scene_with("red", 0)]))
    user.read("The video has ended.")
    assert answer(user) == "red"
    assert not any(map(user.controls, ("Threshold", "Draw line", "Show ids", "Log to CSV")))
    view = user.find("Video")
    plain = view.picture.pixels
    user.click("Show where it looks")
    user.wait_until(lambda: view.picture.pixels[:8, :40].mean() > plain[:8, :40].mean() + 30)
    assert view.picture.pixels[:8, -40:].mean() < plain[:8, -40:].mean() - 30
    user.click("Snapshot")
    user.read("Saved “snapshot")
    (snapshot,) = (user.project.folder / "live").iterdir()
    assert read_picture(snapshot)[:8, -40:].mean() < plain[:8, -40:].mean() - 30
    user.click("Save frame")
    user.read("Saved 1 frame")
    (saved,) = user.project.pictures()
    assert (saved.class_id, saved.suggestion.class_id) == (None, user.project.classes()[1].id)
    assert read_picture(saved.path).mean() == pytest.approx(plain.mean(), abs=1)
