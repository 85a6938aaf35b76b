"""A run's journey to another computer and back."""

import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from darkloom.datasets.records import Dataset, Split
from darkloom.errors import Cancelled, DarkloomError
from darkloom.models.network import Network
from darkloom.runs import events
from darkloom.runs.bundle import pack, pack_results
from darkloom.runs.bundle_import import bring_back
from darkloom.runs.creation import create_run
from darkloom.runs.folder import Run, list_runs
from darkloom.runs.launch import change_device, claim
from darkloom.runs.monitor import RunMonitor, RunState
from darkloom.runs.request import Settings
from darkloom.runs.worker import work
from support.blocks import blocks_dataset
from support.runs import tiny_cfg, tiny_run

SERVER = """
import sys
sys.modules.update(dict.fromkeys(["PySide6", "sqlalchemy", "alembic", "mpi4py"]))
from darkloom_app.cli import main
main()
"""


def train(run, stop_at=None):
    def listen(event):
        if isinstance(event, events.Progress) and stop_at and event.step >= stop_at:
            run.send("stop")

    claim(run)
    return work(run, listen)


def unzip(path, folder):
    with zipfile.ZipFile(path) as archive:
        archive.extractall(folder)
    return Run(folder / path.stem)


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_new_run_trains_with_nothing_but_its_pack(tmp_path):
    home = tmp_path / "home sweet home"
    dataset, cfg = blocks_dataset(home / "pictures", test=2), tiny_cfg(home / "model")
    Network.load(cfg).save(weights := cfg.with_suffix(".weights"))
    settings = Settings(model=str(cfg), weights=str(weights), steps=6, threads=1)
    run, twin = (create_run(home / "project/runs", dataset, settings) for _ in range(2))
    change_device(run, "cuda:7")
    packed = pack(run, tmp_path / "journey.zip")
    train(twin)
    away = unzip(tmp_path / "journey.zip", tmp_path / "server")
    assert packed == (len(dataset.pictures) - 2, [])
    assert not any(b"sweet" in content for content in snapshot(away.folder).values())

    hidden = home.rename(tmp_path / "out of reach")
    command = [sys.executable, "-P", "-c", SERVER, "resume", "."]
    env = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    result = subprocess.run(command, cwd=away.folder, env=env, capture_output=True, text=True)
    assert result.returncode == 0 and "trained.zip" in result.stderr, result.stderr
    assert "The GPU cannot be used, so the CPU is." in result.stderr
    hidden.rename(home)

    before = snapshot(run.folder)
    back = bring_back(away.folder / "trained.zip", run.folder.parent)
    assert snapshot(run.folder) == before and RunMonitor(run).state == RunState.STOPPED
    assert back.last_weights.read_bytes() == twin.last_weights.read_bytes()
    assert back.dataset() == run.dataset() and back.title() == "run-001, brought back"
    monitor = RunMonitor(back)
    assert monitor.state == RunState.FINISHED and monitor.history.best.step == 6
    assert back.preview_file(0).is_file() and list_runs(run.folder.parent)[0] == back
    assert len(list(run.folder.parent.iterdir())) == 3


def test_a_stopped_run_goes_on_there_and_again_at_home(tmp_path, dataset):
    run, twin = (tiny_run(tmp_path, dataset, steps=8) for _ in range(2))
    train(twin)
    train(run, stop_at=1)
    pack(run, tmp_path / "rest.zip")
    away = unzip(tmp_path / "rest.zip", tmp_path / "server")
    assert train(away, stop_at=1).reason == "stopped"
    back = bring_back(away.request_file, run.folder.parent)
    first, then = (RunMonitor(it).history.progress for it in (run, back))
    assert then[: len(first)] == first and len(then) > len(first)
    assert train(back).reason == train(away).reason == "finished"
    assert back.last_weights.read_bytes() == twin.last_weights.read_bytes()
    assert bring_back(away.folder, run.folder.parent).title() == f"{back.title()} 2"


