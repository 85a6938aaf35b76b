import math
import shutil
import subprocess
import sys

import pytest
from msgspec.structs import replace

from darkloom.datasets.records import Status
from darkloom.datasets.splits import TooFewLabels
from darkloom.errors import DarkloomError, FileError
from darkloom.files import remove_drafts
from darkloom.models import zoo
from darkloom.runs import creation
from darkloom.runs.folder import Run, list_runs
from darkloom.runs.launch import delete_run
from darkloom.runs.monitor import RunMonitor, RunState
from darkloom.runs.request import Settings
from support.blocks import blocks_dataset
from support.runs import tiny_run


def test_a_run_freezes_its_request_and_the_labelled_pictures(tmp_path, dataset):
    unlabelled = replace(dataset.pictures[0], status=Status.UNLABELLED)
    run = tiny_run(tmp_path, replace(dataset, pictures=(*dataset.pictures, unlabelled)), steps=7)
    files = sorted(path.name for path in run.folder.iterdir())
    assert files == ["dataset.json", "model.cfg", "model.names", "run.json", "trained-on.msgpack"]
    assert Run.open(run.folder).request().settings.steps == 7
    assert [(p.path, p.split, p.annotations) for p in run.dataset().pictures] == [
        (p.path, p.split, p.annotations) for p in dataset.pictures
    ]
    assert run.names.read_text() == "green\nblue\n"
    assert "classes=2" in run.cfg.read_text()


def test_runs_are_listed_newest_first_whatever_their_names(tmp_path, dataset):
    first, second, third = (tiny_run(tmp_path, dataset) for _ in range(3))
    assert [first.name, second.name, third.name] == ["run-001", "run-002", "run-003"]
    runs_folder = first.folder.parent
    first.folder.rename(runs_folder / "the good one")
    (runs_folder / "notes").mkdir()
    assert [run.name for run in list_runs(runs_folder)] == ["run-003", "run-002", "the good one"]
    assert list_runs(tmp_path / "nowhere") == []


@pytest.mark.parametrize(
    ("pictures", "moved", "pictures_now"),
    [
        ("site/project/media", "site/project", "far/away/media"),
        ("site/pictures", "site/project", "site/pictures"),
        ("site/pictures", "site", "far/away/pictures"),
    ],
)
def test_a_moved_run_finds_its_pictures(tmp_path, pictures, moved, pictures_now):
    run = tiny_run(tmp_path / "site", blocks_dataset(tmp_path / pictures))
    (tmp_path / "far").mkdir()
    (tmp_path / moved).rename(tmp_path / "far/away")
    blocks_dataset(tmp_path / "site/project/media")  # Another project takes the old place.
    moved_run = Run.open(tmp_path / "far/away" / run.folder.relative_to(tmp_path / moved))
    assert {p.path.parent for p in moved_run.dataset().pictures} == {tmp_path / pictures_now}


def test_a_run_taken_out_of_its_project_still_finds_the_media(tmp_path):
    run = tiny_run(tmp_path, blocks_dataset(tmp_path / "project/media"))
    taken = Run.open(run.folder.rename(tmp_path / "desktop"))
    assert all(picture.path.is_file() for picture in taken.dataset().pictures)


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"format": 99}', "newer Darkloom"), ('{"format": 1}', "damaged"), ("{", "damaged")],
)
def test_a_run_that_cannot_be_understood_is_listed_but_refused(run, text, message):
    run.request_file.write_text(text)
    with pytest.raises(FileError, match=message):
        Run.open(run.folder)
    monitor = RunMonitor(*list_runs(run.folder.parent))
    assert monitor.state == RunState.FAILED and message in monitor.message


def test_a_request_that_cannot_be_met_leaves_no_run(tmp_path, dataset, monkeypatch):
    runs_folder = tmp_path / "project/runs"
    with pytest.raises(zoo.DownloadError):
        creation.create_run(runs_folder, dataset, Settings(steps=1))
    with pytest.raises(TooFewLabels):
        tiny_run(tmp_path, replace(dataset, pictures=dataset.pictures[-2:]))
    with pytest.raises(DarkloomError, match="abacus"):
        tiny_run(tmp_path, dataset, device="abacus")

    def full_disk(path, data):
        raise FileError(path, "cannot be written: No space left on device.")

    monkeypatch.setattr(creation, "write_bytes", full_disk)
    with pytest.raises(FileError, match="No space"):
        tiny_run(tmp_path, dataset)
    assert list(runs_folder.iterdir()) == []


def test_a_model_on_this_machine_replaces_one_that_cannot_be_downloaded(
    tmp_path, dataset, real_data, monkeypatch
):
    monkeypatch.setenv("DARKLOOM_MODELS", str(real_data / "models"))
    night = Settings(minutes=480)
    request = creation.create_run(tmp_path, dataset, night, probe=lambda *_: 4.0).request()
    assert request.model_name == "yolox-nano"
    assert "yolox_tiny" in request.notes[0] and request.speed == 4
    with pytest.raises(zoo.DownloadError):
        creation.create_run(tmp_path, dataset, Settings(steps=1, model="yolov7-tiny"))


def test_a_run_can_be_renamed_measured_and_deleted(run):
    run.rename("  Gears,\n<b>take</b> 2 ")
    assert (run.title(), run.name) == ("Gears, <b>take</b> 2", "run-001")
    assert run.disk_bytes() == sum(len(path.read_bytes()) for path in run.folder.iterdir())
    run.rename("")
    assert run.title() == "run-001"
    with run.lock(), pytest.raises(FileError, match="Stop it first"):
        delete_run(run)
    with pytest.raises(FileError, match="not a run folder"):
        delete_run(Run(run.folder.parent))
    delete_run(run)
    assert list(run.folder.parent.iterdir()) == []


def test_what_a_killed_deletion_leaves_is_no_run_and_goes_with_the_drafts(run, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", lambda folder: None)
        delete_run(run)
    runs = run.folder.parent
    assert (list_runs(runs), len([*runs.iterdir()])) == ([], 1)
    remove_drafts(runs, older_than=math.inf)
    assert [*runs.iterdir()] == []


def test_background_runs_are_kept_apart_from_the_users(tmp_path, dataset):
    own, background = tiny_run(tmp_path, dataset), tiny_run(tmp_path, dataset, background=True)
    assert list_runs(own.folder.parent) == [own]
    assert list_runs(own.folder.parent, background=True) == [background]


def test_watching_and_launching_runs_needs_no_engine_and_training_no_database():
    script = """
import sys, darkloom_app.cli, darkloom.runs.launch, darkloom.runs.worker
assert not {"numba", "cv2", "PySide6"} & set(sys.modules)
import darkloom.runs.creation
assert "numba" not in sys.modules
import darkloom.runs.worker.loop
assert not {"sqlalchemy", "PySide6"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
