import re
import threading
import time

import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest

from darkloom.datasets.records import Split, Status
from darkloom.project.edits import SetSplit
from darkloom.vision import feeds
from darkloom.vision.pictures import read_picture
from darkloom.vision.shapes import shape_iou
from darkloom_app.log import log_file
from darkloom_app.pages.live import viewer
from darkloom_app.pages.live.station import runner
from darkloom_app.pages.live.station.choices import ModelChoice
from darkloom_app.startup.live_window import LiveWindow
from support import live_page
from support.live_page import captions, drag, open_stream, shown_frame, watch_only
from support.networks import cfg_text
from support.outliners import FAINT, block_segmenter, triangle_in_cell
from support.runs import tiny_cfg
from support.user import WORKER_PATIENCE_MS
from support.videos import (
    FakeCamera,
    MjpegServer,
    be_impatient,
    grey,
    jpeg,
    read_video,
    write_video,
)
from support.watching import BlockFinder, Scripted, block_at, block_in_cell, found


@pytest.fixture
def watcher(user, folder):
    user.start(folder)
    user.click("Live")
    return user


@pytest.fixture
def use_model(monkeypatch):
    """Chooses a model that loads as the given predictor."""
    return lambda user, *given: live_page.use_model(user, monkeypatch, *given)


@pytest.fixture
def walk(tmp_path):
    """A green block goes from left to right, in 26 frames."""
    return write_video(tmp_path / "walk.avi", [block_at(x) for x in range(5, 135, 5)], fps=100)


def counts(user):
    return {entry.name: entry.number for entry in user.find("In view").entries}


def kept_files(user, pattern):
    return list((user.project.folder / "live").glob(pattern))


def test_the_camera_card_leads_to_frames_to_label(user, monkeypatch):
    camera = FakeCamera(monkeypatch)
    user.start()
    user.click("Use my camera")
    user.find("Video")
    assert user.find("Source").currentText() == camera.source.name
    user.read("ms delay")
    user.press("S")
    user.read("Saved 1 frame")
    first = shown_frame(user)
    user.wait_until(lambda: shown_frame(user) is not first)
    user.click("Save frame")
    user.read("Saved 2 frames")
    user.click("Train a model")
    user.find("Label pictures")
    user.click("Label 2 saved frames")
    user.click("Stop watching")
    user.wait_until(camera.released.is_set)
    pictures = user.project.pictures()
    assert user.canvas
    assert [picture.status for picture in pictures] == [Status.UNLABELLED] * 2
    assert read_picture(pictures[0].path).shape == grey(0).shape
    user.click("Live")
    user.click("Start")
    user.wait_until(lambda: len(camera.openings) == 2 and shown_frame(user))


def test_a_project_offers_the_video_that_it_began_with(user, walk):
    user.will_answer(lambda dialog: dialog.accept())
    user.start(walk.rename(walk.with_name("l'été.avi")))
    user.read("Added 1 picture.")
    user.click("Live")
    user.read("Press Start to watch l'été.avi")
    user.click("Start")
    assert user.find("Video").picture


def test_a_camera_that_is_plugged_in_later_starts_by_itself_and_offers_its_sizes(user, monkeypatch):
    monkeypatch.setattr(viewer, "CAMERA_SEARCH_INTERVAL_MS", 50)
    user.start()
    user.click("Use my camera")
    user.read("No camera was found")
    camera = FakeCamera(monkeypatch)
    assert user.find("Video").picture and camera.size == (1280, 720)
    user.choose("Resolution", "640 × 480")
    user.wait_until(lambda: len(camera.openings) == 2 and shown_frame(user))
    assert camera.size == (640, 480)


@pytest.mark.parametrize("then", ["fails once", "blocks"])
def test_an_unplugged_camera_is_explained_and_comes_back_by_itself(user, monkeypatch, then):
    be_impatient(monkeypatch)
    camera = FakeCamera(monkeypatch, frames=30, then=then)
    user.start()
    user.click("Use my camera")
    try:
        user.wait_until(camera.exhausted.is_set)
        camera.listed = []
        user.read(f"{camera.source.name} is disconnected")
        assert not user.controls("Save frame")
        camera.frames, camera.listed = 10**9, [camera.source]
        user.find("Save frame")
        assert not user.find("Video").notice and shown_frame(user).number >= 30
    finally:
        camera.wake.set()


def test_stop_and_quit_work_while_the_camera_is_stalled(user, monkeypatch):
    camera = FakeCamera(monkeypatch, frames=3, then="blocks")
    monkeypatch.setattr(feeds, "STALL_PATIENCE_S", 1000)
    user.start()
    user.click("Use my camera")
    try:
        user.wait_until(camera.exhausted.is_set)
        user.click("Stop")
        assert user.controls("Start")
        user.quit()
        assert not camera.released.is_set()
    finally:
        camera.wake.set()


