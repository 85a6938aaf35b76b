"""Choosing between boxes, outlines and rotated boxes on the Train page."""

import pytest

from darkloom.project.training import new_run
from darkloom.runs.events import EventWriter, Preview, PreviewRow
from darkloom.runs.request import Settings
from support.runs import tiny_cfg
from support.scoring import scored_run
from support.wedges import labelled_wedges


@pytest.fixture
def wedges(user, tmp_path):
    user.start(labelled_wedges(tmp_path))
    user.wait_until(lambda: user.workspace.document.summary.boxes == 6)
    user.click("Train")


def offered(user):
    choice = user.find("Learn")
    return [choice.itemText(row) for row in range(choice.count())], choice.currentText()


def sample_outlines(user):
    return {bool(it.outline) for cell in user.find("Training pictures").cells for it in cell.shapes}


def test_the_labels_choose_then_the_user_then_the_latest_run(user, wedges, started):
    user.read("Most of your labels are polygons.")
    assert offered(user) == (["Boxes", "Outlines", "Rotated boxes"], "Outlines")
    user.wait_until(lambda: sample_outlines(user) == {True})
    user.choose("Learn", "Boxes")
    user.wait_until(lambda: sample_outlines(user) == {False})
    user.choose("Learn", "Rotated boxes")
    user.click("Advanced")
    user.choose("Model", "scratch")
    user.wait_until(lambda: "[yolo_angle]" in user.find("Cfg").toPlainText())
    user.click("Use these settings")
    user.click("Start training")
    user.read("As in run-001.")
    assert started[0].task().name == "rotate" and offered(user)[1] == "Rotated boxes"


def test_improve_keeps_its_runs_task_unless_another_is_chosen(user, wedges, started, tmp_path):
    def improve(run, by):
        started.clear()
        by()
        user.wait_until(lambda: started)
        assert started[0].request().settings.improve == str(run.folder)
        user.read(f"As in {started[0].name}.")
        return started[0].task().name

    run = new_run(user.project, Settings(model=str(tiny_cfg(tmp_path)), steps=1, task="rotate"))
    run.best_weights.touch()
    user.workspace.runs.look_now()
    user.read("As in run-001.")
    user.choose("Learn", "Outlines")
    assert improve(run, by=lambda: user.click("Improve")) == "segment"
    assert improve(run, by=lambda: user.workspace.results.improve_wanted.emit(run)) == "rotate"


def test_a_run_shows_its_outlines_and_ghosts_only_a_run_of_its_own_task(user, wedges, tmp_path):
    for task in ("segment", "detect", "segment"):
        run = scored_run(user.project, task, 0.5)
    run.preview_file(0).write_bytes((tmp_path / "drawn/0.png").read_bytes())
    found = PreviewRow(0, 0.9, parts=((((0, 0), (1000, 0), (0, 1000)),),))
    EventWriter(run.events_file).write(Preview(((found,),)))
    user.workspace.runs.look_now()
    user.read("run-003 · outlines")
    user.read("╌ run-001")
    user.read("Outline mAP@0.5 on validation")
    user.wait_until(lambda: user.find("Validation pictures").cells)
    assert user.find("Validation pictures").cells[0].shapes[0].outline.area == 0.5
