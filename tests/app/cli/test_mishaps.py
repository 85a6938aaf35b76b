"""Full and read-only disks, and files that go or move: a clear message, and no damage."""

import json
import shutil
import subprocess
import sys

import pytest

from darkloom.datasets.formats import export_dataset
from darkloom.errors import FileError
from darkloom.project import backups, restoring
from darkloom.project.project import Project
from darkloom.project.training import new_run
from darkloom.runs import events
from darkloom.runs.folder import list_runs
from darkloom.runs.launch import claim
from darkloom.runs.monitor import RunMonitor
from darkloom.runs.request import Settings
from darkloom.runs.worker import work
from support.blocks import blocks_dataset
from support.commands import answer, darkloom, refusal
from support.disks import all_bytes, dump, filled, read_only, small_disk
from support.labels import lay_out, numbered, project_of
from support.runs import tiny_cfg

PAGE = 4096


def blames_the_disk(result):
    return result.exit_code == 2 and ("disk" in result.stderr or "No space" in result.stderr)


def stop_at_first_point(run):
    def listen(event):
        if isinstance(event, events.Progress):
            run.send("stop")

    claim(run)
    assert work(run, listen).reason == "stopped"


def make_project(home):
    """Beside its pictures. Its first run was stopped, and its second, the same, has ended."""
    export_dataset(blocks_dataset(home / "drawn", test=2), home / "all/pictures", "coco")
    with project_of(home / "all/project", home / "all/pictures") as project:
        settings = Settings(model=str(tiny_cfg(home)), steps=8, threads=1)
        stop_at_first_point(new_run(project, settings))
        darkloom("resume", new_run(project, settings).folder)
    (home / "tiny.cfg").unlink()
    return project.folder


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return make_project(tmp_path_factory.mktemp("original")).parent


@pytest.fixture
def project(original, tmp_path):
    project = shutil.copytree(original, tmp_path / "here") / "project"
    Project.open(project).close()
    return project


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path / "disk") as disk:
        yield disk


def resumes_to_the_same_weights(project):
    darkloom("resume", project / "runs/run-001")
    return len({run.last_weights.read_bytes() for run in list_runs(project / "runs")}) == 1


@pytest.mark.parametrize("packing", ["folder", "zip"])
def test_an_import_onto_a_full_disk_adds_all_or_nothing(project, disk, tmp_path, packing):
    source = lay_out(tmp_path / "more", *numbered(3), files={"0.txt": "0 .5 .5 .2 .2"})
    source = shutil.make_archive(source, "zip", source) if packing == "zip" else source
    project = shutil.copytree(project, disk / "project")
    before = answer("info", project)
    for pages in range(0, 200, 3):
        with filled(disk, leaving=pages * PAGE):
            result = darkloom("import", project, source, status=None)
        if result.exit_code == 0:
            break
        assert blames_the_disk(result), result.output
        assert answer("info", project) == before and not list(project.glob("media/*"))
    assert pages > 9 and answer("info", project)["images"] == 18 + 3


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_an_import_past_a_quota_adds_nothing(project, tmp_path):
    code = (
        "import resource; from darkloom_app.cli import main;"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (33_000, 33_000)); main()"
    )
    source, before = lay_out(tmp_path / "more", *numbered(3)), answer("info", project)
    command = [sys.executable, "-B", "-c", code, "import", project, source]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 2 and "your share of it is full" in result.stderr
    assert answer("info", project) == before