def test_a_stream_outlasts_a_stall_a_kill_and_a_restart_and_keeps_its_password(
    watcher, monkeypatch, capfd, caplog
):
    def sees(wanted):
        level[0] = wanted
        watcher.wait_until(lambda: (it := shown_frame(watcher)) and it.pixels.mean() == wanted)

    be_impatient(monkeypatch)
    level, texts = [0], []
    server = MjpegServer(lambda: jpeg(grey(level[0])), login="admin:hunter2")
    try:
        open_stream(watcher, server.address)
        sees(40)
        server.flowing.clear()
        watcher.read(f"http://127.0.0.1:{server.port} is not sending pictures.")
        server.flowing.set()
        sees(80)
        server.kill()
        watcher.read("does not answer")
        texts += [watcher.text(), watcher.find("Source").currentText()]
        server.start()
        sees(120)
        watcher.press("S")
        watcher.read("Saved 1 frame")
        server.flowing.clear()
        watcher.read("is not sending pictures.")
        watcher.click("Stop")
        assert watcher.controls("Start")
    finally:
        server.kill()
    homes = watcher.project.folder, log_file().parents[1]
    files = [path for home in homes for path in home.rglob("*") if path.is_file()]
    assert not [path for path in files if b"hunter2" in path.read_bytes() + bytes(path)]
    assert "hunter2" not in str((texts, capfd.readouterr(), caplog.text))


def test_a_slow_model_skips_frames_and_can_be_changed_without_reopening_the_camera(
    user, monkeypatch, use_model
):
    class Slow(Scripted):
        def predict(self, image, threshold=None):
            target = camera.sent + 6
            while camera.sent < target and not camera.released.is_set():
                time.sleep(0.005)
            return super().predict(image)

    camera = FakeCamera(monkeypatch)
    user.start()
    user.click("Use my camera")
    user.find("Video")
    use_model(user, Slow(found("cat", 0.9)))
    user.wait_until(lambda: captions(user) == ["cat 90%"])
    for _ in range(3):
        before = shown_frame(user)
        user.wait_until(lambda before=before: shown_frame(user) is not before)
        assert shown_frame(user).number >= before.number + 4
    use_model(user, Scripted(found("dog", 0.5)), "b.weights")
    user.wait_until(lambda: captions(user) == ["dog 50%"])
    assert camera.openings == [0]


def test_bad_and_truncated_videos_are_explained(watcher, tmp_path):
    (tmp_path / "notes.mp4").write_text("shopping list")
    watcher.drop(tmp_path / "notes.mp4")
    watcher.read("notes.mp4: is not a video")
    path = write_video(tmp_path / "half.avi", [grey(0)] * 300, fps=200)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 4])
    watcher.drop(path)
    watcher.read("half.avi: is cut short")
    assert shown_frame(watcher).number > 40


def test_weights_that_do_not_fit_are_explained(watcher, tmp_path):
    (tmp_path / "short.weights").write_bytes(bytes(100))
    watcher.will_pick(tiny_cfg(tmp_path), tmp_path / "short.weights")
    watcher.click("Open model…")
    watcher.drop(write_video(tmp_path / "clip.avi", [grey(0)]))
    watcher.read("short.weights: ")
    assert watcher.controls("Start") and "unexpected" not in watcher.text()


def test_threshold_and_classes_set_boxes_and_counts_and_a_video_waits_for_its_model(
    watcher, tmp_path, monkeypatch, use_model
):
    def load(project, saved, on_progress):
        while not compiled.wait(0.01):
            on_progress("Compiling", 1, 4)
        return model

    compiled = threading.Event()
    model = Scripted(found("cat", 0.9), found("cat", 0.3), found("dog", 0.1))
    use_model(watcher, model)
    monkeypatch.setattr(runner, "load_ready", load)
    watcher.drop(write_video(tmp_path / "clip.avi", [grey(0)] * 5))
    watcher.read("Compiling")
    compiled.set()
    watcher.read("The video has ended.")
    assert len(model.threads) == 5 and threading.main_thread() not in model.threads
    assert counts(watcher) == {"cat": 2}
    QTest.keyClick(watcher.find("Threshold"), Qt.Key.Key_Home)
    assert counts(watcher) == {"cat": 2, "dog": 1}
    watcher.click_row("In view", 0)
    assert captions(watcher) == ["dog 10%"] and counts(watcher) == {"cat (hidden)": 2, "dog": 1}
    watcher.click_row("In view", 0)
    assert len(captions(watcher)) == 3
    watch_only(watcher, "dog", "blue")
    watcher.wait_until(lambda: captions(watcher) == ["dog 10%"])
    assert counts(watcher) == {"dog": 1} and "Only blue, dog" in watcher.text()
    QTest.keyClick(watcher.find("Threshold"), Qt.Key.Key_End)
    assert captions(watcher) == []
    watcher.click("Use the model’s 25%")
    assert watcher.find("Threshold").value() == 25


