import re
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from darkloom.datasets.records import Status
from darkloom_app.pages.label.keys import KeySheet
from support.blocks import draw_blocks
from support.labelling import click_picture, let_go, statuses, stored


def test_a_drag_in_any_direction_stores_a_box_at_once(labeller):
    for corners in [(10, 20, 50, 60), (50, 60, 10, 20), (10, 60, 50, 20), (50, 20, 10, 60)]:
        labeller.drag(*corners)
        assert stored(labeller) == [("cat", 10, 20, 50, 60)]
        labeller.press("Del")


def test_clicks_slips_and_cancelled_drags_make_no_box(labeller):
    click_picture(labeller, 30, 30)
    labeller.drag(10, 10, 60, 10.2)
    labeller.drag(-12, 10, -3, 40)
    labeller.drag(10, 10, 60, 60, release=False)
    labeller.press("Esc")
    QTest.mouseRelease(labeller.window.windowHandle(), Qt.MouseButton.LeftButton)
    assert stored(labeller) == []


def test_boxes_move_resize_and_stay_inside_the_picture(labeller):
    labeller.drag(-5, 20, 40, 60)
    assert stored(labeller) == [("cat", 0, 20, 40, 60)]
    labeller.drag(20, 40, 50, 1)
    assert stored(labeller) == [("cat", 30, 0, 70, 40)]
    labeller.drag(70, 40, 80, 55)
    assert stored(labeller) == [("cat", 30, 0, 80, 55)]
    labeller.drag(30, 27.5, 100, 70)  # The left side, across the right.
    assert stored(labeller) == [("cat", 80, 0, 100, 55)]
    labeller.drag(80, 27.5, 100, 27.5)  # Onto the right, which would leave nothing.
    labeller.press("Esc")
    labeller.drag(85, 54.5, 85, 64.5)  # By its edge, without a click first.
    assert stored(labeller) == [("cat", 80, 0, 100, 65)]


def test_in_a_drag_a_digit_counts_and_other_keys_wait(labeller):
    labeller.drag(10, 20, 50, 60, release=False)
    labeller.press("2", "D", "Return", "Right")
    let_go(labeller, 50, 60)
    assert stored(labeller) == [("dog", 10, 20, 50, 60)]
    labeller.drag(30, 40, 60, 50, release=False)
    labeller.press("Ctrl+Z")
    let_go(labeller, 60, 50)
    assert stored(labeller) == []


def test_a_double_click_stamps_the_last_size_but_never_twice(labeller):
    stamp = partial(click_picture, labeller, event=QTest.mouseDClick)
    stamp(60, 60)
    labeller.read("Draw one box first")
    labeller.drag(10, 10, 30, 20)
    for point in [(60, 60), (61, 60), (115, 30), (90, 80), (-5, 40)]:
        stamp(*point)
    stamps = [("cat", 50, 55, 70, 65), ("cat", 105, 25, 120, 35), ("cat", 80, 75, 100, 85)]
    assert stored(labeller)[1:] == stamps


def test_s_snaps_a_loose_box_and_says_when_it_cannot(labeller):
    block = draw_blocks(0)[1][0].box
    loose = block.left - 1, block.top - 5, block.right + 3, block.bottom + 4
    labeller.drag(*loose)
    drawn = stored(labeller)
    labeller.press("S")
    labeller.wait_until(lambda: stored(labeller) == [("cat", *block)])
    labeller.press("S")
    labeller.read("Snap is unsure of 1 box. Press S again to snap it anyway.")
    labeller.press("S")
    labeller.read("no clear edge")
    labeller.press("Ctrl+Z")
    assert stored(labeller) == drawn != [("cat", *block)]


def test_nudges_are_undone_together(labeller):
    labeller.drag(10, 20, 50, 60)
    labeller.press("Right", "Right", "Shift+Down")
    assert stored(labeller) == [("cat", 12, 30, 52, 70)]
    labeller.press("Ctrl+Z")
    assert stored(labeller) == [("cat", 10, 20, 50, 60)]


def test_w_draws_over_a_box_and_a_click_selects_the_smallest(labeller):
    labeller.drag(10, 10, 100, 80)
    labeller.press("W")
    labeller.drag(30, 30, 50, 50)
    click_picture(labeller, 80, 70)
    labeller.press("2")
    assert stored(labeller) == [("dog", 10, 10, 100, 80), ("cat", 30, 30, 50, 50)]
    click_picture(labeller, 40, 40)
    labeller.press("Del")
    assert stored(labeller) == [("dog", 10, 10, 100, 80)]


def test_undo_and_redo_go_to_the_picture_that_they_change(labeller):
    labeller.drag(10, 20, 50, 60)
    labeller.press("2", "D")
    labeller.drag(5, 5, 25, 25)
    labeller.press("D", "Ctrl+Z")
    labeller.read("2 of 8")
    assert stored(labeller, 1) == []
    labeller.press("Ctrl+Z", "Ctrl+Z")
    labeller.read("1 of 8")
    assert stored(labeller) == []
    labeller.press("Ctrl+Y", "Ctrl+Shift+Z")
    labeller.click("Redo")
    assert stored(labeller) == [("dog", 10, 20, 50, 60)]
    assert stored(labeller, 1) == [("dog", 5, 5, 25, 25)]


def test_keys_finish_pictures_and_find_the_unfinished(labeller):
    labeller.drag(10, 20, 50, 60)
    labeller.press("Return")
    labeller.drag(10, 20, 50, 60)
    labeller.press("Del", "N")
    assert statuses(labeller)[:3] == [Status.DONE, Status.DONE, Status.UNLABELLED]
    assert stored(labeller, 1) == []
    for key, place in [("A", 2), ("Left", 1), ("A", 1), ("PgDown", 3), ("PgUp", 8), ("D", 8)]:
        labeller.press(key)
        assert f"{place} of 8\n" in labeller.text()
    labeller.press("Ctrl+Z", "Ctrl+Z")
    assert stored(labeller, 1) == [("cat", 10, 20, 50, 60)]
    labeller.click_row("Thumbnail strip", 4)
    assert "5 of 8\n" in labeller.text()


def test_the_sheet_and_the_manual_list_every_key(labeller):
    labeller.press("?")
    labeller.read("Zoom at the pointer")
    assert labeller.window.findChild(KeySheet).width() <= 1366
    bound = set(labeller.workspace.label._commands.by_key) - set("123456789?")
    assert bound <= set(labeller.text().splitlines())
    manual = (Path(__file__).parents[4] / "docs" / "labelling.md").read_text(encoding="utf-8")
    assert bound <= set(re.findall("`(.+?)`", manual))


def test_n_deletes_no_label(user, labelled_folder):
    user.start(labelled_folder)
    user.click("Label")
    user.click_row("Thumbnail strip", 0)
    user.read("1 of 8\n")
    user.drag(2, 2, 12, 12)
    before = stored(user)
    user.press("N")
    user.read("This picture has 3 boxes. If it has no objects, first delete them")
    assert stored(user) == before and "1 of 8\n" in user.text()
