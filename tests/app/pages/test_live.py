import threading

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from darkloom.datasets.records import Status
from darkloom.inference.detection import Detection
from darkloom.vision import feeds
from darkloom.vision.pictures import read_picture
from darkloom_app.pages.live.pickers import Model
from support.runs import tiny_cfg
from support.user import WORKER_PATIENCE_MS
from support.videos import FakeCamera, grey, write_video


@pytest.fixture
def watcher(user, folder):
    user.start(folder)
    user.click("Live")
    return user


def test_the_camera_card_leads_to_frames_to_label(user, monkeypatch):
    camera = FakeCamera(monkeypatch)
    user.start()
    user.click("Use my camera")
    user.find("Video")
    assert user.find("Source").currentText() == camera.source.name
    user.read("frames a second")
    user.press("S")
    user.read("Saved 1 frame")
    user.click("Save frame")
    user.read("Saved 2 frames")
    user.click("Label them")
    user.wait_until(camera.released.is_set)
    user.read("1 of 2\n")
    pictures = user.project.pictures()
    assert [picture.status for picture in pictures] == [Status.UNLABELLED] * 2
    assert read_picture(pictures[0].path).shape == grey(0).shape


def test_a_camera_that_is_plugged_in_later_starts_by_itself(user, monkeypatch):
    user.start()
    user.click("Use my camera")
    user.read("No camera was found")
    FakeCamera(monkeypatch)
    assert user.find("Video").picture


def test_an_unplugged_camera_is_explained_and_can_be_started_again(user, monkeypatch):
    camera = FakeCamera(monkeypatch, frames=3)
    user.start()
    user.click("Use my camera")
    user.read(f"{camera.source.name} is disconnected")
    camera.frames = 10**9
    user.click("Start")
    assert user.find("Video").picture


def test_stop_works_while_the_camera_is_stalled(user, monkeypatch):
    camera = FakeCamera(monkeypatch, frames=3, then="blocks")
    monkeypatch.setattr(feeds, "STALL_PATIENCE_S", 1000)
    user.start()
    user.click("Use my camera")
    try:
        user.wait_until(camera.exhausted.is_set)
        user.click("Stop")
        assert user.controls("Start")
    finally:
        camera.wake.set()


def test_a_bad_video_is_explained(watcher, tmp_path):
    (tmp_path / "notes.mp4").write_text("shopping list")
    watcher.drop(tmp_path / "notes.mp4")
    watcher.read("notes.mp4: is not a video")


def test_weights_that_do_not_fit_are_explained(watcher, tmp_path):
    (tmp_path / "short.weights").write_bytes(bytes(100))
    watcher.will_pick(tiny_cfg(tmp_path), tmp_path / "short.weights")
    watcher.click("Open model…")
    watcher.drop(write_video(tmp_path / "clip.avi", [grey(0)]))
    watcher.read("short.weights: ")
    assert watcher.controls("Start") and "unexpected" not in watcher.text()


def test_the_threshold_sets_boxes_and_counts_and_a_video_waits_for_its_model(
    watcher, tmp_path, monkeypatch
):
    compiled, seen = threading.Event(), []

    class Scripted:
        def detect(self, pixels, threshold):
            seen.append(threading.current_thread())
            kinds = [("cat", 0, 0.9), ("cat", 0, 0.3), ("dog", 1, 0.1)]
            return [Detection(*kind, (10, 10, 50, 50)) for kind in kinds]

    def load(model, on_progress):
        while not compiled.wait(0.01):
            on_progress("Compiling", 1, 4)
        return Scripted()

    def counts():
        return {entry.name: entry.number for entry in watcher.find("In view").entries}

    monkeypatch.setattr(Model, "load", load)
    (tmp_path / "tiny.weights").touch()
    watcher.will_pick(tiny_cfg(tmp_path), tmp_path / "tiny.weights")
    watcher.click("Open model…")
    watcher.drop(write_video(tmp_path / "clip.avi", [grey(0)] * 5))
    watcher.read("Compiling")
    compiled.set()
    watcher.read("The video has ended.")
    assert len(seen) == 5 and threading.main_thread() not in seen
    assert counts() == {"cat": 2}
    QTest.keyClick(watcher.find("Threshold"), Qt.Key.Key_Home)
    assert counts() == {"cat": 2, "dog": 1}
    QTest.keyClick(watcher.find("Threshold"), Qt.Key.Key_End)
    assert watcher.find("Video").shapes == []


def test_a_real_cfg_and_weights_find_the_dog(watcher, tmp_path, real_data):
    model = real_data / "models" / "yolo-fastest-1.1" / "yolo-fastest-1.1.cfg"
    watcher.will_pick(model, model.with_suffix(".weights"))
    watcher.click("Open model…")
    watcher.drop(write_video(tmp_path / "dog.avi", [read_picture(real_data / "images/dog.jpg")]))
    watcher.read("The video has ended.", WORKER_PATIENCE_MS)
    assert any(shape.caption.startswith("dog ") for shape in watcher.find("Video").shapes)
