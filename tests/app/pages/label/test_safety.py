"""What has lost people their labels, or their place, in other labelling programs."""

import sqlite3
import threading

import cv2
import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from darkloom.datasets.records import Status
from darkloom.errors import FileError
from darkloom.project.edits import Touched
from darkloom.project.project import Project
from darkloom.project.sidecars import set_kept
from darkloom.vision import pictures
from darkloom.vision.pictures import read_picture
from darkloom_app.background import wait_for_threads
from support.labelling import start_labelling, statuses, stored


def restart_with_label_files(user, folder):
    """From now on, Darknet files beside the pictures follow every edit."""
    project_folder = user.project.folder
    user.quit()
    assert wait_for_threads(60)
    with Project.open(project_folder) as project:
        set_kept(project, True)
    user.start(folder)
    user.click("Label")


def class_ids(file):
    return [line.split()[0] for line in file.read_text().splitlines()] if file.exists() else []


def test_editing_after_a_restart_leaves_the_class_list_and_other_pictures_alone(user, folder):
    (folder / "0.txt").write_text("0 .5 .5 .2 .2")
    (folder / "1.txt").write_text("1 .5 .5 .2 .2")
    start_labelling(user, folder)
    restart_with_label_files(user, folder)
    user.press("A", "A")
    user.drag(5, 5, 25, 25)
    user.wait_until(lambda: class_ids(folder / "0.txt") == ["0", "0"])
    user.press("D")
    assert [shape.caption for shape in user.canvas.shapes] == ["dog"]
    assert (folder / "classes.txt").read_text().split() == ["cat", "dog"]
    assert class_ids(folder / "1.txt") == ["1"]


def test_ids_follow_the_users_list_and_change_only_with_it(user, folder):
    start_labelling(user, folder, "cat\ndog\nbird\n")
    restart_with_label_files(user, folder)
    user.press("2")
    user.drag(5, 5, 25, 25)
    user.wait_until(lambda: class_ids(folder / "0.txt") == ["1"])
    user.press("D")
    user.choose("Edit", "Move down")
    user.wait_until(lambda: class_ids(folder / "0.txt") == ["2"])
    user.wait_until(lambda: (folder / "classes.txt").read_text().split() == ["cat", "bird", "dog"])


def test_a_large_picture_is_decoded_once_and_labelled_at_full_resolution(user, folder, monkeypatch):
    cv2.imwrite(str(folder / "0.bmp"), np.zeros((3000, 4000, 3), np.uint8))
    read = []
    monkeypatch.setattr(pictures, "read_picture", lambda at, _: read.append(at) or read_picture(at))
    start_labelling(user, folder)
    user.find("Done, next")
    user.press("Ctrl+0")
    user.drag(1901, 1402, 2103, 1604)
    user.press("F", "D", "A")
    user.click("Images")
    user.click("Label")
    assert user.canvas.picture.pixels.shape == (3000, 4000, 3)
    assert stored(user) == [("cat", 1901, 1402, 2103, 1604)]
    assert [path.name for path in read].count("0.bmp") == 1


def test_a_change_of_any_kind_that_is_given_up_leaves_the_screen_as_the_disk(labeller, monkeypatch):
    labeller.drag(10, 20, 50, 60)
    before = list(labeller.canvas.shapes)
    monkeypatch.setitem(vars(labeller.project), "apply", full_disk)
    for key in ["Ctrl+D", "Right", "2", "G", "Return", "Del"]:
        labeller.will_answer(lambda dialog: labeller.click("Discard this change"))
        labeller.press(key)
        assert labeller.canvas.shapes == before
    assert "1 of 8\n" in labeller.text()


def full_disk(edit):
    raise FileError("darkloom.db", "cannot be changed, because the disk is full.")


@pytest.mark.parametrize(("answer", "kept"), [("Try again", 2), ("Discard this change", 1)])
def test_a_failed_store_keeps_the_box_on_screen_until_the_user_decides(
    labeller, monkeypatch, answer, kept
):
    labeller.drag(10, 20, 50, 60)
    canvas, seen = labeller.canvas, []

    def decide(dialog):
        QTest.keyClick(dialog, Qt.Key.Key_Escape)
        labeller.workspace.document.take_in(Touched({labeller.project.pictures()[0].id}))
        seen.append((len(canvas.shapes), len(stored(labeller)), "disk is full" in labeller.text()))
        monkeypatch.delattr(labeller.project, "apply")
        labeller.click(answer)

    monkeypatch.setitem(vars(labeller.project), "apply", full_disk)
    labeller.will_answer(decide)
    labeller.drag(70, 20, 90, 60)
    assert seen == [(2, 1, True)]
    assert len(stored(labeller)) == len(canvas.shapes) == kept


def test_the_window_stays_alive_while_another_program_holds_the_database(labeller, monkeypatch):
    monkeypatch.setattr("darkloom_app.open_project.storing.PATIENCE_S", 0.1)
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

    def spy(path, pixel_ranges):
        threads[path.name] = threading.current_thread()
        return read_picture(path)

    monkeypatch.setattr(pictures, "read_picture", spy)
    user.start(folder)
    user.click_row("Pictures", 4, event=QTest.mouseDClick)
    user.read("5 of 8\n")
    user.wait_until(lambda: {"3.png", "4.png", "5.png"} <= set(threads))
    assert threading.main_thread() not in threads.values()
