import errno
import itertools
import math
import time
from contextlib import contextmanager

import cv2
import numpy as np
import pytest
import wakepy
from msgspec.structs import replace

from darkloom import Detector
from darkloom.datasets.records import Split
from darkloom.errors import DarkloomError
from darkloom.kernels.base import Device
from darkloom.models.network import Network
from darkloom.runs import events, folder
from darkloom.runs.checkpoint import read_checkpoint
from darkloom.runs.creation import create_run
from darkloom.runs.launch import claim
from darkloom.runs.monitor import RunMonitor, RunState
from darkloom.runs.request import Settings
from darkloom.runs.worker import channel, loop, work
from darkloom.tasks.detect.scores import DetectionScores
from darkloom.training.recipe import RecipeTrainer
from support.blocks import COLOURS, blocks_dataset
from support.runs import TINY_CFG, tiny_run
from support.scoring import score_pictures

real_step = RecipeTrainer.step


@pytest.fixture
def at_step(monkeypatch):
    """Calls `action(trainer)` after that many more real steps. It may return another loss."""

    def install(number, action):
        steps = itertools.count(1)

        def step(trainer, *batch):
            loss = real_step(trainer, *batch)
            return (action(trainer) or loss) if next(steps) == number else loss

        monkeypatch.setattr(RecipeTrainer, "step", step)

    return install


def train(run, **listener):
    claim(run)
    return work(run, **listener)


def weights(run):
    return run.last_weights.read_bytes(), run.best_weights.read_bytes()


def test_a_run_learns_and_its_best_weights_have_the_score_it_reported(tmp_path):
    dataset = blocks_dataset(tmp_path / "pictures", train=40, val=8, test=3)
    for picture in dataset.labelled(Split.TEST):
        picture.path.unlink()  # Reading one would leave a note.
    run = tiny_run(tmp_path, dataset, steps=500)
    assert train(run).reason == "finished"
    monitor = RunMonitor(run)
    history = monitor.history
    assert monitor.state == RunState.FINISHED and history.notes == []
    assert history.progress[-1].step == history.validations[-1].step == 500
    assert history.progress[-1].loss < history.progress[0].loss / 2
    assert history.best.scores.map50 > 0.9 and history.best.scores.pictures == 8
    shown = cv2.imread(str(run.preview_file(0)))
    assert len(history.preview.pictures) == 6 and len(history.preview.pictures[0]) >= 2
    for seen in history.preview.pictures[0][:2]:
        x, y = (seen.left + seen.right) / 2 * 120, (seen.top + seen.bottom) / 2 * 90
        assert shown[int(y), int(x)].tolist() == pytest.approx(COLOURS[seen.class_id], abs=20)
    again = score_pictures(
        Detector.load(run.folder).detect, dataset.labelled(Split.VAL), dataset.classes
    )
    assert again.map50_95 == pytest.approx(history.best.scores.map50_95, abs=1e-6)
    with pytest.raises(DarkloomError, match="nothing to resume"):
        claim(run)


def test_stops_and_crashes_change_neither_the_weights_nor_the_scores(tmp_path, dataset, at_step):
    unbroken, broken, reseeded = (tiny_run(tmp_path, dataset, steps=40, seed=n) for n in (0, 0, 1))
    train(unbroken), train(reseeded)

    def stop_in_validation(event):
        if isinstance(event, events.Activity) and event.text == "Validating":
            broken.send("stop")

    at_step(3, lambda _: broken.send("stop"))
    assert train(broken).reason == "stopped"
    assert read_checkpoint(broken.state_file).step == 3 and broken.best_weights.is_file()
    assert train(broken, on_event=stop_in_validation).reason == "stopped"
    at_step(19, lambda _: 1 / 0)
    assert "ZeroDivisionError" in train(broken).message
    assert "Traceback" in broken.log_file.read_text()
    assert train(broken).reason == "finished"

    assert weights(broken) == weights(unbroken) != weights(reseeded)
    ours, theirs = RunMonitor(broken).history, RunMonitor(unbroken).history
    assert [(v.step, v.scores) for v in ours.validations] == [
        (v.step, v.scores) for v in theirs.validations
    ]
    assert all(a.step < b.step for a, b in itertools.pairwise(ours.progress))


