import json
import shutil

import pytest

from darkloom.datasets.formats import export_dataset
from darkloom.project.edits import AddClass
from darkloom.project.mirroring import read_mirror
from darkloom.project.project import Project
from darkloom.project.training import new_run
from darkloom.runs.request import Settings
from support.blocks import blocks_dataset
from support.commands import darkloom
from support.runs import tiny_cfg


@pytest.fixture
def project(tmp_path):
    export_dataset(blocks_dataset(tmp_path / "drawn"), tmp_path / "labelled", "coco")
    darkloom("import", tmp_path / "project", tmp_path / "labelled")
    with Project.open(tmp_path / "project") as project:
        yield project


def start(project, **settings):
    model = str(tiny_cfg(project.folder.parent))
    return new_run(project, Settings(steps=1, model=model, **settings))


def test_a_no_outlasts_its_run_and_new_classes(project):
    shutil.rmtree(start(project, mirror=False).folder)
    project.apply(AddClass("red"))
    request = start(project).request()
    assert not request.recipe.augmentation.flip and "as you chose" in request.sentence


def test_a_yes_says_nothing_of_later_classes(project):
    start(project, mirror=True)
    assert read_mirror(project) is True
    project.apply(AddClass("7"))
    assert not start(project).request().recipe.augmentation.flip
    assert read_mirror(project) is None


@pytest.mark.parametrize(("mirror", "answer"), [(False, False), (True, None)])
def test_only_a_no_is_taken_from_a_run_of_the_first_format(project, mirror, answer):
    """Its window sent a yes without being asked."""
    file = start(project).request_file
    stored = json.loads(file.read_text()) | {"format": 1}
    stored["settings"]["mirror"] = stored["recipe"]["variety"]["mirror"] = mirror
    file.write_text(json.dumps(stored))
    assert read_mirror(project) is answer
