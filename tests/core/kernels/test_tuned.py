"""Every tuned CPU kernel gives the portable kernel's result, and touches nothing else."""

from dataclasses import dataclass
from unittest import mock

import numpy as np
import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

from darkloom.kernels.base import Call
from darkloom.kernels.cpu import winograd
from darkloom.kernels.cpu.activations import FUSED_ACTIVATIONS
from darkloom.kernels.cpu.device import Cpu
from darkloom.kernels.cpu.thread_pool import Program
from darkloom.kernels.portable import (
    activations,
    convolution,
    elementwise,
    muon,
    normalization,
    pooling,
    updates,
    yolo,
)
from darkloom.kernels.window import Axis, Window


@dataclass
class Noise:
    """An array of random numbers; with a margin, a channel slice of a wider one."""

    shape: tuple
    margin: int = 0
    low: float = -2.0
    high: float = 2.0

    def make(self, seed):
        wide = (*self.shape[:-1], self.shape[-1] + 2 * self.margin)
        whole = np.random.default_rng(seed).uniform(self.low, self.high, wide).astype(np.float32)
        return whole, whole[..., self.margin : self.margin + self.shape[-1]]


def run(kernel, arguments, device=None):
    """Returns every array as the kernel left it, margins included."""
    wholes, given_arguments = {}, dict(arguments)
    for seed, (name, value) in enumerate(arguments.items()):
        if isinstance(value, Noise):
            wholes[name], given_arguments[name] = value.make(seed)
    if device is None:
        kernel(**given_arguments)
    else:
        (program,) = device.bind([Call(kernel, given_arguments)])
        assert isinstance(program, Program), "the portable kernel would be compared with itself"
        program()
    return wholes


def check(kernel, **arguments):
    expected, alone = run(kernel, arguments), run(kernel, arguments, Cpu(threads=1))
    crowd = Cpu()
    crowd.threads = 3
    together = run(kernel, arguments, crowd)
    for name, want in expected.items():
        scale = np.abs(want[np.isfinite(want)]).max(initial=1)
        np.testing.assert_allclose(alone[name], want, rtol=0, atol=2e-5 * scale, err_msg=name)
        np.testing.assert_array_equal(together[name], alone[name], err_msg=name)


margins = st.sampled_from([0, 0, 3, 8])
activation_names = st.sampled_from(sorted(FUSED_ACTIVATIONS))
shapes = st.tuples(st.integers(1, 3), st.integers(1, 17), st.integers(1, 17), st.integers(1, 70))


@st.composite
def axes(draw, dilations=(1, 1, 2, 3)):
    size, dilation = draw(st.integers(1, 5)), draw(st.sampled_from(dilations))
    return Axis(size, draw(st.integers(1, 3)), dilation, *draw(st.tuples(*[st.integers(0, 4)] * 2)))