def test_the_time_asked_for_spans_resumes_and_leaves_out_pauses(
    tmp_path, dataset, at_step, monkeypatch
):
    """On a clock by which a step takes two seconds and a pause an hour."""
    run = tiny_run(tmp_path, dataset, minutes=2)
    now, saves = [0.0], []

    def timed_step(trainer, *batch):
        now[0] += 2
        if command := {20: "pause", 3660: "stop"}.get(now[0]):
            run.send(command)
        saves.append(read_checkpoint(run.state_file).elapsed_s)
        return real_step(trainer, *batch)

    def sit_out_pause(event):
        if isinstance(event, events.Paused):
            assert RunMonitor(run).state == RunState.PAUSED
            assert read_checkpoint(run.state_file).step == 10
            now[0] += 3600
            run.send("go")

    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(RecipeTrainer, "step", timed_step)
    monkeypatch.setattr(loop.Budget, "validation_is_due", lambda *_: False)
    assert train(run, on_event=sit_out_pause).reason == "stopped"
    assert RunMonitor(run).history.progress[-1].remaining_s == 60
    now[0] += 1000
    assert train(run).reason == "finished"
    assert 116 <= RunMonitor(run).history.validations[-1].elapsed_s <= 120
    assert max(b - a for a, b in itertools.pairwise([*saves, 120])) <= 60


@pytest.mark.parametrize("in_loss", [True, False])
def test_a_run_that_diverges_rolls_back_lowers_the_rate_and_says_so(
    tmp_path, dataset, at_step, in_loss
):
    run = tiny_run(tmp_path, dataset, steps=40)
    at_step(2, lambda _: run.send("stop"))
    train(run)

    def spoil_weights(trainer):
        trainer.network.store.write_flat("values", np.nan)
        if not in_loss:
            run.send("stop")

    at_step(1, spoil_weights)
    assert train(run).reason == ("finished" if in_loss else "stopped")
    (note,) = RunMonitor(run).history.notes
    assert f"at step {3 + in_loss}, so training went back to step 2" in note
    checkpoint = read_checkpoint(run.state_file)
    assert checkpoint.is_finite and checkpoint.step == (40 if in_loss else 2)
    assert checkpoint.trainer["rate"] == pytest.approx(0.3 * run.request().recipe.rate)


def test_a_run_that_keeps_diverging_ends_with_its_last_good_weights(run, at_step, monkeypatch):
    at_step(2, lambda _: run.send("stop"))
    train(run)
    good = weights(run)
    monkeypatch.setattr(RecipeTrainer, "step", lambda *_: math.nan)
    ended = train(run)
    assert ended.reason == "failed" and "step 3" in ended.message and "kept" in ended.message
    assert weights(run) == good


def test_a_cfgs_own_reckless_settings_are_set_aside_and_a_batch_of_one_is_warned_of(
    tmp_path, dataset
):
    reckless = "channels=3\nbatch=1\nsubdivisions=1\nlearning_rate=10\nburn_in=0"
    text = TINY_CFG.replace("channels=3", reckless) + "random=1\n"
    run = tiny_run(tmp_path, dataset, steps=20, own_cfg=text, batch=1)
    assert train(run).reason == "finished" and run.request().recipe.rate < 0.01
    unused, small_batch = RunMonitor(run).history.notes
    assert "batch=1, subdivisions=1, learning_rate=10" in unused and "batch of 1" in small_batch


@pytest.mark.parametrize(("batches_that_fit", "reason"), [(2, "finished"), (0, "failed")])
def test_a_lack_of_memory_subdivides_the_batch_or_says_what_to_change(
    tmp_path, dataset, monkeypatch, batches_that_fit, reason
):
    def refuse(_, floats):
        if floats:
            raise MemoryError
        return np.empty(0, np.float32)

    def plan(network, request):
        with monkeypatch.context() as patch:
            if request.training and request.batch > batches_that_fit:
                patch.setattr(Device, "empty", refuse)
            return real_plan(network, request)

    real_plan = Network.plan
    monkeypatch.setattr(Network, "plan", plan)
    run = tiny_run(tmp_path, dataset, steps=3, batch=8)
    ended = train(run)
    assert ended.reason == reason and ("smaller input" in ended.message) == (reason == "failed")
    if reason == "finished":
        assert "batch of 8 now goes through in 4 pieces" in RunMonitor(run).history.notes[0]
        state = read_checkpoint(run.state_file).trainer
        assert (state["subdivisions"], state["seen"]) == (4, 24)


