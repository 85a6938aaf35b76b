"""A project of polygons on the command line."""

import zipfile

import pytest

from darkloom.project.project import Project
from darkloom.project.training import new_run
from darkloom.runs.bundle import pack
from darkloom.runs.bundle_import import bring_back
from darkloom.runs.monitor import RunMonitor
from darkloom.runs.request import Settings
from support.commands import darkloom
from support.runs import tiny_cfg
from support.wedges import labelled_wedges


@pytest.fixture
def project(tmp_path):
    darkloom("import", tmp_path / "project", labelled_wedges(tmp_path))
    return tmp_path / "project"


def test_without_the_flag_it_trains_boxes_and_names_the_flag(project, tmp_path):
    result = darkloom("train", project, "--model", tiny_cfg(tmp_path), "--steps", 1)
    assert "It learns boxes. To learn the labels' outlines, add --task segment" in result.stderr
    assert "mAP" in result.stdout and "outline mAP" not in result.stdout


def test_a_packed_run_of_outlines_trains_and_comes_back(project, tmp_path):
    with Project.open(project) as opened:
        run = new_run(opened, Settings(model=str(tiny_cfg(tmp_path)), steps=2, task="segment"))
    pack(run, tmp_path / "away.zip")
    with zipfile.ZipFile(tmp_path / "away.zip") as archive:
        archive.extractall(tmp_path / "server")
    darkloom("resume", tmp_path / "server/away")
    back = bring_back(tmp_path / "server/away/trained.zip", project / "runs")
    assert RunMonitor(back).history.best.scores.metrics[0].title == "outline mAP@0.5"
    assert "outline mAP@0.5:0.95" in darkloom("evaluate", project, "--run", back.folder).stdout
