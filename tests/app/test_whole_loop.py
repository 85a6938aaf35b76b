"""From a folder of bare pictures to shapes on a video, by mouse and keyboard, with no network."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from darkloom.datasets.records import Split
from darkloom.vision.boxes import pairwise_iou
from darkloom.vision.shapes import shape_iou
from support.blocks import CLASSES, draw_blocks
from support.labelling import click_around
from support.user import WORKER_PATIENCE_MS
from support.videos import write_video
from support.wedges import draw_wedge, wedge_of, wedge_pictures


def has_learnt(user):
    """Waiting for a result, not for a time, suits a machine of any speed."""
    run = user.workspace.runs.current
    if not run.state.is_active:
        pytest.fail(run.message)
    # Finding everything once can be luck, which a video's compression would undo.
    scores = run.history.best and run.history.best.scores
    return scores and scores.missed == scores.false_alarms == 0 and scores.threshold >= 0.2


def test_label_train_and_watch(user, folder, tmp_path):
    user.start()
    user.will_pick(folder)
    user.click("Open a folder")
    user.click("Label")
    for name in CLASSES:
        user.click("New class")
        user.type(name)
        user.press("Return")
    for seed in range(8):
        for label in draw_blocks(seed)[1]:
            user.drag(*label.box)
            user.press(str(label.class_index + 1))
        user.press("Return")
    assert [(c.name, c.label_count) for c in user.project.classes()] == [("green", 8), ("blue", 8)]

    user.click("Go to Train")
    user.click("Start training")
    user.click("Train from scratch")
    score, loss = user.find("Score"), user.find("Loss")
    user.wait_until(lambda: has_learnt(user), WORKER_PATIENCE_MS)
    assert max(value for _, value in score.points) > 0.5
    assert loss.points[-1][1] < loss.points[0][1]
    user.click("Stop")
    user.read("Training stopped")

    user.click("Results")
    user.choose("Split", "Validation set")
    user.read("of the validation set", WORKER_PATIENCE_MS)
    best = user.workspace.runs.current.history.best.scores
    assert best.sentence in user.text()
    assert f"{best.map50:.1%}" in user.text()

    held_out = next(picture for picture in user.project.pictures() if picture.split == Split.VAL)
    pixels, labels = draw_blocks(int(held_out.path.stem))
    user.click("Watch it live")
    QTest.keyClick(user.find("Threshold"), Qt.Key.Key_Home)
    user.will_pick(write_video(tmp_path / "blocks.avi", [pixels] * 8))
    user.click("Open a video")
    user.read("The video has ended.", WORKER_PATIENCE_MS)
    shapes = user.find("Video").shapes
    for label in labels:
        name = CLASSES[label.class_index]
        found = [shape.rect.getCoords() for shape in shapes if shape.caption.startswith(name)]
        assert pairwise_iou(found, label.box).max(initial=0) > 0.4


def test_drawn_polygons_become_a_mask_on_live(user, tmp_path):
    user.start(wedge_pictures(tmp_path / "wedges", 8))
    user.click("Label")
    user.click("New class")
    user.type("wedge")
    user.press("Return")
    user.click("Polygon")
    for seed in range(8):
        corners = draw_wedge(seed)[1]
        click_around(user, [*corners, corners[0]])
        user.press("Return")

    user.click("Go to Train")
    user.read("Most of your labels are polygons.")
    user.click("Advanced")  # A small input is quick, and steps suit a machine of any speed.
    user.choose("Model", "scratch")
    for field, text in {"Input size": "64", "Batch": "8", "Steps": "120"}.items():
        QTest.keyClicks(user.find(field), text)
    user.click("Use these settings")
    user.click("Start training")
    user.read("Training finished", WORKER_PATIENCE_MS)

    seed = next(int(it.path.stem) for it in user.project.pictures() if it.split == Split.VAL)
    user.click("Live")
    user.will_pick(write_video(tmp_path / "wedge.avi", [draw_wedge(seed)[0]] * 4))
    user.click("Open a video")
    user.read("The video has ended.", WORKER_PATIENCE_MS)
    mask, wedge = user.find("Video").shapes[0].outline, wedge_of(seed)
    # The triangle's own box has an IoU of 0.5 with it.
    assert shape_iou(mask, wedge) > 0.65 > shape_iou(mask, wedge.bounds)
