"""What layers do in training only."""

import colorsys

import numpy as np
import pytest

from support.networks import lesson, network_of, train_once


def trained_output(layers, x, iteration=0):
    _, height, width, channels = x.shape
    net = f"width={width} height={height} channels={channels} max_batches=1000"
    network = network_of(f"{layers} [cost]", net=net)
    truth = np.zeros((len(x), np.prod(network.architecture.graph.outputs[0].shape)))
    return lesson(network, x, truth, iteration, layer=0)[0]


def test_dropout_drops_its_share_and_sends_deltas_only_through_the_rest():
    network = network_of("[dropout] probability=0.25 [cost]", net="width=50 height=40 channels=5")
    x = np.ones((2, 40, 50, 5))
    _, (dx,), _ = train_once(network, x, 0 * x)
    assert np.mean(dx == 0) == pytest.approx(0.25, abs=0.015)
    np.testing.assert_allclose(dx[dx != 0], -1 / 0.75**2)
    assert not np.array_equal(dx, train_once(network, x, 0 * x)[1][0])


@pytest.mark.parametrize(
    ("size", "iteration", "side", "chance"),
    [
        ("abs=4", 0, 1, 0),
        ("abs=4", 425, 2, 1 - (1 - 0.05 / 4) ** 120),
        ("rel=0.5", 900, 5, 1 - (1 - 0.1 / 25) ** 120),
    ],
)
def test_dropblock_zeroes_squares_that_grow(size, iteration, side, chance):
    layer = f"[dropout] dropblock=1 probability=0.1 dropblock_size_{size}"
    y = trained_output(layer, np.ones((2, 10, 12, 500)), iteration)
    dropped = y == 0
    for extent in (dropped.any(axis=1).sum(axis=1), dropped.any(axis=2).sum(axis=1)):
        assert set(extent.ravel()) <= {0, side}
    assert dropped.any(axis=(1, 2)).mean() == pytest.approx(chance, abs=0.04)
    np.testing.assert_allclose(y.mean(axis=(1, 2, 3)), 1)


def test_crop_takes_every_window_both_ways_round():
    x = np.broadcast_to(np.arange(20.0).reshape(4, 5, 1), (200, 4, 5, 1))
    y = trained_output("[crop] crop_width=3 crop_height=3 flip=1", x)
    windows = [2 * x[0, i : i + 3, j : j + 3] - 1 for i in range(2) for j in range(3)]
    want = {tuple(it[:, ::way].ravel()) for it in windows for way in (1, -1)}
    assert {tuple(it.ravel().round(6)) for it in y} == want


def test_crop_turns_pictures_within_its_angle():
    x = np.broadcast_to(np.arange(9.0)[:, None], (200, 9, 9, 1))
    y = trained_output("[crop] crop_width=9 crop_height=9 angle=20 noadjust=1", x)[..., 0]
    angles = np.degrees(np.arctan2(y[:, 5, 4] - y[:, 4, 4], y[:, 4, 5] - y[:, 4, 4]))
    assert (angles.min(), angles.max()) == pytest.approx((-20, 20), abs=1)


def test_crop_scales_saturation_and_value_and_keeps_hue():
    colour = (0.5, 0.4, 0.3)
    x = np.broadcast_to(colour, (500, 1, 1, 3))
    y = trained_output("[crop] saturation=2 exposure=1.5 noadjust=1", x)
    ratios = np.array([colorsys.rgb_to_hsv(*it.ravel()) for it in y]) / colorsys.rgb_to_hsv(*colour)
    np.testing.assert_allclose(ratios.min(axis=0), [1, 1 / 2, 1 / 1.5], rtol=0.02)
    np.testing.assert_allclose(ratios.max(axis=0), [1, 2, 1.5], rtol=0.02)
    shifts = trained_output("[crop] shift=0.2 noadjust=1", x) - x
    assert 0 < np.abs(shifts).max() <= 0.1


@pytest.mark.parametrize(
    ("setting", "iteration", "strength"),
    [(1, 0, 1), (1, 500, 0.5), (1, 501, 0), (200, 99, 0), (200, 100, 0.75), (200, 201, 0)],
)
def test_excitation_adds_the_mean_of_the_channels_inside_boxes(setting, iteration, strength):
    layers = f"[conv] filters=6 assisted_excitation={setting} [yolo] classes=1"
    network = network_of(layers, net="width=8 height=6 channels=3 max_batches=1000 burn_in=100")
    x = np.random.default_rng(0).normal(size=(2, 6, 8, 3))
    (want,) = network.infer(x, (0,))
    want[0, 2:4, 1:4] += strength * want[0, 2:4, 1:4].mean(axis=-1, keepdims=True)
    got, _ = lesson(network, x, [[[0.3, 0.5, 0.25, 0.2, 0]], []], iteration, layer=0)
    np.testing.assert_allclose(got, want)