def test_a_run_that_fills_the_disk_says_so_and_resumes_as_if_it_had_not(project, disk):
    project = shutil.copytree(project, disk / "project")
    run = list_runs(project / "runs")[-1]
    checkpoint = run.state_file.read_bytes()
    for pages in (0, 1, 2, 3, len(checkpoint) // PAGE - 2):
        with filled(disk, leaving=pages * PAGE):
            assert blames_the_disk(darkloom("resume", run.folder, status=2))
            monitor = RunMonitor(run)
            assert monitor.state.can_resume
            assert any(word in monitor.message for word in ("Stopped", "disk", "No space"))
        assert run.state_file.read_bytes() == checkpoint and not list(run.folder.glob(".*.part"))
    assert resumes_to_the_same_weights(project)


def test_a_run_that_cannot_even_report_a_full_disk_is_explained(project, disk):
    run = list_runs(shutil.copytree(project, disk / "project") / "runs")[-1]
    events.EventWriter(run.events_file).write(events.Started(run.control().launched))
    assert "disk is full" not in RunMonitor(run).message
    with filled(disk):
        assert "disk is full" in RunMonitor(run).message


def test_backing_up_and_restoring_on_a_full_disk_change_nothing(project, disk):
    path = shutil.copytree(project, disk / "project") / "darkloom.db"
    backups.back_up(path)
    [backup] = backups.list_backups(path.parent)
    darkloom("info", path)  # It learns where its pictures are, so there is something to back up.
    before = dump(path)
    for pages in (0, 10, 40, 60):
        with filled(disk, leaving=pages * PAGE):
            with pytest.raises(FileError, match=r"disk|No space"):
                backups.back_up(path)
            with pytest.raises(FileError, match=r"disk|No space"):
                restoring.restore(path.parent, backup)
        assert dump(path) == before and list(backup.path.parent.iterdir()) == [backup.path]


def test_a_read_only_project_is_read_and_never_changed(project, tmp_path):
    before, run = all_bytes(project), project / "runs/run-001"
    pictures = project.parent / "pictures"
    with read_only(project.parent):
        assert answer("info", project)["boxes"] == 36
        darkloom("export", project, tmp_path / "out", "--format", "voc")
        darkloom("evaluate", project)
        darkloom("detect", run, next(pictures.rglob("*.png")))
        assert "is read-only" in refusal("import", project, pictures)
        assert "is read-only" in refusal("train", project, "--steps", 1)
        assert "cannot be written" in refusal("resume", run)
        assert "cannot be made" in refusal("import", project.parent / "new", pictures)
    assert all_bytes(project) == before
    assert resumes_to_the_same_weights(project)


@pytest.mark.parametrize(
    "moves",
    [
        [("all/project", "far/away/project")],
        [("all/project", "far/away/project"), ("all/pictures", "far/away/pictures")],
        [("all/project", "far/away/project"), ("all/pictures", "données"), ("données", "far/2")],
    ],
    ids=["alone", "together", "apart"],
)
def test_a_moved_projects_runs_resume_evaluate_and_detect(tmp_path, moves):
    def scores(project):
        report = answer("evaluate", project)
        return report["images"], report["map50"], report["map50_95"]

    before, moved = scores(make_project(tmp_path)), tmp_path / "far/away/project"
    moved.parent.mkdir(parents=True)
    for old, new in moves:
        (tmp_path / old).rename(tmp_path / new)
        if not new.startswith("far/away"):
            darkloom("import", moved, tmp_path / new)
    assert resumes_to_the_same_weights(moved) and scores(moved) == before
    run = list_runs(moved / "runs")[-1]
    assert RunMonitor(run).history.notes == []
    with Project.open(moved) as project:
        assert run.learnt_from() == {it.path for it in project.pictures() if it.split == "train"}
    picture = next(tmp_path.rglob("*.png"))
    found = answer("detect", moved / "runs/run-001", picture, "--threshold", 0.001)
    assert found[0]["detections"]


def test_pictures_deleted_during_training_are_named_and_keep_their_labels(tmp_path):
    export_dataset(blocks_dataset(tmp_path / "drawn", train=200), tmp_path / "pictures", "coco")
    with project_of(tmp_path / "project", tmp_path / "pictures") as project:
        model = str(tiny_cfg(tmp_path))
        run = new_run(project, Settings(model=model, steps=60, batch=2, mosaic=False, threads=1))
        before, doomed = project.dataset(), [it.path for it in project.pictures()[::2]]

        def delete(event):
            while isinstance(event, events.Progress) and doomed:
                doomed.pop().unlink()

        assert work(run, delete).reason == "finished"
        note = RunMonitor(run).history.notes[0]
        assert note.startswith("Left out") and ".png: cannot be read" in note
        assert project.dataset() == before


def test_a_newer_run_is_refused_by_every_command_and_left_untouched(project, tmp_path):
    run = list_runs(project / "runs")[0]
    run.request_file.write_text(json.dumps({"format": 999, "settings": "of another shape"}))
    before, picture = all_bytes(run.folder), next(tmp_path.rglob("*.png"))
    for command in [
        ("resume", run.folder),
        ("evaluate", project),
        ("detect", run.folder, picture),
        ("deploy", run.folder, tmp_path / "out"),
        ("train", project, "--steps", 1, "--improve", run.folder),
    ]:
        assert "newer Darkloom" in refusal(*command), command
    assert "newer Darkloom" in RunMonitor(run).message and all_bytes(run.folder) == before