@pytest.mark.parametrize("fault", ["on entering", "on leaving"])
def test_the_machine_is_kept_awake_but_no_fault_in_that_stops_a_run(run, monkeypatch, fault):
    steps_done = []

    @contextmanager
    def running(**_):
        if fault == "on leaving":
            yield
        steps_done.append(read_checkpoint(run.state_file).step)
        raise RuntimeError("There is no session.")

    monkeypatch.setattr(wakepy.keep, "running", running)
    assert train(run).reason == "finished"
    assert steps_done == [12 if fault == "on leaving" else 0]


def test_early_weights_stay_best_only_by_a_gap_that_chance_would_not_give():
    counts = {"found": 0, "missed": 0, "false_alarms": 0, "classes": ()}
    early = DetectionScores(map50=0.9, map50_95=0.6, pictures=2, threshold=0.25, **counts)
    late = replace(early, map50=0.85, map50_95=0.55)
    assert loop.is_as_good(late, [early])
    assert not loop.is_as_good(replace(late, pictures=100), [early])
    assert not loop.is_as_good(replace(late, map50=0.5), [early])


def test_missing_pictures_are_reported_without_a_flood(tmp_path):
    dataset = blocks_dataset(tmp_path / "pictures", train=30, val=2)
    run = tiny_run(tmp_path, dataset, steps=6)
    for picture in dataset.pictures[10:]:
        picture.path.unlink()
    assert train(run).reason == "finished"
    history = RunMonitor(run).history
    assert "val-30.png" in history.notes[0] and "no validation pictures" in history.notes[2]
    assert len(history.notes) == channel.MAX_PICTURE_NOTES + 2
    assert history.validations == [] and len(set(weights(run))) == 1


def test_a_full_disk_is_explained_even_if_that_cannot_be_recorded(run, at_step, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        at_step(2, lambda _: patch.setattr(events.EventWriter, "write", refuse))
        assert "No space left on device" in train(run).message
    assert train(run).reason == "finished"


@pytest.mark.parametrize("damage", ["cut short", "deleted"])
def test_a_lost_checkpoint_never_costs_the_weights(run, at_step, damage):
    at_step(2, lambda _: run.send("stop"))
    train(run)
    before = weights(run)
    run.state_file.write_bytes(run.state_file.read_bytes()[:5000])
    if damage == "deleted":
        run.state_file.unlink()
    ended = train(run)
    assert ended.reason == "failed" and "state.npz" in ended.message
    assert weights(run) == before


def test_a_second_worker_leaves_the_run_alone(run, monkeypatch):
    monkeypatch.setattr(folder, "_LOCK_PATIENCE_S", 0)
    with run.lock(), pytest.raises(DarkloomError, match="being trained already"):
        work(run)
    assert not run.events_file.exists()


def test_weights_of_another_model_are_refused(tmp_path, dataset):
    (tmp_path / "other.weights").write_bytes(bytes(1000))
    ended = train(tiny_run(tmp_path, dataset, weights=str(tmp_path / "other.weights")))
    assert ended.reason == "failed" and "other.weights" in ended.message


def test_a_mistyped_key_in_the_cfg_is_reported(run):
    run.cfg.write_text(run.cfg.read_text().replace("pad=1", "pad=1\nstirde=2", 1))
    train(run)
    assert "stirde" in RunMonitor(run).history.notes[0]


def test_the_template_trains_with_nothing_downloaded(tmp_path, dataset):
    run = create_run(tmp_path / "runs", dataset, Settings(model="scratch", steps=2))
    assert train(run).reason == "finished"
    detector = Detector.load(run.folder)
    assert list(detector.names) == ["green", "blue"] and detector.predictor.network.notes == []
