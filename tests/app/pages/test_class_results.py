"""The Results page, with a classifier that goes by colour and two planted errors."""

import threading

import msgspec
import pytest
from msgspec.structs import replace
from PySide6.QtTest import QTest

from darkloom.project import evaluating
from darkloom.project.edits import RenameClass
from darkloom.project.importing import import_source
from darkloom.project.project import Project
from darkloom_app.pages.train import page as train_page
from support.scoring import classifier_by_colour, classifier_run, write_tinted

NAMES = ("ant", "bee", "cat")


@pytest.fixture
def model(monkeypatch):
    model = classifier_by_colour(NAMES)
    monkeypatch.setattr(evaluating, "load_run", lambda *_, device: model)
    return model


@pytest.fixture
def run(user, model, tmp_path):
    """Among the bees, one picture is surely an ant, and one looks a little like a cat."""
    for channel, name in enumerate(NAMES):
        for file in (f"train/{name}/0.png", f"test/{name}/1.png", f"test/{name}/2.png"):
            write_tinted(tmp_path / "data" / file, channel, 120)
    write_tinted(tmp_path / "data/test/bee/faint.png", 2, 30)
    write_tinted(tmp_path / "data/test/bee/sure.png", 0, 210)
    with Project.create(tmp_path / "project") as project:
        import_source(project, tmp_path / "data", "classes")
        run = classifier_run(project, NAMES)
    user.start(tmp_path / "project")
    user.click("Results")
    user.read("Right on 6 of 8 pictures.")
    return run


def files_shown(user):
    grid = user.find("Crops of mistakes")
    return [grid.review.pictures[it].path.name for it in grid.mistakes["picture"]]


def test_the_surest_mistake_is_relabelled_in_one_click_and_that_is_undone(user, run):
    assert files_shown(user) == ["sure.png", "faint.png"]
    assert "75.0%\nAccuracy" in user.text() and not user.controls("Threshold")
    assert user.find("Kind").itemText(1) == "Likely label errors (1)"
    user.click("Label it “ant”")
    user.read("Right on 7 of 8 pictures.")
    assert "A model proposed 1 of the 8 labels" in user.text()
    assert user.find("Label it “cat”")
    user.click("Undo")
    user.read("Right on 6 of 8 pictures.")


def test_a_heat_map_is_made_in_the_background_for_the_chosen_answer(user, model, run):
    asked, heat_map = [], model.heat_map

    def watched(path, class_id):
        asked.append((path.name, class_id, threading.current_thread() is threading.main_thread()))
        return heat_map(path, class_id)

    model.heat_map = watched
    user.click_row("Crops of mistakes", 1)
    view = user.find("Heat map")
    user.wait_until(lambda: ("faint.png", 2, False) in asked and view.image)
    user.wait_until(lambda: view.image.pixelColor(2, 20).green() > 120)
    assert view.image.pixelColor(61, 20).green() < 30
    user.click_row("Crops of mistakes", 1, event=QTest.mouseDClick)
    user.wait_until(lambda: user.workspace.label.isVisible())


def test_classes_and_each_cell_of_the_confusion(user, run):
    user.click("Classes")
    bee = user.find("Scores by class").topLevelItem(2)
    assert [bee.text(n) for n in range(6)] == ["bee", "50.0%", "100.0%", "2", "2", "0"]
    assert not user.controls("Precision and recall") and not user.controls("Heat map")
    for cell, files in (((1, 2), ["faint.png"]), ((0, 0), ["1.png", "2.png"])):
        user.click("Confusion")
        matrix = user.find("Confusion matrix")
        assert matrix.lines == [0, 1, 2]
        user.click_at(matrix, matrix.cell(*cell, 3).center())
        assert sorted(files_shown(user)) == files
    assert user.controls("Heat map") and not user.controls("Label it “ant”")


def test_a_class_is_renamed_while_another_tab_shows(user, run):
    request = run.request()
    ids = tuple(it.id for it in user.project.classes())
    run.request_file.write_bytes(msgspec.json.encode(replace(request, class_ids=ids)))
    user.click("Classes")
    user.click("Images")
    user.workspace.document.apply(RenameClass(ids[0], "<b>R&D</b>"))
    user.click("Results")
    user.wait_until(lambda: user.find("Scores by class").topLevelItem(1).text(0) == "<b>R&D</b>")
    user.click("Mistakes")
    assert user.find("Label it “<b>R&D</b>”") and "Right on 6 of 8" in user.text()


def test_improve_goes_on_from_the_chosen_run(user, run, monkeypatch):
    asked = []
    monkeypatch.setattr(train_page.TrainPage, "_prepare", lambda _, it: asked.append(it.improve))
    user.click("Improve")
    assert asked == [str(run.folder)] and user.workspace.train.isVisible()
