import threading

import cv2
import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest

from darkloom.vision import pictures
from darkloom.vision.boxes import Box
from darkloom.vision.pictures import read_picture
from support.labelling import colour_at, start_labelling, stored


def middle(user):
    return user.canvas.in_sight.center().toTuple()


def wheel(user, x, y, notches):
    at = QPointF(user.on_canvas(x, y))
    QTest.wheelEvent(user.window.windowHandle(), at, QPoint(0, 120 * notches))


def test_tab_steps_through_the_boxes_and_z_zooms_to_one(labeller):
    labeller.drag(10, 10, 20, 20)
    labeller.drag(60, 60, 70, 70)
    canvas, fitted = labeller.canvas, labeller.canvas.zoom
    labeller.press("Tab", "Z")
    middle = canvas.to_picture(QPointF(canvas.rect().center()))
    assert middle.toTuple() == pytest.approx((15, 15), abs=0.5)
    assert canvas.zoom > 3 * fitted
    labeller.press("Shift+Tab", "Backspace")
    assert stored(labeller) == [("cat", 10, 10, 20, 20)]
    labeller.press("Ctrl+0")
    assert canvas.zoom == 1
    labeller.press("F")
    assert canvas.zoom == fitted


def test_zoom_holds_the_pointer_still_and_panning_edits_nothing(labeller):
    before, fitted = labeller.on_canvas(30, 40), labeller.canvas.zoom
    QTest.wheelEvent(labeller.window.windowHandle(), QPointF(before), QPoint(0, 360))
    assert labeller.canvas.zoom == pytest.approx(fitted * 1.25**3)
    assert (labeller.on_canvas(30, 40) - before).manhattanLength() <= 2

    target = labeller.on_canvas(35, 45)
    labeller.drag(30, 40, 35, 45, Qt.MouseButton.MiddleButton)
    assert labeller.on_canvas(30, 40) == target
    labeller.press("Space", event=QTest.keyPress)
    target = labeller.on_canvas(20, 36)
    labeller.drag(30, 40, 20, 36)
    labeller.press("Space", event=QTest.keyRelease)
    assert labeller.on_canvas(30, 40) == target

    labeller.drag(25, 35, 45, 50)
    assert stored(labeller) == [("cat", 25, 35, 45, 50)]


def test_holding_h_hides_the_boxes(labeller):
    labeller.press("H", event=QTest.keyPress)
    bare = labeller.canvas.grab().toImage()
    labeller.press("H", event=QTest.keyRelease)
    labeller.drag(10, 20, 50, 60)
    assert labeller.canvas.grab().toImage() != bare
    labeller.press("H", event=QTest.keyPress)
    assert labeller.canvas.grab().toImage() == bare


def test_a_zoom_is_kept_for_the_next_picture_but_not_a_zoom_to_a_box(user, folder):
    cv2.imwrite(str(folder / "2.png"), np.zeros((180, 240, 3), np.uint8))
    start_labelling(user, folder)
    fitted = user.canvas.zoom
    wheel(user, 30, 40, 4)
    zoom, (x, y) = user.canvas.zoom, middle(user)
    user.press("D")
    assert (user.canvas.zoom, *middle(user)) == pytest.approx((zoom, x, y))
    user.press("D")
    assert (user.canvas.zoom, *middle(user)) == pytest.approx((zoom / 2, 2 * x, 2 * y))
    user.press("F")
    user.drag(10, 10, 30, 30)
    user.press("Z", "D")
    assert user.canvas.zoom == fitted


def test_another_page_can_open_a_picture_at_a_place(labeller):
    labeller.press("D")
    labeller.drag(10, 10, 30, 30)
    labeller.drag(60, 50, 80, 70)
    labeller.press("D", "D")
    labeller.click("Images")
    labeller.workspace.label.show_picture(labeller.project.pictures()[1].id, Box(62, 52, 82, 72))
    labeller.click("Label")
    assert middle(labeller) == pytest.approx((72, 62))
    labeller.press("Del")
    assert stored(labeller, 1) == [("cat", 10, 10, 30, 30)]


def test_brightness_and_contrast_change_only_what_is_seen(user, folder):
    pixels = np.full((90, 120, 3), 40, np.uint8)
    pixels[:, 60:] = 60
    cv2.imwrite(str(folder / "0.png"), pixels)
    start_labelling(user, folder)

    def levels():
        return colour_at(user, 30, 70)[0], colour_at(user, 90, 70)[0]

    assert levels() == (40, 60)
    user.press("B")
    QTest.keyClick(user.find("Contrast"), Qt.Key.Key_End)
    assert levels() == (0, 110)
    user.click("Reset")
    QTest.keyClick(user.find("Brightness"), Qt.Key.Key_End)
    assert levels() == (160, 178)
    user.click("Reset")
    assert levels() == (40, 60)
    assert np.array_equal(read_picture(folder / "0.png"), pixels)


def test_pixels_are_sharp_and_in_their_place_when_zoomed_in(user, folder):
    pixels = np.zeros((90, 120, 3), np.uint8)
    pixels[40, 30] = 255
    cv2.imwrite(str(folder / "0.png"), pixels)
    start_labelling(user, folder)
    wheel(user, 30, 40, 8)
    user.press("H", event=QTest.keyPress)
    inside, outside = [(30.1, 40.1), (30.9, 40.9)], [(29.9, 40.5), (30.5, 41.1)]
    assert [colour_at(user, *point)[0] for point in inside + outside] == [255, 255, 0, 0]


def test_a_thumbnail_stands_in_while_a_picture_is_decoded(user, folder, monkeypatch):
    cv2.imwrite(str(folder / "0.png"), np.full((90, 120, 3), 77, np.uint8))
    may_decode = threading.Event()
    monkeypatch.setattr(
        pictures, "read_picture", lambda at, _: may_decode.wait(60) and read_picture(at)
    )
    canvas = start_labelling(user, folder).find("Canvas")

    def shows_it_on_arrival():
        user.press("D", "A")
        return canvas.grab().toImage().pixelColor(canvas.rect().center()).red() == 77

    user.wait_until(shows_it_on_arrival)
    assert not user.controls("Done, next")
    may_decode.set()
    user.find("Done, next")
