"""Giving whole pictures their classes, by clicks and keys."""

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from darkloom.datasets.records import LabelKind, Origin, Split
from darkloom.project.edits import AddClass, Compound, SetSplit
from darkloom.project.edits.class_edits import SetLabelKind
from darkloom.project.edits.picture_class_edits import SetPictureClass, SuggestClasses
from darkloom.project.records import ClassSuggestion
from darkloom_app.suggestions import suggester
from support.swatches import COLOURS, mixed_swatches
from support.user import LEFT, PLAIN, WORKER_PATIENCE_MS

COUNT, GRID = 72, "Pictures to label"
SHIFT, CTRL = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier


@pytest.fixture
def project(user, tmp_path):
    """All in train but the last, with ids in the order of the grid."""
    user.start(mixed_swatches(tmp_path / "swatches", COUNT))
    splits = SetSplit(range(1, COUNT), Split.TRAIN), SetSplit([COUNT], Split.VAL)
    steps = [SetLabelKind(LabelKind.CLASSES), *map(AddClass, COLOURS), *splits]
    user.workspace.document.apply(Compound(steps))
    return user.project


def settle(user):
    grid = user.find(GRID)
    user.wait_until(lambda: user.workspace.label.views.is_settled)
    return grid


def open_grid(user):
    user.click("Label")
    return settle(user)


def classes(project):
    return {it.id: it.class_id for it in project.pictures() if it.class_id}


def selected(grid):
    return sorted(grid.selected_ids().tolist())


def suggest(user, suggestions):
    change = user.project.apply(
        SuggestClasses({id: ClassSuggestion(*it, "run") for id, it in suggestions.items()})
    )
    user.workspace.document.take_in(change.touched)


def test_a_project_without_labels_can_change_its_kind(user, folder):
    user.start(folder)
    user.click("Label")
    user.click("Sort whole pictures instead")
    settle(user)
    assert user.find("Label")._icon == "tag"
    user.press("Ctrl+Z")
    assert user.canvas and not user.controls(GRID) and user.find("Label")._icon == "bounding-box"
    user.press("Ctrl+Y")
    settle(user)
    user.press("C")
    user.type("cat")
    user.press("Return")
    assert classes(user.project) == {1: 1}
    user.wait_until(lambda: not user.controls("Find objects instead"))
    user.press("Left", "Del")
    user.click("Find objects instead")
    assert user.canvas and user.project.label_kind == LabelKind.SHAPES


def test_keys_label_the_selection_and_move_on(user, project):
    grid = open_grid(user)
    user.press("1", "2")
    assert classes(project) == {1: 1, 2: 2} and selected(grid) == [3]
    user.click_row(GRID, 5, modifier=CTRL)
    user.press("3")
    assert selected(grid) == [4]
    user.press("Shift+Right", "1")
    assert classes(project) == {1: 1, 2: 2, 3: 3, 6: 3, 4: 1, 5: 1} and selected(grid) == [7]
    user.press("Ctrl+Z")
    assert selected(grid) == [4, 5] and len(classes(project)) == 4
    user.click_row(GRID, 0)
    user.click_row(GRID, 2, modifier=SHIFT)
    user.press("Del")
    assert classes(project) == {6: 3}
    user.press("Return")
    user.read("no suggestion here")
    user.press("Ctrl+A", "2")
    user.read("Every picture is done")
    assert {it.class_origin for it in project.pictures()} == {Origin.PERSON}


def test_a_drag_selects_and_a_click_on_a_class_labels_but_renaming_does_not(user, project):
    grid = open_grid(user)
    columns = grid.viewport().width() // grid.gridSize().width()
    corners = (grid.visualRect(grid.model().index(row, 0)).center() for row in (1, columns + 2))
    start, end = (grid.viewport().mapTo(user.window, it) for it in corners)
    handle = user.window.windowHandle()
    QTest.mousePress(handle, LEFT, PLAIN, start)
    for point in (start + QPoint(20, 20), end):
        QTest.mouseMove(handle, point)
    QTest.mouseRelease(handle, LEFT, PLAIN, end)
    user.click_row("Classes", 1)
    expected = dict.fromkeys([2, 3, columns + 2, columns + 3], 2)
    assert classes(project) == expected
    user.click_row("Classes", 0, event=QTest.mouseDClick)
    user.type("navy")
    user.press("Return")
    assert classes(project) == expected and project.classes()[0].name == "navy"


def test_errors_and_suggestions_come_first_and_a_screenful_is_accepted(user, project):
    user.workspace.document.apply(SetPictureClass([1, 2], 1))
    suggest(user, {2: (2, 0.9), COUNT: (1, 1)} | {n: (2 - n % 2, n / 100) for n in range(9, 69)})
    grid = open_grid(user)
    assert grid.ids[:4].tolist() == [2, 67, 65, 63] and grid.ids[-2:].tolist() == [COUNT, 1]
    in_sight = grid.ids[grid.rows_wholly_in_sight()].tolist()
    user.press("Ctrl+Return")
    assert sorted(classes(project)) == sorted([1, *in_sight]) and len(in_sight) > 12
    assert grid.rows_wholly_in_sight()[0] == grid.row == len(in_sight)
    user.click("Likely errors")
    assert settle(user).ids.tolist() == [2]
    user.click("Keep its class, next")
    settle(user)
    user.press("R")
    user.read("No likely error has been found")
    user.click("Show all")
    settle(user)
    user.press("Ctrl+A", "Return")
    assert sorted(classes(project)) == [1, 2, *range(9, 69)] and classes(project)[2] == 1
    assert {it.class_origin for it in project.pictures(range(9, 69))} == {Origin.MODEL}


def test_tiles_in_sight_stay_while_suggestions_arrive(user, project):
    grid = open_grid(user)
    user.click_row(GRID, 3)
    seen = len(grid.rows_in_sight())
    suggest(user, {7: (1, 0.5), 70: (1, 0.9)})
    settle(user)
    assert grid.ids[: seen + 1].tolist() == [*range(1, seen + 1), 70] and selected(grid) == [4]
    user.click("Sort again")
    assert settle(user).ids[:3].tolist() == [70, 7, 1]


def test_a_picture_opened_from_another_page_is_selected_and_can_be_enlarged(user, project):
    user.workspace.images.picture_wanted.emit(70, None)
    grid = settle(user)
    assert selected(grid) == [70] and grid.row in grid.rows_wholly_in_sight()
    user.press("Space")
    large = user.find("Large picture")
    user.wait_until(lambda: large.picture and large.picture.pixels.mean((0, 1)).argmax() == 0)
    user.press("1")
    user.wait_until(lambda: large.picture and large.picture.pixels.mean((0, 1)).argmax() == 1)
    user.press("Esc")
    assert not large.isVisible() and classes(project) == {70: 1}


def test_a_few_labels_bring_suggestions_for_the_rest(user, project, monkeypatch):
    monkeypatch.setattr(suggester, "INTERVAL_MS", 50)
    open_grid(user)
    user.read("Needs a model to start from")
    user.choose("Choose", "Start from scratch, which learns more slowly")
    user.read("Needs 3 train pictures", WORKER_PATIENCE_MS)
    user.press(*"123" * 3, "Esc")

    def suggested():
        return [it.suggestion and it.suggestion.class_id for it in project.pictures()[10:]]

    user.wait_until(lambda: suggested() == [*(n % 3 + 1 for n in range(10, COUNT - 1)), None])
    assert len(classes(project)) == 9