def test_another_model_does_not_list_the_classes_of_the_last(watcher, monkeypatch, use_model):
    camera = FakeCamera(monkeypatch)
    camera.picture = lambda n: block_at(40)
    use_model(watcher, Scripted(found("dog")))
    watcher.workspace.live.start_camera()
    watcher.workspace.live.sources.look_for_cameras()
    watcher.wait_until(lambda: shown_frame(watcher) and captions(watcher))
    assert counts(watcher) == {"dog": 1}
    use_model(watcher, BlockFinder(), "b.weights")
    watcher.wait_until(lambda: captions(watcher) == ["green 90%"])
    assert counts(watcher) == {"green": 1}


def test_the_window_without_a_project_shows_a_classifiers_top_classes(user, tmp_path):
    cfg = tmp_path / "colours.cfg"
    cfg.write_text(cfg_text("[convolutional] filters=3 size=1 activation=linear [avgpool]"))
    cfg.with_suffix(".names").write_text("red\ngreen\nblue\n")
    weights = np.int32([0, 2, 0, 0, 0]).tobytes() + np.float32([[0] * 3, *np.eye(3)]).tobytes()
    cfg.with_suffix(".weights").write_bytes(weights)
    clip = write_video(tmp_path / "a.avi", [np.full((48, 64, 3), (128, 255, 0), np.uint8)])
    user.window = LiveWindow(ModelChoice(cfg, cfg.with_suffix(".weights")), clip, 0.25)
    user.window.show()
    user.read("Top classes", WORKER_PATIENCE_MS)
    assert re.search(r"red\n[01]%\ngreen\n(99|100)%\nblue\n(49|50|51)%", user.text())
    assert user.find("Video").banner.text == "green"
    assert not user.controls("Threshold") and not user.controls("Save frame")
    user.press("Esc")
    assert not user.window.isVisible()


@pytest.mark.parametrize("mirrored", [False, True])
def test_lines_and_zones_count_what_passes(watcher, walk, use_model, mirrored):
    def place(x, y):
        return (160 - x if mirrored else x), y

    use_model(watcher, BlockFinder())
    watcher.drop(walk)
    watcher.read("The video has ended.")
    if mirrored:
        watcher.click("Mirror")
    watcher.click("Count")
    watcher.click("Draw line")
    drag(watcher, *[place(60, 110), place(60, 10)][:: -1 if mirrored else 1])
    watcher.click("Draw zone")
    drag(watcher, place(110, 30), place(158, 100))
    watcher.click("Draw zone")
    for corner in (place(20, 30), place(50, 30), place(35, 110), place(20, 30)):
        drag(watcher, corner, corner)
    watcher.click("Play")
    watcher.read("The video has ended.")
    totals = watcher.workspace.live.scene.result.totals
    assert {name: (it["green"].entered, it["green"].left) for name, it in totals.items()} == {
        "Line 1": (1, 0),
        "Zone 1": (1, 0),
        "Zone 2": (1, 1),
    }
    assert captions(watcher) == ["green #1 90%"]
    assert watcher.find("Video").shapes[0].rect.center().x() == pytest.approx(
        place(140, 0)[0], abs=2
    )
    watcher.press("Ctrl+Z")
    watcher.click("Reset")
    view, afresh = watcher.find("Video"), [["Line 1"], ["Zone 1", "green: 1 inside, 1 so far"]]
    watcher.wait_until(lambda: [it.captions for it in view.outlines] == afresh)
    watcher.press("Ctrl+Shift+Z")
    assert len(watcher.find("Video").outlines) == 3


def test_a_recording_of_a_file_has_every_frame_and_a_snapshot_is_as_shown(watcher, walk, use_model):
    use_model(watcher, BlockFinder())
    watcher.drop(walk)
    watcher.read("The video has ended.")
    watcher.click("Mirror")
    QTest.keyClick(watcher.find("Position"), Qt.Key.Key_Home)
    watcher.wait_until(lambda: shown_frame(watcher).number == 0)
    watcher.click("Record")
    watcher.click("Play")
    watcher.read("Saved “recording")
    watcher.click("Snapshot")
    watcher.read("Saved “snapshot")
    frames = read_video(kept_files(watcher, "*.mp4")[0])
    frames.append(read_picture(kept_files(watcher, "*.jpg")[0]))
    centres = [(frame[60, :, 1] > 180).nonzero()[0].mean() for frame in frames]
    assert centres == pytest.approx([*range(145, 15, -5), 20], abs=2)
    assert all((frame[:50, :, 2] > 180).any() for frame in frames)  # The orange caption.


