"""What Darknet's own numbers do not cover: the forms of truth, and mistakes."""

import re

import numpy as np
import pytest

from darkloom import DarkloomError, Network, Trainer
from darkloom.kernels.devices import open_device
from support.networks import network_of

HEAD = "[conv] filters=14 size=2 stride=2 activation=linear [yolo] num=2 anchors=2,2,5,4 classes=2"
X = np.random.default_rng(0).random((2, 3, 6, 8), np.float32)
BOXES = [[0.3, 0.4, 0.2, 0.3, 1], [0.7, 0.6, 0.5, 0.6, 0]]


def after_a_step(truth, layers=HEAD):
    network = network_of(layers, open_device("cpu"))
    return Trainer(network).step(X, truth), network.store.flat("values").tolist()


def test_lists_of_any_length_equal_a_padded_array():
    padded = np.zeros((2, 5, 6))
    padded[0, :2, :5], padded[0, 3, :5] = BOXES, BOXES[0]  # The zero row hides what follows.
    assert after_a_step(padded) == after_a_step([BOXES, []]) != after_a_step([BOXES[:1], []])


def test_boxes_past_the_cfgs_max_are_learnt():
    crowd = BOXES[:1] * 300
    layers = f"{HEAD} max=10"
    assert after_a_step([crowd + BOXES[1:], []], layers) != after_a_step([crowd, []], layers)


def test_map_renames_classes(tmp_path):
    (tmp_path / "swap.map").write_text("1\r\n0\r\n")
    swapped = [[*box[:4], 1 - box[4]] for box in BOXES]
    mapped = after_a_step([swapped, []], f"{HEAD} map={tmp_path / 'swap.map'}")
    assert mapped == after_a_step([BOXES, []])


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        ([BOXES], "2 pictures, but truths for 1"),
        (
            [[], [[0.5, 0.5, 0.1, 0.1, 2]]],
            "Box 0 of picture 1 is (0.5, 0.5, 0.1, 0.1, 2), but the class",
        ),
        ([[[320, 240, 50, 50, 0]], []], "fractions of the picture"),
        ([[[0.3, 0.4, -0.1, 0.2, 0]], []], "above 0"),
        ([[[0.3, 0.4, 0.1, 0.2]], []], "shape (1, 4)"),
    ],
)
def test_a_wrong_truth_is_explained(truth, message):
    with pytest.raises(DarkloomError, match=re.escape(message)):
        after_a_step(truth)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_loss_that_is_not_finite_leaves_the_weights_usable():
    layers = f"[conv] filters=4 batch_normalize=1 {HEAD}"
    network = network_of(layers, open_device("cpu"))
    trainer = Trainer(network)
    with pytest.raises(DarkloomError, match="not a finite number"):
        trainer.step(X * np.nan, [BOXES, []])
    loss = trainer.step(X, [BOXES, []])
    assert (loss, network.store.flat("values").tolist()) == after_a_step([BOXES, []], layers)


@pytest.mark.parametrize("name", ["yolov3-tiny", "yolov4-tiny", "yolov7-tiny", "yolov4"])
def test_the_stock_families_learn(real_data, tmp_path, name):
    text = re.sub(r"burn_in *= *\d+", "", (real_data / "cfg" / f"{name}.cfg").read_text())
    (tmp_path / "net.cfg").write_text(re.sub(r"subdivisions *= *\d+", "", text))
    trainer = Trainer(Network.load(tmp_path / "net.cfg"))
    x = np.random.default_rng(0).random((2, 3, 64, 96), np.float32)
    losses = [trainer.step(x, [BOXES, BOXES[:1]]) for _ in range(6)]
    assert losses[-1] < 0.8 * losses[0]
