"""Ranks as threads, held to one trainer that does all their work in subdivisions."""

import numpy as np
import pytest

from darkloom.layers.architecture import Architecture
from darkloom.models.network import Network
from darkloom.training.box_objective import BoxObjective
from darkloom.training.fitting import with_classes
from darkloom.training.ranks import Ranks
from darkloom.training.recipe import RecipeTrainer
from darkloom.training.trainer import Trainer
from support.networks import cfg_text, network_of
from support.ranks import in_two_ranks

NET = "width=16 height=16 channels=3"
CONV = "[conv] filters=8 size=3 stride=2 pad=1 batch_normalize=1 activation=leaky"
HEAD = "[conv] filters=7 size=1 activation=linear [yolo] classes=2 num=1 anchors=6,6"
RANDOM = np.random.default_rng(0)
PICTURES = RANDOM.integers(0, 256, (3, 8, 16, 16, 3), np.uint8)
TRUTH = np.concatenate(
    [RANDOM.uniform(0.2, 0.6, (3, 8, 1, 4)), np.ones((3, 8, 1, 1))], -1, dtype="f"
)


def assert_same(results, expected):
    (losses, values), (other_losses, other_values) = results
    assert losses == other_losses and np.array_equal(values, other_values)
    np.testing.assert_allclose(losses, expected[0], rtol=1e-5)
    np.testing.assert_allclose(values, expected[1], atol=2e-6)


def check_recipe(folder, device, subdivisions):
    (folder / "net.cfg").write_text(cfg_text(f"{CONV} {CONV} {HEAD}", NET))
    (folder / "net.cfg").write_text(with_classes(Architecture.read(folder / "net.cfg"), 2).text)

    def train(ranks):
        trainer = RecipeTrainer(
            BoxObjective(Architecture.read(folder / "net.cfg"), [1, 1]), 0, device, 1, ranks
        )
        trainer.subdivisions, rows = subdivisions, list(ranks.share.of(8))
        batches = zip(PICTURES[:, rows], TRUTH[:, rows], strict=True)
        losses = [trainer.step(pictures, list(truth), 0.5) for pictures, truth in batches]
        assert trainer.network.seen == 24
        return losses, trainer.state()["values"]

    assert_same(in_two_ranks(train), train(Ranks()))


@pytest.mark.parametrize("subdivisions", [2, 4])
def test_our_recipe_learns_the_same_in_two_ranks(tmp_path, subdivisions):
    check_recipe(tmp_path, "cpu", subdivisions)


def test_and_in_two_ranks_on_a_gpu(cupy, tmp_path):
    check_recipe(tmp_path, "cuda", 2)


@pytest.mark.parametrize("waits", [0, 1], ids=["plain", "a layer that saves up its gradient"])
def test_two_ranks_train_a_cfg_as_twice_the_batch_at_twice_the_rate(waits):
    def train(ranks):
        alone = 2 // ranks.count
        options = f"batch={4 * alone} subdivisions={2 * alone} learning_rate={0.01 * alone}"
        layers = f"{CONV} dont_update={waits * ranks.count} {CONV} {HEAD}"
        network = network_of(layers, net=f"{NET} {options}")
        trainer, rows = Trainer(network, ranks), list(ranks.share.of(8))
        batches = zip(PICTURES[:, rows].transpose(0, 1, 4, 2, 3) / 255, TRUTH[:, rows], strict=True)
        losses = [trainer.step(x, truth) for x, truth in batches]
        assert (trainer.iteration, network.seen) == (3 * ranks.count, 24)
        return losses, network.store.flat("values")

    assert_same(in_two_ranks(train), train(Ranks()))


def test_a_pass_that_runs_out_of_memory_leaves_no_mark(monkeypatch):
    def train(subdivisions):
        network = network_of(f"{CONV} {HEAD}", net=f"{NET} batch=8 subdivisions={subdivisions}")
        trainer = Trainer(network)
        trainer.step(PICTURES[0].transpose(0, 3, 1, 2) / 255, TRUTH[0])
        return trainer.subdivisions, network.store.flat("values").tolist()

    def plan(network, request):
        batches.append(request.batch)
        if batches == [4, 4]:
            raise MemoryError
        return real_plan(network, request)

    expected, batches, real_plan = train(4), [], Network.plan
    monkeypatch.setattr(Network, "plan", plan)
    assert train(2) == expected and batches == [4, 4, 2, 2, 2, 2]