@st.composite
def convolutions(draw):
    n, height, width, channels = draw(shapes)
    window = Window(draw(axes()), draw(axes()))
    assume(window.y.outputs(height) > 0 and window.x.outputs(width) > 0)
    kind = draw(st.sampled_from(["dense", "grouped", "depthwise"]))
    if kind == "depthwise":
        return (n, height, width, channels), channels, channels, window
    groups = 1 if kind == "dense" else draw(st.integers(2, 4))
    filters = groups * draw(st.integers(1, 40))
    return (n, height, width, groups * (channels // groups + 1)), filters, groups, window


SAME, HALVING, POINT = Axis(3, 1, 1, 1, 1), Axis(3, 2, 1, 1, 1), Axis(1)


@given(convolutions(), margins, margins, activation_names, st.booleans())
@example(((2, 40, 37, 3), 8, 1, Window(HALVING, HALVING)), 0, 0, "leaky", True)
@example(((2, 48, 45, 8), 4, 1, Window(POINT, POINT)), 0, 8, "linear", False)
@example(((2, 13, 13, 96), 200, 1, Window(SAME, SAME)), 8, 0, "mish", True)
@example(((2, 70, 90, 24), 24, 24, Window(HALVING, HALVING)), 0, 0, "relu6", True)
@example(((1, 50, 41, 136), 136, 136, Window(SAME, SAME)), 0, 3, "leaky", False)
def test_convolution(case, x_margin, y_margin, activation, flag):
    check_convolution(case, x_margin, y_margin, activation, flag)


@st.composite
def three_by_three(draw, depthwise):
    """What the faster kernels take, which `convolutions` would seldom draw."""
    n, height, width = draw(st.integers(1, 3)), draw(st.integers(3, 30)), draw(st.integers(3, 30))
    channels = draw(st.integers(2, 70) if depthwise else st.integers(16, 150))
    down, across = (Axis(3, 1, 1, *draw(st.tuples(*[st.integers(0, 3)] * 2))) for _ in range(2))
    filters, groups = (channels, channels) if depthwise else (draw(st.integers(16, 150)), 1)
    return (n, height, width, channels), filters, groups, Window(down, across)


@given(three_by_three(depthwise=False), margins, margins, activation_names, st.booleans())
@example(((3, 61, 58, 17), 33, 1, Window(SAME, SAME)), 3, 8, "leaky", True)
@example(((1, 13, 13, 300), 270, 1, Window(SAME, SAME)), 0, 0, "linear", False)
def test_winograd_convolution(case, x_margin, y_margin, activation, flag):
    with mock.patch.object(winograd, "pays", return_value=True):
        check_convolution(case, x_margin, y_margin, activation, flag)


@given(three_by_three(depthwise=True), margins, margins, activation_names, st.booleans())
def test_sliding_depthwise_convolution(case, x_margin, y_margin, activation, flag):
    check_convolution(case, x_margin, y_margin, activation, flag)


def check_convolution(case, x_margin, y_margin, activation, flag):
    (n, height, width, channels), filters, groups, window = case
    x = Noise((n, height, width, channels), x_margin)
    y = Noise((n, window.y.outputs(height), window.x.outputs(width), filters), y_margin)
    weights = Noise((window.y.size, window.x.size, channels // groups, filters), 0, -0.3, 0.3)
    biases = Noise((filters,)) if flag else None
    shape = {"window": window, "groups": groups}
    check(
        convolution.convolve,
        x=x,
        weights=weights,
        biases=biases,
        y=y,
        activation=activation,
        **shape,
    )
    check(convolution.convolve_backward, dy=y, weights=weights, dx=x, add=flag, **shape)
    check(convolution.convolve_gradient, x=x, dy=y, gradient=weights, **shape)


@given(shapes, margins, activation_names, st.booleans(), st.booleans())
@example((2, 80, 80, 4), 0, "leaky", True, False)
@example((3, 33, 31, 24), 8, "mish", True, True)
def test_normalization(shape, margin, activation, measured, add):
    x, other, vector = Noise(shape, margin), Noise(shape), Noise(shape[-1:])
    statistics = {"mean": vector, "variance": Noise(shape[-1:], low=0.1)}
    given_too = {**statistics, "scales": vector, "biases": vector, "activation": activation}
    rolling = {"rolling_mean": vector, "rolling_variance": vector}
    check(normalization.measure_batch, x=x, **statistics, **rolling, rate=0.1)
    check(normalization.normalize, x=x, y=other, **given_too)
    gradients = {"scale_gradient": vector, "bias_gradient": vector}
    flags = {"measured": measured, "add": add}
    check(normalization.normalize_backward, x=x, dy=other, dx=x, **given_too, **gradients, **flags)


def test_a_small_variance_survives_a_large_mean():
    vector = Noise((5,))
    arguments = {"x": Noise((4, 50, 50, 5), low=999.9, high=1000.1), "rate": 0.1}
    arguments |= dict.fromkeys(["mean", "variance", "rolling_mean", "rolling_variance"], vector)
    result = run(normalization.measure_batch, arguments, Cpu())
    expected = result["x"].astype(np.float64).var(axis=(0, 1, 2))
    np.testing.assert_allclose(result["variance"], expected, rtol=1e-4)


@given(shapes, margins, activation_names, st.booleans(), st.sampled_from([2, 100]))
def test_elementwise(shape, margin, activation, add, reach):
    x, y = Noise(shape, margin, -reach, reach), Noise(shape)
    check(elementwise.copy, x=y, y=x, factor=0.7, add=add)
    check(elementwise.add_maps, a=x, b=y, y=y)
    check(activations.activate, x=x, y=y, activation=activation)
    check(activations.activate_backward, x=x, dy=y, dx=y, activation=activation, add=add)


@given(shapes, axes(dilations=[1]), axes(dilations=[1]), margins, st.booleans())
def test_max_pooling(shape, down, across, margin, add):
    n, height, width, channels = shape
    assume(down.outputs(height) > 0 and across.outputs(width) > 0)
    x, window = Noise(shape, margin), Window(down, across)
    y = Noise((n, down.outputs(height), across.outputs(width), channels), margin)
    check(pooling.max_pool, x=x, y=y, winners=None, window=window)
    arguments = {"x": x, "y": y, "winners": Noise(y.shape), "window": window}
    check(pooling.max_pool, **arguments)
    winners = run(pooling.max_pool, arguments)["winners"]
    check(pooling.max_pool_backward, dy=y, winners=winners, dx=x, window=window, add=add)


@pytest.mark.parametrize("norm_limit", [10.0, 1e6])
@pytest.mark.parametrize("step", [1, 50])
def test_adamw(norm_limit, step):
    flat = Noise((150_001,))
    check(
        updates.adamw,
        values=flat,
        gradient=flat,
        first_moment=flat,
        second_moment=Noise(flat.shape, low=0.01),
        controls=np.array([0.1, step, 0], np.float32),
        segments=(updates.Segment(0, 13, 2.0), updates.Segment(24, 150_001, decay=0.3)),
        settings=updates.AdamSettings(0.9, 0.99, 1e-8),
        norm_limit=norm_limit,
    )


@given(st.integers(1, 300), st.integers(1, 150), st.sampled_from([2, 1e-6, 0]))
def test_muon(rows, columns, reach):
    matrices = muon.Matrix(8, 5, 3), muon.Matrix(24, rows, columns, rate=0.5, decay=0.3)
    check(
        muon.muon,
        values=Noise((rows * columns + 30,)),
        first_moment=Noise((rows * columns + 30,), low=-reach, high=reach),
        controls=np.array([0.5, 1, 0], np.float32),
        matrices=matrices,
    )


@given(shapes, st.integers(1, 4), margins, st.sampled_from([1.0, 1.05, 2.0]), st.booleans())
def test_yolo_output(shape, anchors, margin, scale_xy, new_coords):
    *pixels, classes = shape
    head = yolo.Head(((1, 1),) * anchors, tuple(range(anchors)), classes, scale_xy, new_coords)
    maps = (*pixels, anchors * (classes + 5))
    check(yolo.yolo_output, x=Noise(maps, margin, -9, 9), y=Noise(maps), head=head)


@given(shapes, st.integers(1, 3), st.integers(1, 3), margins, st.booleans())
def test_upsampling(shape, down, across, margin, add):
    n, height, width, channels = shape
    y = Noise((n, height * down, width * across, channels), margin)
    check(pooling.repeat_pixels, x=Noise(shape, margin), y=y, factor=0.7, add=add)


@pytest.mark.parametrize("size", [5, 150_001])
def test_moving_average(size):
    flat, controls = Noise((size,)), np.array([0.1, 7, 0.25], np.float32)
    check(updates.update_ema, values=flat, ema=flat, controls=controls)
