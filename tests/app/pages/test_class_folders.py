"""Folders that may be classes, and the Images page of a project that is labelled with classes."""

import shutil

import pytest
from PySide6.QtWidgets import QAbstractButton, QComboBox

from darkloom.datasets.records import LabelKind
from darkloom.project import library
from darkloom.project.importing import rescans
from darkloom_app.widgets.count_list import CountList
from support.blocks import draw_blocks
from support.swatches import COLOURS, sorted_swatches, write_swatch
from support.videos import write_video

AS_CLASSES = "Sort pictures into these 3 classes"


@pytest.fixture
def swatches(tmp_path):
    return sorted_swatches(tmp_path / "swatches", 4)


def will_click(user, words, listed=None):
    def answer(dialog):
        if listed:
            assert {it.name: it.number for it in dialog.findChild(CountList).entries} == listed
        next(it for it in dialog.findChildren(QAbstractButton) if it.text() == words).click()

    user.will_answer(answer)


def wait_for_classes(user, expected):
    def counts():
        return {it.name: it.label_count for it in user.workspace.document.classes}

    user.wait_until(lambda: user.workspace and counts() == expected)


@pytest.fixture
def project(user, swatches):
    user.start()
    will_click(user, AS_CLASSES)
    user.drop(swatches)
    wait_for_classes(user, dict.fromkeys(COLOURS, 4))
    return user.project


@pytest.mark.parametrize("way", ["large folder", "zip", "each folder"])
def test_class_folders_are_asked_about_once(user, swatches, monkeypatch, way):
    monkeypatch.setattr(rescans, "MOST_PICTURES_TO_WAIT_FOR", 5)
    archive = swatches.with_name("packed.zip")
    shutil.make_archive(archive.with_suffix(""), "zip", swatches)
    paths = {"zip": [archive], "each folder": sorted(swatches.iterdir())}.get(way, [swatches])
    user.start()
    will_click(user, AS_CLASSES, dict.fromkeys(COLOURS, 4))
    for _ in range(2):
        user.drop(*paths)
        wait_for_classes(user, dict.fromkeys(COLOURS, 4))
        names = {it.id: it.name for it in user.project.classes()}
        assert all(it.path.parent.name == names[it.class_id] for it in user.project.pictures())
        user.wait_until(lambda: not user.workspace.images.sources.is_busy)
        user.click("Projects")
    assert len(list(library.library_folder().iterdir())) == 1


def test_they_may_be_just_pictures_and_a_cancel_makes_nothing(user, swatches):
    answers = []
    user.start()
    user.will_answer(lambda dialog: (dialog.reject(), answers.append("no")))
    user.drop(swatches)
    user.wait_until(lambda: answers)
    assert not user.workspace and not library.library_folder().exists()
    will_click(user, "Just pictures, to draw boxes on")
    user.drop(swatches)
    user.find("Objects")
    assert user.project.label_kind == LabelKind.SHAPES and not user.project.classes()


def test_adding_class_folders_turns_a_project_without_labels_to_classes(user, folder, swatches):
    user.start(folder)
    user.click("Objects")
    user.drop(swatches)
    will_click(user, AS_CLASSES)
    user.click("Add them")
    wait_for_classes(user, dict.fromkeys(COLOURS, 4))
    assert not user.controls("Objects") and user.find("Pictures")
    assert [it.text() for it in user.find("Export labels").menu().actions()] == [
        "A folder for each class"
    ]

    write_swatch(more := folder.parent / "more" / "red" / "new.png", "red", 99)
    user.drop(more.parent)
    will_click(user, "Sort pictures into this class")
    user.click("Add them")
    wait_for_classes(user, {"blue": 4, "green": 4, "red": 5})


def test_images_sets_filters_and_charts_classes_without_a_word_of_boxes(user, project):
    user.click_row("Pictures", 0)
    user.press("3")
    wait_for_classes(user, {"blue": 3, "green": 4, "red": 5})
    user.click_row("Classes", 2)
    user.read("5 of 12 pictures")
    order = user.find("Order")
    said = [user.text(), *map(order.itemText, range(order.count()))]
    user.click("Charts")
    user.read("5 labelled pictures")
    assert [(name, sum(counts)) for _, name, counts in user.find("Class balance").rows] == [
        ("red", 5)
    ]
    said.append(user.text())
    user.click("Health")
    user.wait_until(lambda: user.workspace.images.checkup.is_fresh)
    assert "box" not in " ".join([*said, user.text()]).lower()


def test_the_frames_of_a_video_can_all_get_one_class(user, project, tmp_path):
    def choose_green(dialog):
        choice = next(it for it in dialog.findChildren(QComboBox) if it.accessibleName() == "Class")
        choice.setCurrentText("They all show “green”")
        dialog.accept()

    user.will_answer(choose_green)
    write_video(tmp_path / "clip.avi", [draw_blocks(seed)[0] for seed in range(4)], fps=1)
    user.drop(tmp_path / "clip.avi")
    user.wait_until(lambda: user.workspace.document.summary.pictures > 12)
    assert {it.class_id for it in project.pictures() if it.group} == {2}
