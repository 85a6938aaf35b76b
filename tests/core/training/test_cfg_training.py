"""Training options of a cfg that Darknet's own numbers do not cover."""

import numpy as np
import pytest

from darkloom import Network, Trainer
from darkloom.kernels.devices import open_device
from darkloom.models.weights import read_parameters
from darkloom.training.schedules import sequences_at
from support.networks import architecture_of, lesson, network_of

NET = "width=8 height=6 channels=3 batch=2 momentum=0 decay=0"
HEAD = "[conv] filters=7 size=2 stride=2 activation=linear [yolo] anchors=2,2 classes=2"
X = np.random.default_rng(0).random((2, 3, 6, 8), np.float32)
BOXES = [[[0.3, 0.4, 0.2, 0.3, 1]], []]


def change(layers=HEAD, net="", x=X, truth=BOXES, iteration=0):
    """What one step does to each parameter."""
    network = network_of(layers, net=f"{net} {NET}")
    network.seen, store = 2 * iteration, network.store
    before = {it: store.read(it) for it in store.spans}
    Trainer(network).step(x, truth)
    return {(it.layer, it.name): store.read(it) - values for it, values in before.items()}


def test_the_input_may_have_another_size_at_every_step():
    layers = f"[conv] filters=4 size=3 pad=1 batch_normalize=1 {HEAD}"
    network = network_of(layers, open_device("cpu"), net=NET)
    trainer = Trainer(network)
    for zoom in (1, 3, 2, 1, 3):
        x = X.repeat(zoom, axis=2).repeat(zoom, axis=3)
        fresh = Network(network.architecture, open_device("cpu"))
        fresh.store.write_flat("values", network.store.flat("values"))
        assert trainer.step(x, BOXES) == Trainer(fresh).step(x, BOXES)
        np.testing.assert_array_equal(network.store.flat("values"), fresh.store.flat("values"))


def test_self_adversarial_training_learns_from_disguised_pictures():
    _, pull = lesson(
        network_of(f"[empty] {HEAD}", net=NET), X.transpose(0, 2, 3, 1), [[], []], layer=0,
        adversarial=True,
    )  # fmt: skip
    outcomes = []
    for iteration in range(1, 9):
        disguised = np.clip(X + 50 * iteration / 10 * pull.transpose(0, 3, 1, 2), 0, 1)
        got = change(net="adversarial_lr=50 max_batches=10", iteration=iteration)[0, "weights"]
        wants = (change(x=x)[0, "weights"] for x in (X, disguised))
        outcomes.append(tuple(np.allclose(got, want, atol=1e-8) for want in wants))
    assert set(outcomes) == {(True, False), (False, True)}


def test_centralisation_works_for_any_filter_length():
    plain = change()[0, "weights"]
    centred = change(HEAD.replace("size=2", "size=2 grad_centr=1"))[0, "weights"]
    np.testing.assert_allclose(centred, plain - plain.mean(axis=(0, 1, 2)), atol=1e-12)


def test_filters_are_tied_only_in_the_first_half():
    def is_tied(iteration):
        network = network_of(
            f"[conv] filters=4 size=3 pad=1 rotate=1 {HEAD}", net=f"{NET} max_batches=10"
        )
        network.seen = 2 * iteration
        Trainer(network).step(X, BOXES)
        weights = network.store.read(network.architecture.graph.parameters[1])
        return np.allclose(weights[..., 1], np.rot90(weights[..., 0], -1))

    assert (is_tied(3), is_tied(5)) == (True, False)


@pytest.mark.parametrize("loss_scale", [1, 8])
def test_a_shortcuts_weights_move_by_at_most_the_rate_for_a_batch(loss_scale):
    layers = "[empty] [empty] [shortcut] from=0 weights_type=per_feature [cost]"
    moved = change(layers, f"loss_scale={loss_scale} decay=0.5", truth=100 * X)[2, "weights"]
    np.testing.assert_allclose(moved, 0.001 / 2)


def test_a_clip_in_net_holds_for_every_layer():
    network = network_of(HEAD, net=f"{NET} clip=0.05")
    Trainer(network).step(X, BOXES)
    biases, weights = (np.abs(network.store.read(it)).max() for it in network.store.spans)
    assert weights == 0.05 < biases


def test_longer_stretches_of_video_take_smaller_steps():
    net = "subdivisions=2 sequential_subdivisions"
    np.testing.assert_allclose(
        2 * change(net=f"{net}=1")[0, "weights"], change(net=f"{net}=2")[0, "weights"]
    )
    options = "inputs=1 subdivisions=8 sequential_subdivisions=4 steps=5,9,12 seq_scales=.5,.1,999"
    net = architecture_of("[cost]", net=options).net
    assert [sequences_at(net, it) for it in (4, 5, 9, 12)] == [4, 2, 1, 8]


def test_the_first_of_two_alike_filters_is_started_afresh():
    layers = "[empty] [conv] filters=3 activation=leaky [cost]"
    network = network_of(layers, net=f"{NET} learning_rate=0 max_batches=8 weights_reject_freq=2")
    biases, weights = network.store.spans
    alike = np.array([[[[1, 0, 0], [0, 1, 1], [0, 0, 0.5]]]])
    trainer, restarted = Trainer(network), []
    for _ in range(6):
        network.store.write(weights, alike)
        trainer.step(X, X)
        restarted.append(
            np.flatnonzero((network.store.read(weights) != alike).any(axis=2)).tolist()
        )
    assert restarted == [[], [1], [], [1], [], []]
    assert network.store.read(biases)[1] == 0


def test_the_moving_average_can_be_saved_once_it_has_begun(tmp_path):
    network = network_of(HEAD, net=f"{NET} learning_rate=0.1 max_batches=4000 ema_alpha=0.75")
    network.seen, weights = 2 * 1998, network.architecture.graph.parameters[1]
    trainer, history, saved = Trainer(network), [], []
    for _ in range(3):
        trainer.step(X, BOXES)
        history.append(network.store.read(weights))
        saved.append(trainer.save_average(tmp_path / "ema"))
    assert saved == [False, True, True]
    average = read_parameters(network.architecture, tmp_path / "ema", whole=True)[0][weights]
    np.testing.assert_allclose(average, 0.75 * history[1] + 0.25 * history[2], atol=1e-6)


def test_a_head_reports_its_fit():
    network = network_of(HEAD, net=NET)
    network.store.write_flat("values", 0 * network.store.flat("values"))
    trainer = Trainer(network)
    loss = trainer.step(X, [[[0.375, 0.5, 0.25, 1 / 6, 1]], []])  # Half of its cell's anchor.
    iou, positives, class_loss, box_loss = trainer.reports[1]
    assert (iou, positives, class_loss) == pytest.approx((0.5, 1, 26 * 0.25))
    assert class_loss + box_loss == pytest.approx(2 * loss)