def test_a_recording_is_whole_after_quitting_in_the_middle_of_it(user, monkeypatch):
    FakeCamera(monkeypatch)
    user.start()
    user.click("Use my camera")
    user.click("Record")
    first, folder = shown_frame(user), user.project.folder / "live"
    user.wait_until(lambda: shown_frame(user).seconds > first.seconds + 0.5)
    user.quit()
    (path,) = folder.iterdir()
    assert len(read_video(path)) >= 10


def test_one_key_stores_suggestions_and_another_a_negative(user, labelled_folder, walk, use_model):
    user.start(labelled_folder)
    user.workspace.document.apply(SetSplit(range(1, 9), Split.VAL))  # The next falls to train.
    user.click("Live")
    use_model(user, Scripted(found("blue", 0.8), found("cat", 0.7), found("green", 0.1)))
    user.drop(walk)
    user.read("The video has ended.")
    user.click("Mirror")
    user.press("S")
    user.read("It has no class for: cat.")
    user.press("N")
    user.read("in the project already")
    user.press("Left")
    user.wait_until(lambda: shown_frame(user).number == 24)
    user.press("N")
    user.read("no objects in it")
    negative, saved = [picture for picture in user.project.pictures() if picture.group == "walk"]
    assert (negative.frame_number, negative.status, negative.box_count) == (24, Status.DONE, 0)
    assert (saved.frame_number, saved.status) == (25, Status.SUGGESTED)
    (box,), blue = user.project.boxes(saved.id), user.project.classes()[1]
    assert (box.class_id, box.box, box.score, box.run) == (
        blue.id,
        (10, 10, 50, 50),
        0.8,
        "a.weights",
    )
    assert read_picture(saved.path)[60, 140, 1] > 180  # Not mirrored.
    user.click("Undo")
    assert negative.id not in [picture.id for picture in user.project.pictures()]
    user.click("Label 1 saved frame")
    assert [shape.dashed for shape in user.canvas.shapes] == [True]
    user.click("Live")
    assert shown_frame(user).number == 24 and user.controls("Play")


def test_a_real_model_follows_a_person_through_a_real_video(watcher, real_data, monkeypatch):
    monkeypatch.setenv("DARKLOOM_MODELS", str(real_data / "models"))
    watcher.choose("Model", "Pretrained: yolo-fastest-1.1")
    watcher.drop(real_data / "video" / "one-by-one-person-detection.mp4")
    watcher.find("Video", WORKER_PATIENCE_MS)
    watcher.read("/ 2:19")
    watcher.click("Pause")
    watch_only(watcher, "person")
    watcher.click("Count")
    watcher.click("Show ids")
    watcher.find("Position").setValue(100)
    watcher.wait_until(lambda: shown_frame(watcher).number == 100)
    assert len(captions(watcher)) == 1
    watcher.click("Play")
    names = set()
    for number in (104, 108, 112):
        watcher.wait_until(lambda number=number: shown_frame(watcher).number >= number)
        names.update(caption.rpartition(" ")[0] for caption in captions(watcher))
    assert len(names) == 1 and names.pop().startswith("person #")


def test_masks_are_tinted_and_follow_the_threshold_on_a_still_frame(watcher, tmp_path):
    page, cfg = watcher.workspace.live, block_segmenter(tmp_path / "m")
    page.models.open_model(ModelChoice(cfg, cfg.with_suffix(".weights")))
    clip = write_video(tmp_path / "a.avi", [block_in_cell(1) | block_in_cell(5, FAINT)])
    watcher.drop(clip)
    watcher.read("The video has ended.", WORKER_PATIENCE_MS)
    view = watcher.find("Video")
    (figure,) = view.shapes
    assert shape_iou(figure.outline, triangle_in_cell(1)) > 0.95
    painted = view.grab().toImage()
    places = (view.to_screen.map(QPointF(*it)).toPoint() for it in ((25, 47), (35, 55)))
    inside, outside = (painted.pixelColor(it).green() for it in places)
    assert inside < outside - 20
    watcher.find("Threshold").setValue(5)
    assert shape_iou(view.shapes[1].outline, triangle_in_cell(5)) > 0.95
