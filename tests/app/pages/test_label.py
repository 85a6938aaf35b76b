import sqlite3
import threading

import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest

from darkloom.datasets.records import Status
from darkloom.errors import FileError
from darkloom.project.project import Project
from darkloom.vision.pictures import read_picture
from darkloom_app.pages.label import browser
from darkloom_app.pages.label.keys import KeySheet


@pytest.fixture
def labeller(user, folder):
    (folder / "classes.txt").write_text("cat\ndog\n")
    user.start(folder)
    user.click("Label")
    return user


def stored(user, place=0):
    """Class and corners of each box, as another process would read them from the disk."""
    with Project.open(user.project.folder) as project:
        names = {info.id: info.name for info in project.classes()}
        boxes = project.boxes(project.pictures()[place].id)
    return [(names[info.class_id], *map(round, info.box)) for info in boxes]


def statuses(user):
    return [picture.status for picture in user.project.pictures()]


def click_picture(user, x, y):
    user.click_at(user.window, user.on_canvas(x, y))


@pytest.mark.parametrize("corners", [(10, 20, 50, 60), (50, 60, 10, 20), (10, 60, 50, 20)])
def test_a_drag_in_any_direction_stores_a_box_at_once(labeller, corners):
    labeller.drag(*corners)
    assert stored(labeller) == [("cat", 10, 20, 50, 60)]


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
    labeller.press("N")
    assert statuses(labeller)[:3] == [Status.DONE, Status.DONE, Status.UNLABELLED]
    assert stored(labeller, 1) == []
    for key, place in [("A", 2), ("Left", 1), ("A", 1), ("PgDown", 3), ("PgUp", 8), ("D", 8)]:
        labeller.press(key)
        assert f"{place} of 8\n" in labeller.text()
    labeller.press("Ctrl+Z")
    assert stored(labeller, 1) == [("cat", 10, 20, 50, 60)]
    labeller.click_row("Thumbnail strip", 4)
    assert "5 of 8\n" in labeller.text()


def test_the_first_box_needs_no_class_and_typing_a_name_presses_no_keys(user, folder):
    user.start(folder)
    user.click("Label")
    user.drag(10, 20, 50, 60)
    assert stored(user) == [("object", 10, 20, 50, 60)]
    user.click("Name it")
    user.type("wand 2")
    user.press("Return")
    assert stored(user) == [("wand 2", 10, 20, 50, 60)]
    assert "1 of 8\n" in user.text()
    user.press("D")
    assert "2 of 8\n" in user.text()


def test_a_new_class_is_the_current_one_and_offers_a_review(labeller):
    labeller.drag(10, 20, 50, 60)
    labeller.click("New class")
    labeller.type("bird")
    labeller.press("Return")
    labeller.click("Review them")
    assert statuses(labeller)[0] == Status.SUGGESTED
    labeller.drag(70, 20, 90, 60)
    assert stored(labeller) == [("cat", 10, 20, 50, 60), ("bird", 70, 20, 90, 60)]


def test_a_name_that_is_taken_is_refused(labeller):
    labeller.choose("Edit", "Rename")
    labeller.type("dog")
    labeller.press("Return")
    labeller.read("already a class")
    assert [info.name for info in labeller.project.classes()] == ["cat", "dog"]


@pytest.mark.parametrize(("answer", "kept"), [("Try again", 2), ("Discard this change", 1)])
def test_a_failed_store_keeps_the_box_on_screen_until_the_user_decides(
    labeller, monkeypatch, answer, kept
):
    labeller.drag(10, 20, 50, 60)
    canvas, seen = labeller.canvas, []

    def full_disk(edit):
        raise FileError("darkloom.db", "cannot be changed, because the disk is full.")

    def decide(dialog):
        QTest.keyClick(dialog, Qt.Key.Key_Escape)
        seen.append((len(canvas.shapes), len(stored(labeller)), "disk is full" in labeller.text()))
        monkeypatch.delattr(labeller.project, "apply")
        labeller.click(answer)

    monkeypatch.setitem(vars(labeller.project), "apply", full_disk)
    labeller.will_answer(decide)
    labeller.drag(70, 20, 90, 60)
    assert seen == [(2, 1, True)]
    assert len(stored(labeller)) == len(canvas.shapes) == kept


def test_the_window_stays_alive_while_another_program_holds_the_database(labeller):
    other = sqlite3.connect(labeller.project.database.path)
    other.execute("BEGIN IMMEDIATE")
    labeller.will_answer(lambda dialog: other.close())
    labeller.drag(10, 20, 50, 60)
    assert stored(labeller) == [("cat", 10, 20, 50, 60)]


def test_unreadable_pictures_are_explained_and_passed(user, folder):
    (folder / "1.png").write_bytes(b"")
    user.start(folder)
    (folder / "2.png").unlink()
    user.click("Label")
    user.press("D")
    user.read("1.png: is empty")
    user.click("Skip this picture")
    user.read("2.png: cannot be read")
    user.press("Return")
    user.drag(10, 20, 50, 60)
    assert statuses(user)[1:4] == [Status.UNLABELLED, Status.UNLABELLED, Status.DONE]


def test_neighbours_are_decoded_ahead_and_never_on_the_windows_thread(user, folder, monkeypatch):
    threads = {}

    def spy(path):
        threads[path.name] = threading.current_thread()
        return read_picture(path)

    monkeypatch.setattr(browser, "read_picture", spy)
    user.start(folder)
    user.click_row("Pictures", 4, event=QTest.mouseDClick)
    user.read("5 of 8\n")
    user.wait_until(lambda: {"3.png", "4.png", "5.png"} <= set(threads))
    assert threading.main_thread() not in threads.values()


def test_the_question_mark_lists_the_keys(labeller):
    labeller.press("?")
    labeller.read("Zoom at the pointer")
    assert labeller.window.findChild(KeySheet).isVisible()
