import cv2
import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from support.labelling import SHIFT, click_picture, pick_from_menu, start_labelling, stored

THREE = [("cat", 10, 10, 30, 30), ("cat", 50, 10, 70, 30), ("cat", 10, 50, 30, 70)]


@pytest.fixture
def three(labeller):
    for _, *corners in THREE:
        labeller.drag(*corners)
    return labeller


def test_several_boxes_move_change_and_go_as_one(three):
    click_picture(three, 20, 20)
    for point in [(60, 20), (20, 60), (20, 60)]:
        click_picture(three, *point, modifier=SHIFT)
    three.drag(60, 20, 20, 30)  # Further than the other box can go.
    three.press("2", "Shift+Down")
    assert stored(three) == [("dog", 0, 30, 20, 50), ("dog", 40, 30, 60, 50), THREE[2]]
    three.press("Del")
    assert stored(three) == THREE[2:]
    three.press(*["Ctrl+Z"] * 4)
    assert stored(three) == THREE


def test_shift_drag_selects_what_it_touches_and_a_click_keeps_one(three):
    three.press("Esc")
    click_picture(three, 5, 20, modifier=SHIFT, event=QTest.mousePress)
    click_picture(three, 55, 40, modifier=SHIFT, event=QTest.mouseRelease)
    three.read("2 boxes")
    three.press("2", "Ctrl+A")
    click_picture(three, 20, 20)
    three.press("Del")
    assert stored(three) == [("dog", 50, 10, 70, 30), THREE[2]]


def test_flags_are_set_shown_and_copied(three):
    def flags(place):
        boxes = three.project.boxes(three.project.pictures()[place].id)
        return [(box.crowd, box.difficult) for box in boxes]

    three.press("G", "Ctrl+A", "X")
    assert three.canvas.shapes[2].caption == "cat · crowd · difficult"
    assert (three.find("Crowd").isChecked(), three.find("Difficult").isChecked()) == (False, True)
    three.press("Ctrl+C")
    three.click("Difficult")
    three.press("D")
    three.find("Done, next")
    three.press("Ctrl+V")
    assert flags(0) == [(False, False), (False, False), (True, False)]
    assert flags(1) == [(False, True), (False, True), (True, True)]


def test_copies_land_beside_what_is_there(three):
    three.press("Ctrl+C", "Ctrl+V", "Ctrl+V", "Ctrl+D")
    copies = stored(three)[2:]
    assert len(set(copies)) == 4
    assert {(right - left, bottom - top) for _, left, top, right, bottom in copies} == {(20, 20)}
    three.press("Ctrl+X")
    assert stored(three)[2:] == copies[:-1]
    three.press("Ctrl+V")
    assert stored(three)[2:] == copies


def test_r_repeats_the_last_pictures_boxes_once_and_at_this_size(user, folder):
    cv2.imwrite(str(folder / "4.png"), np.zeros((180, 240, 3), np.uint8))
    start_labelling(user, folder)
    user.find("Done, next")
    user.press("R")
    user.read("no boxes to repeat")
    user.drag(10, 10, 30, 30)
    user.click_row("Thumbnail strip", 4)
    user.click("Repeat")
    user.press("R")
    user.read("here already")
    assert stored(user, 4) == [("cat", 20, 20, 60, 60)]


def test_the_right_button_offers_what_can_be_done_to_a_box(three):
    at = three.on_canvas(60, 20)
    QTest.mouseClick(three.window.windowHandle(), Qt.MouseButton.RightButton, pos=at)
    pick_from_menu("Delete")
    assert stored(three) == [THREE[0], THREE[2]]
