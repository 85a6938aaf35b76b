"""The losses of masks and rotated boxes: their values, their slopes, and every device."""

from math import log, pi, sqrt

import numpy as np
import pytest

from darkloom.kernels.devices import open_device
from darkloom.kernels.portable.angle_loss import AngleRules, angle_loss
from darkloom.kernels.portable.mask_loss import GRID, MaskRules, mask_loss
from darkloom.kernels.portable.recipe_loss import RecipeRules
from darkloom.kernels.portable.yolo import Head
from darkloom.tasks.rotate.objective import RotatedBoxObjective
from darkloom.tasks.segment.objective import MaskObjective
from darkloom.training import box_objective
from support.networks import check_slopes, network_of, train_once

NET = "width=12 height=8 channels=3"
_BODY = (
    "[conv] filters=11 size=3 pad=1 activation=tanh [conv] filters=4 size=3 stride=2 pad=1 "
    "activation=tanh [conv] filters=14 activation=linear "
    "[yolo] mask=0,1 anchors=3,2,4,5,7,6 num=3 classes=2 scale_x_y=4 "
    "[route] layers=1 [conv] filters=4 size=3 stride=2 pad=1 activation=tanh "
    "[conv] filters=7 activation=linear "
    "[yolo] mask=2 anchors=3,2,4,5,7,6 num=3 classes=2 scale_x_y=4"
)
BOXES = [  # Two claim the same slots, and one reaches the picture's edges.
    [[0.31, 0.42, 0.3, 0.32, 1], [0.33, 0.44, 0.35, 0.3, 0], [0.75, 0.3, 0.5, 0.6, 1]],
    [[0.6, 0.57, 0.6, 0.75, 0], [0, 0, 0, 0, 0], [0.2, 0.7, 0.2, 0.3, 0]],
    [[0, 0, 0, 0, 0]] * 3,
]


def with_heads(section, fields):
    head = "[route] layers={} [conv] filters={} activation=linear {} head={}"
    return f"{_BODY} {head.format(1, 2 * fields, section, 3)} {head.format(5, fields, section, 7)}"


def mask_truth():
    rows = np.random.default_rng(0).integers(0, 1 << GRID, (3, 3, GRID))
    rows[1, 2] = 0  # It has only a box.
    return np.dstack([BOXES, rows])


def angle_truth():
    return np.dstack([BOXES, np.random.default_rng(0).uniform(-1.5, 1.5, (3, 3, 3))])


TASKS = {
    "masks": (MaskObjective, with_heads("[yolo_mask] prototypes=0 frequencies=3", 20), mask_truth),
    "angles": (RotatedBoxObjective, with_heads("[yolo_angle]", 3), angle_truth),
}
each_task = pytest.mark.parametrize(("objective", "layers", "truth"), TASKS.values(), ids=TASKS)
X = np.random.default_rng(1).normal(size=(3, 8, 12, 3))


def learn(network, objective, truth, x=X):
    add_losses = objective(network.architecture, [1, 1]).add_losses
    return train_once(network, x, truth(), add_losses=add_losses)


@each_task
def test_slopes_by_finite_differences(objective, layers, truth, monkeypatch):
    # The box's own terms hold parts of themselves constant, and have their own test.
    monkeypatch.setattr(box_objective, "LOSS", RecipeRules(box_weight=0, objectness_weight=0))
    network = network_of(layers, net=NET)
    _, (dx,), gradient = learn(network, objective, truth)
    assert all(gradient[span].any() for span in network.store.spans.values())
    check_slopes(network, lambda x: learn(network, objective, truth, x)[0], X, dx, gradient)


def assert_agrees_with_portable(device, objective, layers, truth):
    (want, _, slopes), (got, _, gradient) = (
        learn(network_of(layers, it, net=NET), objective, truth) for it in (None, device)
    )
    assert got == pytest.approx(want, rel=1e-5)
    np.testing.assert_allclose(device.to_host(gradient), slopes, atol=1e-4 * abs(slopes).max())


@each_task
def test_the_tuned_cpu_agrees(objective, layers, truth):
    assert_agrees_with_portable(open_device("cpu"), objective, layers, truth)


@each_task
def test_the_gpu_agrees(cupy, objective, layers, truth):
    assert_agrees_with_portable(open_device("cuda:float32"), objective, layers, truth)


def mask_cost(fields, prototypes, row_bits):
    truth = np.array([[[0.5, 0.25, 0.5, 0.25, 0, *row_bits]]], float)
    x, cost, matches = np.array([[[fields]]], float), np.zeros(1), np.array([[[[[0, 0.5]]]]])
    deltas = np.full_like(x, np.nan), np.zeros_like(prototypes)
    mask_loss(x, prototypes, truth, matches, *deltas, cost, MaskRules(3, 2))
    return cost[0], *deltas


def test_the_cost_of_a_mask_written_out():
    """A ramp is the same between its cells, so its samples are known."""
    rows, columns = (np.indices((8, 16)) + 0.5) / np.array([8, 16])[:, None, None]
    cost, _, _ = mask_cost([2, 0.3, -1, 0.7, 0], (columns - 3 * rows)[None, ..., None], range(GRID))
    v, u = (np.indices((GRID, GRID)) + 0.5) / GRID
    logits = 2 * ((0.25 + 0.5 * u) - 3 * (0.125 + 0.25 * v))
    shares = 1 / (1 + np.exp(-(logits + 0.3 - np.cos(pi * u) + 0.7 * np.cos(pi * v))))
    wanted = np.array([[row >> column & 1 for column in range(GRID)] for row in range(GRID)])
    entropy = -np.log(np.where(wanted, shares, 1 - shares)).mean()
    dice = (2 * (shares * wanted).sum() + 1) / (shares.sum() + wanted.sum() + 1)
    assert cost == pytest.approx(0.5 * (3 * entropy + 2 * (1 - dice)))


def test_an_object_with_only_a_box_teaches_no_mask():
    cost, *deltas = mask_cost([2, 0.3], np.ones((1, 4, 4, 1)), [0] * GRID)
    assert cost == 0 and not any(delta.any() for delta in deltas)


def test_the_cost_of_a_rotated_box_is_the_divergence_of_two_gaussians():
    def covariance(width, height, slant):
        shared = np.tanh(slant) * width * height
        return np.array([[width**2, shared], [shared, height**2]]) / 4

    head, logits = Head(((0.3, 0.2),), (0,), 1), np.zeros((1, 1, 1, 6))
    truth, x = np.array([[[0.55, 0.47, 0.4, 0.25, 0, 1.2, 1, 0]]]), np.array([[[[-0.4, 0.7, 0.4]]]])
    cost, matches, rules = np.zeros(1), np.array([[[[[0, 1.0]]]]]), AngleRules(2, 0.5)
    angle_loss(x, logits, truth, matches, x * 0, logits * 0, cost, head, rules)
    ours, inverse = covariance(0.3, 0.2, -0.4), np.linalg.inv(covariance(0.4, 0.25, 1.2))
    offset, ratio = np.array([0.05, -0.03]), inverse @ ours
    divergence = (offset @ inverse @ offset + np.trace(ratio) - 2 - log(np.linalg.det(ratio))) / 2
    assert cost[0] == pytest.approx(2 * log(1 + sqrt(divergence + 0.01)) + 0.5 * sqrt(0.25 + 0.01))
