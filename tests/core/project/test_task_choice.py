import pytest

from darkloom.datasets.records import Status
from darkloom.project.edits import SetStatus
from darkloom.project.edits.bulk_edits import AddBoxes
from darkloom.project.records import NewBox
from darkloom.project.task_choice import choose_task
from darkloom.runs.request import Settings
from darkloom.vision.shapes import RotatedBox
from support.labels import lay_out, project_of
from support.scoring import blank_run

TURNED = RotatedBox(20, 20, 10, 5, 30)


@pytest.fixture
def project(tmp_path):
    files = {"a.txt": "0 .5 .5 .9 .9", "classes.txt": "cat"}
    with project_of(tmp_path / "p", lay_out(tmp_path / "in", "a.jpg", files=files)) as project:
        yield project


def chosen(project, **settings):
    task, offered, reason = choose_task(project, Settings(**settings))
    return task.name, len(offered), reason


@pytest.mark.parametrize("untaught", [{"crowd": True}, {"score": 0.9}, {}])
def test_outlines_that_would_not_be_trained_on_allow_only_boxes(project, untaught):
    project.apply(AddBoxes([NewBox.of(1, 1, TURNED, **untaught)]))
    project.apply(SetStatus([1], Status.DONE if untaught else Status.UNLABELLED))
    blank_run(project.runs_folder / "run-001", ["a"], task="segment")
    assert chosen(project) == chosen(project, task="rotate") == ("detect", 1, "")


def test_a_damaged_run_leaves_the_choice_to_the_labels(project):
    project.apply(AddBoxes([NewBox.of(1, 1, TURNED)] * 2))
    run = blank_run(project.runs_folder / "run-001", ["a"], task="segment")
    assert chosen(project) == ("segment", 3, "As in run-001.")
    run.request_file.write_text("{")
    assert chosen(project) == ("rotate", 3, "Most of your labels are rotated boxes.")