def test_a_run_that_was_scored_before_any_step_comes_back(tmp_path, run):
    """As a classifier's probe is."""
    pack(run, tmp_path / "out.zip")
    train(away := unzip(tmp_path / "out.zip", tmp_path / "server"))
    past = events.EventReader(away.events_file).read()
    stepless = (it for it in past if not isinstance(it, events.Progress))
    away.events_file.write_bytes(events.as_lines(stepless))
    assert RunMonitor(bring_back(away.folder, run.folder.parent)).history.best


def test_a_cancelled_packing_leaves_the_old_zip_and_no_draft(tmp_path, run):
    def cancel(activity, done, total):
        if activity == "Packing the model":
            raise Cancelled

    (out := tmp_path / "out" / "run.zip").parent.mkdir()
    out.write_bytes(b"old")
    with pytest.raises(Cancelled):
        pack(run, out, cancel)
    assert snapshot(out.parent) == {out: b"old"}


def test_missing_pictures_are_named_and_none_at_all_is_refused(tmp_path, dataset, run):
    first, *others = dataset.labelled(Split.TRAIN)
    first.path.unlink()
    assert [error.path for error in pack(run, tmp_path / "a.zip").left_out] == [first.path]
    for picture in others:
        picture.path.unlink()
    with pytest.raises(DarkloomError, match="Nor can any other training picture"):
        pack(run, tmp_path / "b.zip")


def test_only_a_run_that_waits_can_be_packed(tmp_path, run):
    with run.lock(), pytest.raises(DarkloomError, match="Stop it first"):
        pack(run, tmp_path / "a.zip")
    train(run)
    with pytest.raises(DarkloomError, match="has finished"):
        pack(run, tmp_path / "a.zip")


def cut(path):
    path.write_bytes(path.read_bytes()[:500])


def redate(path):
    path.write_text(json.dumps(json.loads(path.read_text()) | {"created": "2020-01-01T00:00:00Z"}))


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("best.weights", cut, "trained.zip.best.weights: "),
        ("state.npz", cut, "state.npz: is damaged"),
        ("state.npz", os.unlink, "state.npz: is missing"),
        ("model.cfg", cut, "model.cfg: has been changed since run-001 was packed"),
        ("run.json", redate, "trained.zip: was packed from another project"),
        ("events.jsonl", lambda path: path.write_text(""), "trained.zip: has not been trained"),
    ],
)
def test_what_comes_back_is_checked(tmp_path, run, name, spoil, message):
    pack(run, tmp_path / "run.zip")
    train(away := unzip(tmp_path / "run.zip", tmp_path / "server"))
    spoil(away.folder / name)
    before = snapshot(run.folder.parent)
    with pytest.raises(DarkloomError, match=message):
        bring_back(pack_results(away), run.folder.parent)
    assert snapshot(run.folder.parent) == before and len(list(run.folder.parent.iterdir())) == 1


def test_the_wrong_zip_is_explained(tmp_path, run):
    runs = run.folder.parent
    pack(run, tmp_path / "run.zip")
    with pytest.raises(DarkloomError, match=r"run\.zip: has not been trained"):
        bring_back(tmp_path / "run.zip", runs)
    with zipfile.ZipFile(tmp_path / "odd.zip", "w") as archive:
        archive.writestr("../run.json", "{}")
    with pytest.raises(DarkloomError, match="leads out of it"):
        bring_back(tmp_path / "odd.zip", runs)
    with pytest.raises(DarkloomError, match="is not a packed run"):
        bring_back(run.folder, runs)
    train(away := unzip(tmp_path / "run.zip", tmp_path / "server"))
    whole = shutil.make_archive(tmp_path / "whole", "zip", tmp_path / "server")
    bring_back(tmp_path / whole, runs)
    with pytest.raises(DarkloomError, match="brought back already, as run-001, brought back"):
        bring_back(away.folder, runs)


def test_a_pack_varies_its_pictures_as_was_chosen_at_home(tmp_path):
    dataset = blocks_dataset(tmp_path / "drawn")
    dataset = Dataset((*dataset.classes, "left", "right"), dataset.pictures)
    pack(tiny_run(tmp_path, dataset, steps=1), tmp_path / "pack.zip")
    there = unzip(tmp_path / "pack.zip", tmp_path / "server")
    assert there.request().recipe.augmentation.flipped_classes == (0, 1, 3, 2)
