"""Options that Darknet's own numbers do not cover, against plain formulas."""

import struct
from itertools import product

import numpy as np
import pytest

from darkloom import DarkloomError
from support.networks import check_layers, lesson, network_of, random_batch, train_once


def convolved(x, weights, out, stride=(1, 1), gap=(1, 1), before=(0, 0), groups=1):
    """Output `o` and tap `t` read input `o * stride - before + t * gap`."""
    rows, columns, depth, filters = weights.shape
    y = np.zeros((len(x), *out, filters))
    for oy, ox, ty, tx, f in product(*map(range, (*out, rows, columns, filters))):
        iy, ix = oy * stride[0] - before[0] + ty * gap[0], ox * stride[1] - before[1] + tx * gap[1]
        if 0 <= iy < x.shape[1] and 0 <= ix < x.shape[2]:
            first = f // (filters // groups) * depth
            y[:, oy, ox, f] += x[:, iy, ix, first : first + depth] @ weights[ty, tx, :, f]
    return y


def scattered(x, weights, out, stride=(1, 1), gap=(1, 1), before=(0, 0), groups=1):
    """Input `i` and tap `t` add into output `i * stride - before + t * gap`."""
    rows, columns, depth, channels = weights.shape
    y = np.zeros((len(x), *out, depth * groups))
    for iy, ix, ty, tx, c in product(*map(range, (*x.shape[1:3], rows, columns, channels))):
        oy, ox = iy * stride[0] - before[0] + ty * gap[0], ix * stride[1] - before[1] + tx * gap[1]
        if 0 <= oy < out[0] and 0 <= ox < out[1]:
            first = c // (channels // groups) * depth
            y[:, oy, ox, first : first + depth] += x[:, iy, ix, c, None] * weights[ty, tx, :, c]
    return y


@pytest.mark.parametrize(
    ("options", "geometry"),
    [
        ("size=2 dilation=3", {"out": (3, 5), "gap": (3, 3)}),
        ("size_x=3 size_y=2 padding_x=1", {"out": (5, 8), "before": (0, 1)}),
        ("size=3 size_y=1 pad=1 stride_y=2", {"out": (3, 8), "stride": (2, 1), "before": (0, 1)}),
        ("size=3 dilation_x=2 pad=1 padding_y=0", {"out": (4, 8), "gap": (1, 2), "before": (0, 2)}),
        ("size=3 stride=2 pad_mode=same", {"out": (3, 4), "stride": (2, 2)}),
        ("size=4 dilation_y=2 pad_mode=same", {"out": (6, 8), "gap": (2, 1), "before": (3, 1)}),
        ("size=3 stride=2 pad=1 pad_mode=valid", {"out": (2, 3), "stride": (2, 2)}),
    ],
)
@pytest.mark.parametrize(
    ("kind", "groups"), [("filters=2", 1), ("depth_multiplier=1", 3), ("depth_multiplier=2", 3)]
)
def test_convolution_geometry(options, geometry, kind, groups):
    check_layers(
        f"[conv] {kind} {options} activation=linear",
        lambda x, biases, weights: convolved(x, weights, groups=groups, **geometry) + biases,
    )


@pytest.mark.parametrize(
    ("options", "geometry"),
    [
        ("size=3 stride=2 pad=1", {"out": (11, 15), "stride": (2, 2), "before": (1, 1)}),
        ("size=1 stride=2 output_padding=1", {"out": (12, 16), "stride": (2, 2)}),
        ("size_y=2 stride_y=3 padding_x=1", {"out": (17, 6), "stride": (3, 1), "before": (0, 1)}),
        ("size=4 stride=2 pad_mode=same", {"out": (12, 16), "stride": (2, 2), "before": (1, 1)}),
        ("size=3 stride=2 pad_mode=same", {"out": (12, 16), "stride": (2, 2)}),
        ("size=2 dilation_x=3 pad_mode=valid", {"out": (7, 11), "gap": (1, 3)}),
    ],
)
@pytest.mark.parametrize(("filters", "groups"), [(2, 1), (3, 3), (6, 3)])
def test_transposed_convolution_geometry(options, geometry, filters, groups):
    check_layers(
        f"[deconv] filters={filters} groups={groups} {options} activation=linear",
        lambda x, biases, weights: scattered(x, weights, groups=groups, **geometry) + biases,
    )


@pytest.mark.parametrize("limits", [(0, 6), (-1, 1), (-0.3, 0.2)])
@pytest.mark.parametrize(("section", "formula"), [("conv", convolved), ("deconv", scattered)])
def test_clamp(section, formula, limits):
    check_layers(
        f"[{section}] filters=3 activation=linear activation_min={limits[0]} "
        f"activation_max={limits[1]}",
        lambda x, biases, weights: (formula(x, weights, (6, 8)) + biases).clip(*limits),
    )


def test_coordconv():
    def expected(x, biases, weights):
        y = x @ weights[0, 0] + biases
        for row, column in product(range(6), range(8)):
            across, down = column / 4 - 1, row / 3 - 1
            y[:, row, column, :3] = across, down, (across**2 + down**2) ** 0.5
        return y

    check_layers("[conv] filters=5 coordconv=1 activation=linear", expected)


def in_darknet_order(x):
    return x.transpose(0, 3, 1, 2).reshape(len(x), 1, 1, -1)


