import json
import math
import threading

import cv2
import pytest
from PySide6.QtCore import QRectF, Qt
from PySide6.QtTest import QTest

from darkloom.assist.sam import QUICK_SIDE, Sam
from darkloom.datasets.formats import EXPORT_FORMATS
from darkloom.datasets.records import Origin, Split
from darkloom.project.edits import SetSplit
from darkloom.vision.boxes import Box
from darkloom.vision.shapes import Polygon, RotatedBox, shape_iou
from darkloom_app.pages.label import page
from darkloom_app.suggestions import view_encoder
from support.labelling import (
    click_picture,
    in_background,
    pick_from_menu,
    shapes,
    start_labelling,
    stored,
)
from support.scenes import save_scenes, scene

CTRL = Qt.KeyboardModifier.ControlModifier
PATIENCE_MS = 60_000


@pytest.fixture
def unrefined(assist_models, monkeypatch):
    """For a test whose clicks come before the slow, finer encoding that it would then wait for."""
    monkeypatch.setattr(view_encoder, "FULL_SIDE", QUICK_SIDE)


def start_clicking(user, folder, split=Split.VAL):
    start_labelling(user, folder)
    in_background(user, SetSplit([it.id for it in user.project.pictures()], split))
    user.click("Click to label")
    user.wait_until(lambda: user.find("Click to label").isChecked(), PATIENCE_MS)


def changed(user, action, place=0):
    """The shapes, once the action has had its effect."""
    before = shapes(user, place)
    action()
    user.wait_until(lambda: shapes(user, place) != before and not user.canvas.is_busy, PATIENCE_MS)
    return shapes(user, place)


def test_a_click_makes_a_polygon_that_is_edited_and_exported(user, tmp_path, unrefined):
    start_clicking(user, save_scenes(tmp_path / "in", scene((320, 240), [(120, 110, 60)])))
    user.press("P")
    (clicked,) = changed(user, lambda: click_picture(user, 120, 110))
    assert clicked.area == pytest.approx(math.pi * 60.5**2, rel=0.04)
    assert user.project.boxes(1)[0].origin == Origin.PERSON

    corner = max(clicked.parts[0][0].tolist())
    (edited,) = changed(user, lambda: user.drag(*corner, 250, 110))
    assert edited.bounds.right == pytest.approx(250, abs=1)

    user.click("Images")
    (tmp_path / "out").mkdir()
    user.will_pick(tmp_path / "out")
    user.choose("Export labels", EXPORT_FORMATS["coco"].title)
    user.read("Exported")
    files = (json.loads(it.read_text()) for it in (tmp_path / "out").rglob("*.json"))
    (label,) = (label for file in files for label in file["annotations"])
    assert shape_iou(Polygon.from_parts([label["segmentation"]]), edited) > 0.999
    assert label["area"] == pytest.approx(edited.area, abs=1)


def test_previews_steps_corrections_and_snapping(user, tmp_path, assist_models):
    pixels = scene((400, 300), [(270, 150, 40)], [(150, 150, 80)])
    cv2.circle(pixels, (150, 150), 25, (0, 220, 240), -1)
    start_clicking(user, save_scenes(tmp_path / "in", pixels))
    user.wait_until(lambda: "Looking" not in user.canvas.tool.hint, PATIENCE_MS)

    def colour():
        return user.window.grab().toImage().pixelColor(user.on_canvas(290, 165))

    plain = colour()
    QTest.mouseMove(user.window.windowHandle(), user.on_canvas(280, 150))
    user.wait_until(lambda: colour() != plain, PATIENCE_MS)
    assert shapes(user) == []

    (first,) = changed(user, lambda: click_picture(user, 150, 150))
    (second,) = changed(user, lambda: user.press("E"))
    assert shape_iou(first, second) < 0.8
    user.press("Del", "O")
    changed(user, lambda: click_picture(user, 280, 150))
    (both,) = changed(user, lambda: click_picture(user, 90, 90, modifier=CTRL))
    assert isinstance(both, RotatedBox)
    assert both.geometry.contains(RotatedBox(200, 150, 200, 20, 0).geometry)

    user.press("Del", "U")
    assert changed(user, lambda: user.drag(224, 95, 330, 200))[0] == pytest.approx(
        (224, 95, 330, 200), abs=1
    )
    (tight,) = changed(user, lambda: user.press("S"))
    assert shape_iou(tight, Box(230, 110, 311, 191)) > 0.88


def test_a_click_waits_for_its_own_picture(user, tmp_path, unrefined, monkeypatch):
    may_encode, encode = threading.Event(), Sam.encode
    monkeypatch.setattr(Sam, "encode", lambda *it: may_encode.wait(60) and encode(*it))
    pictures = scene((200, 150), [(50, 50, 20)]), scene((200, 150), [(150, 90, 25)], [(50, 50, 35)])
    start_clicking(user, save_scenes(tmp_path / "in", *pictures))
    click_picture(user, 50, 50)
    user.workspace.label.show_picture(2)

    def click_at_once():
        click_picture(user, 50, 50)
        user.press("1")
        click_picture(user, 150, 90)
        user.press("2")
        may_encode.set()

    square, _ = changed(user, click_at_once, place=1)
    assert shape_iou(square, Box(15, 15, 85, 85)) > 0.9
    assert [name for name, *_ in stored(user, 1)] == ["cat", "dog"]
    assert shapes(user, 0) == []


def test_an_object_that_reaches_out_of_a_zoomed_view_is_not_cut(user, tmp_path, unrefined):
    start_clicking(user, save_scenes(tmp_path / "in", scene((1600, 1200), [(800, 600, 400)])))
    user.canvas.zoom_to(QRectF(1000, 500, 300, 200))
    (disc,) = changed(user, lambda: click_picture(user, 1100, 600))
    assert shape_iou(disc, Box(400, 200, 1200, 1000)) > 0.9


def test_the_first_label_brings_suggestions_and_boxes_become_outlines(
    user, tmp_path, assist_models, monkeypatch
):
    discs = [(60, 60, 28), (200, 220, 28), (330, 90, 28)]
    start_labelling(user, save_scenes(tmp_path / "in", scene((400, 300), discs)))
    in_background(user, SetSplit([1], Split.TRAIN))
    user.read("One label is enough")
    monkeypatch.setattr(page, "REACTION_S", 60)
    user.drag(31, 31, 89, 89)
    user.wait_until(lambda: len(user.canvas.shapes) == 3, PATIENCE_MS)
    user.press("Enter")
    user.read("Suggestions have just come")

    monkeypatch.setattr(page, "REACTION_S", 0)
    user.press("2")
    user.wait_until(lambda: [it.caption[:3] for it in user.canvas.shapes] == ["dog"] * 3)
    user.press("Enter")
    assert [name for name, *_ in stored(user)] == ["dog"] * 3

    user.click("Pre-label")
    pick_from_menu("Turn all boxes into polygons")
    user.read("3 outlines wait for your review", PATIENCE_MS)
    user.canvas.setFocus()
    outlines = changed(user, lambda: user.press("Enter"))
    assert [it.area for it in outlines] == pytest.approx([math.pi * 28.5**2] * 3, rel=0.08)


def test_nothing_is_downloaded_unasked_and_a_failure_is_told(user, folder):
    start_labelling(user, folder)
    assert user.find("Get suggestions from the first label")
    user.click("Click to label")
    user.read("244 MB in all")
    user.click("Download")
    user.read("Tests have no network")
    assert not user.find("Click to label").isChecked()
