"""Steps that a device guards by itself, with the host learning the outcome only afterwards."""

import math

import numpy as np
import pytest

from darkloom import DarkloomError, Trainer
from darkloom.graph.request import LossScaler
from darkloom.graph.steps import SCALER
from darkloom.kernels.base import Device
from darkloom.kernels.portable import loss_scaler
from darkloom.layers.architecture import Architecture
from darkloom.training import recipe
from darkloom.training.accumulation import MOST_DROPPED
from darkloom.training.box_objective import BoxObjective
from darkloom.training.stepping import GpuStepping
from support.half import HalfHost
from support.networks import network_of, random_batch
from support.runs import tiny_cfg

LAYERS = "[conv] filters=4 size=3 pad=1 batch_normalize=1 activation=swish " * 2
PICTURES = np.random.default_rng(0).integers(0, 256, (2, 16, 16, 3), np.uint8)
TRUTH = [np.array([[0.5, 0.4, 0.3, 0.3, 0]], np.float32)] * 2


@pytest.fixture
def trainer_on(monkeypatch, tmp_path):
    def make(device):
        monkeypatch.setattr(recipe, "open_device", lambda *_: device)
        return recipe.RecipeTrainer(
            BoxObjective(Architecture.read(tiny_cfg(tmp_path)), [1]), seed=0
        )

    return make


def learnt(network):
    store = network.store
    return np.hstack([store.read(it).ravel() for it in store.spans if it.role != "statistic"])


def scaler_of(network):
    return network.store.carried(SCALER).tolist()


def test_each_loss_is_reported_a_step_late(trainer_on):
    prompt, late = (
        [trainer.step(PICTURES, [TRUTH[0] * size] * 2, 0.5) for size in (1, 0.3, 1.5, 0.6)]
        for trainer in (trainer_on(Device()), trainer_on(HalfHost()))
    )
    assert np.abs(np.diff(prompt)).min() > 0.05
    assert late == pytest.approx([prompt[0], *prompt[:3]], abs=0.01)


def test_overflow_drops_updates_until_the_scale_fits_and_calm_raises_it(trainer_on, monkeypatch):
    monkeypatch.setattr(GpuStepping, "loss_scaler", LossScaler(2.0**24))
    monkeypatch.setattr(loss_scaler, "GROWTH_STREAK", 3)
    trainer = trainer_on(HalfHost())
    start, dropped = learnt(trainer.network), 0
    while math.isfinite(trainer.step(PICTURES, TRUTH, 0.5)) and scaler_of(trainer.network)[1] < 0:
        dropped += 1
        assert scaler_of(trainer.network) == [-dropped, -dropped]
        np.testing.assert_array_equal(learnt(trainer.network), start)
    assert 0 < dropped < 16
    assert 0 < np.abs(learnt(trainer.network) - start).max() < 0.1
    trainer.network.store.carried(SCALER)[:] = -18, 2
    trainer.step(PICTURES, TRUTH, 0.5)
    assert scaler_of(trainer.network) == [-17, 0]


def test_a_loss_that_is_no_number_moves_nothing_and_is_forgotten_by_a_restore(trainer_on):
    trainer = trainer_on(HalfHost())
    first = trainer.step(PICTURES, TRUTH, 0.5)
    state = trainer.state()
    trainer.network.store.flat("values")[0] = np.nan
    before = learnt(trainer.network)
    assert trainer.step(PICTURES, TRUTH, 0.5) == first
    assert math.isnan(trainer.step(PICTURES, TRUTH, 0.5))
    np.testing.assert_array_equal(learnt(trainer.network), before)
    trainer.restore(state)
    assert trainer.step(PICTURES, TRUTH, 0.5) < first


def test_training_whose_updates_are_all_dropped_counts_as_diverged(trainer_on, monkeypatch):
    monkeypatch.setattr(GpuStepping, "loss_scaler", LossScaler(2.0**60))
    trainer = trainer_on(HalfHost())
    losses = [trainer.step(PICTURES, TRUTH, 0.5) for _ in range(MOST_DROPPED + 1)]
    assert np.isnan(losses).tolist() == [False] * MOST_DROPPED + [True]


def batch_for(network):
    return [it.transpose(0, 3, 1, 2) for it in random_batch(network)]


@pytest.mark.parametrize("wait", ["", "dont_update=2"])
def test_darknets_trainer_follows_the_exact_one_whatever_the_scale(wait):
    changes = []
    for device in (None, HalfHost()):
        network = network_of(f"{LAYERS} {wait} [cost]", device)
        trainer, start, losses = Trainer(network), learnt(network), []
        for doublings in (2, -1, 3, 1, 0):
            network.store.carried(SCALER)[0] = doublings
            losses.append(trainer.step(*batch_for(network)))
        changes.append((losses, learnt(network) - start))
    (want_losses, want), (losses, got) = changes
    assert losses == pytest.approx(want_losses, rel=2e-3)
    assert np.linalg.norm(got - want) < 0.01 * np.linalg.norm(want)


def test_darknets_trainer_leaves_all_as_it_was_when_the_loss_is_no_number():
    network = network_of(f"{LAYERS} [cost]", HalfHost())
    trainer, (x, truth) = Trainer(network), batch_for(network)
    trainer.step(x, truth)
    before = network.store.flat("values").copy()
    with pytest.raises(DarkloomError, match="iteration 2 is not a finite number"):
        trainer.step(x * np.nan, truth)
    np.testing.assert_array_equal(network.store.flat("values"), before)
    assert (trainer.iteration, network.seen) == (1, 2)
    assert math.isfinite(trainer.step(x, truth))
