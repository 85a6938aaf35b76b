import shutil
import threading
import time

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QComboBox, QTreeWidget

from darkloom.project import importing
from darkloom.project.importing import rescans
from support.labels import lay_out
from support.videos import write_video


def has_pictures(user, count):
    user.wait_until(lambda: len(user.find("Pictures").ids) == count)


def test_pictures_are_added_by_button_or_by_a_drop(user, folder, tmp_path):
    for name in "4567":
        (tmp_path / name).mkdir()
        (folder / f"{name}.png").rename(tmp_path / name / f"{name}.png")
    user.start(folder)
    user.will_pick(tmp_path / "4")
    user.choose("Add pictures", "A folder…")
    has_pictures(user, 5)
    archive = shutil.make_archive(tmp_path / "seven", "zip", tmp_path / "7")
    user.drop(tmp_path / "5", tmp_path / "gone", tmp_path / "6/6.png", archive)
    user.click("Add them")
    user.read("Added 3 pictures")
    assert "gone: does not exist" in user.text()
    has_pictures(user, 8)


def test_folders_are_rescanned_on_opening_and_on_request(user, folder, tmp_path):
    late = (folder / "7.png").rename(tmp_path / "7.png")
    user.start(folder)
    project = user.project.folder
    user.quit()
    late.rename(folder / "7.png")
    user.start(project)
    user.read("Added 1 picture.")
    has_pictures(user, 8)
    (folder / "0.txt").write_text("0 .5 .5 .2 .2")
    user.press("F5")
    user.read("Added 0 pictures, 1 box and 1 class.")


def test_a_dropped_zip_becomes_a_project_once(user, labelled_folder, tmp_path):
    archive = shutil.make_archive(tmp_path / "parts", "zip", labelled_folder)
    user.start()
    user.drop(archive)
    user.read("Added 8 pictures, 12 boxes")
    first = user.project.folder
    user.click("Projects")
    user.drop(archive)
    has_pictures(user, 8)
    assert (user.project.folder, first.name) == (first, "parts")


def test_a_dropped_video_gives_frames_at_the_chosen_rate(user, tmp_path):
    def choose(dialog):
        rate = dialog.findChild(QComboBox)
        rate.setCurrentIndex(rate.findText("2 a second"))
        QTest.keyClick(dialog, Qt.Key.Key_Return)

    noise = np.random.default_rng(0).integers(0, 255, (30, 48, 64, 3), np.uint8)
    user.start()
    user.will_answer(choose)
    user.drop(write_video(tmp_path / "belt.avi", list(noise), fps=10))
    has_pictures(user, 6)
    assert [p.frame_number // 5 for p in user.project.pictures()] == [*range(6)]


def test_an_empty_project_asks_for_pictures_only_while_none_are_coming(user, tmp_path, monkeypatch):
    def endless(video, folder, picking, on_progress):
        while True:
            on_progress("Reading the video", 1, 2)
            time.sleep(0.01)

    monkeypatch.setattr(importing, "extracted", endless)
    user.will_answer(lambda dialog: dialog.accept())
    user.start(write_video(tmp_path / "belt.avi", [np.zeros((48, 64, 3), np.uint8)], fps=10))
    user.read("The pictures appear here")
    user.click("Cancel")
    user.read("No pictures yet")


def test_a_huge_folder_can_be_labelled_while_it_is_read_and_the_reading_cancelled(
    user, folder, monkeypatch
):
    cancelled = threading.Event()

    def endless(path, format, on_progress, *_):
        try:
            while not cancelled.wait(0.01):
                on_progress("Reading labels", 1, 2)
        finally:
            cancelled.set()

    monkeypatch.setattr(rescans, "MOST_PICTURES_TO_WAIT_FOR", 4)
    monkeypatch.setattr(rescans, "FIRST_PICTURES", 2)
    with monkeypatch.context() as slow:
        slow.setattr(importing, "read_dataset", endless)
        user.start(folder)
        user.read("Reading labels")
        has_pictures(user, 8)
        user.click("Label")
        user.drag(10, 10, 60, 50)
        user.click("Cancel")
        user.wait_until(cancelled.is_set)
    user.quit()
    user.start(folder)
    user.read("Added 8 pictures")
    assert (user.project.summary().boxes, user.project.summary().splits["val"]) == (1, 1)


def test_the_report_leads_with_most_labels_and_a_click_opens_the_picture(user, folder):
    files = {"3.txt": "0 1 .5 .2 .2\n0 .5 1 .2 .2", "classes.txt": "cat", "raw.nef": "x"}
    user.start(lay_out(folder, files=files))
    user.read("2 labels on 1 picture")
    user.click("Show 2 notes")
    notes = user.find("Notes")
    user.click_at(notes.viewport(), notes.visualItemRect(notes.topLevelItem(0)).center())
    user.click_at(notes.viewport(), notes.visualItemRect(notes.topLevelItem(0).child(0)).center())
    user.wait_until(user.workspace.label.isVisible)
    user.read("3.png")


@pytest.mark.parametrize("way", ["opened", "added", "large"])
def test_an_encoding_is_chosen_by_its_preview_and_remembered(user, folder, monkeypatch, way):
    def choose(dialog):
        choices = dialog.findChild(QTreeWidget)
        choices.setCurrentItem(*choices.findItems("安全帽", Qt.MatchFlag.MatchExactly, 1))
        QTest.keyClick(dialog, Qt.Key.Key_Return)

    monkeypatch.setattr(rescans, "is_large", lambda _: way == "large")
    user.start(folder if way == "added" else None)
    lay_out(folder, files={"0.txt": "0 .5 .5 .2 .2", "classes.txt": "安全帽".encode("gbk")})
    user.press("F5") if way == "added" else user.drop(folder)
    user.will_answer(choose)
    user.read("classes.txt:1: does not say how its text is encoded.")
    user.click("Choose its encoding")
    user.read("1 box and 1 class")
    assert [info.name for info in user.project.classes()] == ["安全帽"]
    lay_out(folder, files={"1.txt": "0 .5 .5 .2 .2", "2.txt": "0 .5 .5 .2 .2"})
    user.press("F5")
    user.read("2 boxes")


def test_dropped_files_that_cannot_be_added_are_all_in_the_report(user, folder, tmp_path):
    card = lay_out(tmp_path / "card", "a.jpg", files={f"{n}.nef": "x" for n in range(4)})
    user.start(folder)
    user.drop(*card.iterdir())
    user.click("Add them")
    user.read("Save it as JPEG, PNG or TIFF. (4 files)")
