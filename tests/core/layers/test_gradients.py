"""Backward passes against finite differences, and outputs against plain formulas."""

import numpy as np
import pytest

from darkloom.kernels.portable.activations import ACTIVATIONS
from support.networks import network_of, random_batch, train_once

CONV = "[conv] filters=4 size=3 pad=1 activation=tanh"
NETWORKS = [
    *(f"[conv] filters=4 activation={name}" for name in ACTIVATIONS),
    "[conv] filters=6 groups=3 size=3 stride_x=2 dilation=2 padding=2 activation=swish",
    "[conv] filters=3 groups=3 size=2 stride=3 batch_normalize=1 activation=mish",
    "[conv] filters=2 size=2 dilation=3 batch_normalize=1 activation=normalize_channels_softmax",
    f"{CONV} [maxpool] size=3 stride=2 [upsample] stride=3 scale=0.5",
    f"{CONV} [upsample] stride=-2 [shortcut] from=-1 activation=gelu",
    f"{CONV} [avgpool] [conv] filters=4 [scale_channels] from=0",
    f"{CONV} [conv] filters=1 [scale_channels] from=0 scale_wh=1 activation=tanh",
    f"{CONV} [conv] filters=2 [route] layers=0,1,0 groups=2 group_id=1 [shortcut] from=0,1",
]


@pytest.mark.parametrize("frozen", [frozenset(), frozenset({0})], ids=["measuring", "frozen"])
@pytest.mark.parametrize("layers", NETWORKS)
def test_deltas_point_down_the_slope_of_half_the_cost(layers, frozen):
    network = network_of(f"{layers} [cost]")
    (x, truth), store = random_batch(network), network.store
    values, random = store.flat("values").copy(), np.random.default_rng(3)
    _, (dx,), gradient = train_once(network, x, truth, frozen=frozen)

    def slope(x_step, value_step, h=1e-6):
        costs = []
        for move in (h, -h):
            store.write_flat("values", values + move * value_step)
            costs.append(train_once(network, x + move * x_step, truth, frozen=frozen)[0])
        return (costs[0] - costs[1]) / (2 * h)

    x_step = random.normal(size=x.shape)
    assert slope(x_step, 0) / 2 == pytest.approx(-(dx * x_step).sum(), rel=1e-5, abs=1e-6)
    for parameter, span in store.spans.items():
        if parameter.role != "statistic":
            step = np.zeros_like(values)
            step[span] = random.normal(size=parameter.size)
            assert slope(0, step) / 2 == pytest.approx(-gradient @ step, rel=1e-5, abs=1e-6)


def test_dilation_without_padding_reads_only_the_picture():
    network = network_of("[conv] filters=1 size=2 dilation=3 activation=linear")
    biases, weights = (network.store.read(it) for it in network.store.spans)
    x = np.random.default_rng(0).normal(size=(1, 6, 8, 3))
    taps = (x[:, 3 * i :, 3 * j :][:, :3, :5] @ weights[i, j] for i in (0, 1) for j in (0, 1))
    np.testing.assert_allclose(network.infer(x, (0,))[0], sum(taps) + biases)


def test_dropout_drops_its_share_and_sends_deltas_only_through_the_rest():
    network = network_of("[dropout] probability=0.25 [cost]", net="width=50 height=40 channels=5")
    x = np.ones((2, 40, 50, 5))
    _, (dx,), _ = train_once(network, x, 0 * x)
    assert np.mean(dx == 0) == pytest.approx(0.25, abs=0.015)
    np.testing.assert_allclose(dx[dx != 0], -1 / 0.75**2)
    assert not np.array_equal(dx, train_once(network, x, 0 * x)[1][0])