@pytest.mark.parametrize(
    ("layers", "expected"),
    [
        ("[empty] [silence]", lambda x: x),
        ("[reorg] stride=2 [reorg3d] stride=2 reverse=1", lambda x: x),
        ("[reorg3d] stride=2 [reorg] stride=2 reverse=1", lambda x: x),
        ("[reorg] flatten=1 [reorg] flatten=1 reverse=1", lambda x: x),
        ("[reorg] flatten=1", lambda x: x.reshape(2, 4, 6, 8).transpose(0, 2, 3, 1)),
        ("[reorg] extra=2", lambda x: np.pad(in_darknet_order(x), [(0, 0)] * 3 + [(0, 2)])),
        (
            "[implicit] filters=3 atoms=2",
            lambda x, weights: np.stack([weights[:, 0]] * len(x)),
        ),
        (
            "[empty] [maxpool] size=1 stride=3 [shortcut] from=0 alpha=3 beta=-2",
            lambda x: x[:, ::3, ::3],
        ),
        (
            "[empty] [activation] activation=tanh [shortcut] from=0 weights_type=per_channel",
            lambda x, weights: weights[0] * np.tanh(x) + weights[1] * x,
        ),
    ],
)
def test_layers_that_move_values(layers, expected):
    check_layers(layers, expected, net="width=8 height=6 channels=4")


def test_maps_of_different_sizes_are_joined_as_vectors_for_a_connected_layer():
    def expected(x, biases, weights):
        joined = np.concatenate([in_darknet_order(x[:, ::2, ::2]), in_darknet_order(x)], axis=-1)
        return joined @ weights[0, 0] + biases

    layers = "[empty] [max] size=1 stride=2 [route] layers=1,0 [conn] output=2 activation=linear"
    check_layers(layers, expected)


def test_alpha_applies_only_where_a_smaller_source_is_added():
    def expected(x):
        y = np.kron(x, np.ones((2, 2, 1)))
        y[:, ::2, ::2] = 3 * x + 0.5 * x
        return y

    check_layers("[empty] [upsample] [shortcut] from=0 alpha=3 beta=0.5", expected)


def test_spatial_softmax_is_over_each_pixels_channels():
    network = network_of("[softmax] spatial=1 temperature=2")
    x, _ = random_batch(network)
    want = np.exp(x / 2) / np.exp(x / 2).sum(axis=-1, keepdims=True)
    np.testing.assert_allclose(network.infer(x, (0,))[0], want)


def test_a_softmax_without_loss_adds_no_delta():
    network = network_of("[softmax] noloss=1 [cost]")
    x, truth = random_batch(network)
    _, (dx,), _ = train_once(network, x, truth)
    np.testing.assert_allclose(in_darknet_order(dx), truth - network.infer(x, (0,))[0])


@pytest.mark.parametrize(
    ("options", "errors", "deltas"),
    [
        ("type=seg noobj=0.5", [0.125, 1, 4.5, 0.0001], [-0.25, -1, 1.5, 0.01]),
        ("type=wgan", [0.5, -2, -3, -0.99], [-1, 1, -1, 1]),
        ("smooth=0.4", [0.16, 1.69, 9.61, 0.0841], [-0.4, -1.3, 3.1, -0.29]),
        ("thresh=3", [0.25, 1, 9, 0.0001], [0, -1, 3, 0]),
    ],
)
def test_costs(options, errors, deltas):
    network = network_of(f"[cost] {options}", net="inputs=4")
    x = np.reshape([0.5, 2, -3, 0.99], (1, 1, 1, 4))
    got = lesson(network, x, [[0, 1, 0, 1]])
    np.testing.assert_allclose(np.reshape(got, (2, 4)), [errors, deltas], atol=1e-9)


def test_a_layer_may_be_the_truth_of_a_later_cost():
    network = network_of("[empty] truth=1 [activation] activation=tanh [cost]")
    x, _ = random_batch(network)
    np.testing.assert_allclose(lesson(network, x, None)[1], x - np.tanh(x))


@pytest.mark.parametrize("channels", [3, 64, 70])
def test_packed_bits_give_the_sum_of_signs(channels):
    layers = "[conv] filters=5 size=3 stride=2 xnor=1 activation=linear"
    network = network_of(layers, net=f"width=8 height=6 channels={channels}")
    x, _ = random_batch(network)
    for factor in (1, -2):  # The packed copy must follow the weights.
        network.store.write_flat("values", factor * network.store.flat("values"))
        biases, weights = map(network.store.read, network.store.spans)
        signs = convolved(np.sign(x), np.sign(weights), (2, 3), stride=(2, 2))
        want = signs * np.abs(weights).mean(axis=(0, 1, 2)) + biases
        np.testing.assert_allclose(network.infer(x, (0,))[0], want)


def test_the_first_files_hold_connected_layers_transposed(tmp_path):
    network = network_of("[connected] output=2 activation=linear", net="inputs=3")
    matrix = np.arange(6)
    values = np.concatenate([[0, 0], matrix]).astype("<f4")
    (tmp_path / "old").write_bytes(struct.pack("<4i", 2000, 0, 0, 0) + values.tobytes())
    network.load_weights(tmp_path / "old", whole=True)
    np.testing.assert_array_equal(network.forward(np.eye(3))[0][..., 0, 0], matrix.reshape(3, 2))


def test_weights_that_fit_one_size_refuse_another():
    network = network_of("[conv] filters=2 [connected] output=2")
    assert not network.architecture.resizable
    with pytest.raises(DarkloomError, match=r"net.cfg:7: .* fit an input of 8x6, not one of 9x6"):
        network.forward(np.zeros((1, 3, 6, 9)))
