"""Batch normalisation in CUDA, against the portable kernels and against float64."""

import numpy as np
import pytest

from darkloom.kernels.portable import convolution, normalization
from support.binders import LAYOUTS, Noise, check, replay_of

each_layout = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
ACTIVATIONS = "mish", "linear", "leaky", "swish", "logistic"


def shapes_for(layout):
    """From one pixel to more parts than one block joins at once, and up to many strips."""
    few, some, many = layout.channels
    return [(1, 1, 1, some), (3, 5, 7, few), (2, 37, 29, some), (2, 31, 33, many), (1, 2, 3, 520)]


def vectors(channels, *names):
    return {it: Noise((channels,), low=0.1 if "variance" in it else -2) for it in names}


def norm_of(channels):
    return vectors(channels, "mean", "variance", "scales", "biases")


def measured(cupy, x):
    """The batch's mean and variance, and then the rolling ones, which start at 1."""
    names = "mean", "variance", "rolling_mean", "rolling_variance"
    results = {it: cupy.ones(x.shape[-1], np.float32) for it in names}
    replay_of(cupy, normalization.measure_batch, x=cupy.asarray(x), **results, rate=0.5)()
    return [it.get() for it in results.values()]


@each_layout
def test_measure_batch(cupy, layout):
    for shape in shapes_for(layout):
        results = vectors(shape[-1], "mean", "variance", "rolling_mean", "rolling_variance")
        check(cupy, normalization.measure_batch, x=layout.maps(shape)[0], **results, rate=0.1)


@pytest.mark.parametrize(
    ("dtype", "shape", "mean", "deviation"),
    [
        ("float32", (2, 1100, 1000, 1), 1e4, 0.1),
        ("float16", (1, 300, 300, 8), 6e4, 100),
        ("float16", (1, 300, 300, 8), 0, 1e4),
        ("float32", (3, 50, 50, 1), 12345.678, 0),
    ],
)
def test_statistics_survive_a_large_mean_and_many_pixels(cupy, dtype, shape, mean, deviation):
    x = np.random.default_rng(0).normal(mean, deviation, shape).astype(dtype)
    x[0, 0, 0] -= 200 * deviation * (mean > 0)  # Just where the sums take their origin.
    found_mean, found_variance, *_ = measured(cupy, x)
    exact = x.reshape(-1, shape[-1]).astype(np.float64)
    np.testing.assert_allclose(found_mean, exact.mean(axis=0), rtol=2e-7, atol=1e-5 * deviation)
    np.testing.assert_allclose(found_variance, exact.var(axis=0), rtol=2e-4)


def test_a_batch_that_overflowed_leaves_the_rolling_statistics_alone(cupy):
    x = np.full((1, 9, 9, 8), 3, np.float16)
    x[0, 4, 4, :2] = np.inf, np.nan
    _, variance, rolling_mean, rolling_variance = measured(cupy, x)
    assert np.isnan(variance).tolist() == [True] * 2 + [False] * 6
    assert rolling_mean.tolist() == [1] * 2 + [2] * 6
    assert rolling_variance.tolist() == [1] * 2 + [0.5] * 6


@each_layout
def test_normalize(cupy, layout):
    for shape, activation in zip(shapes_for(layout), ACTIVATIONS, strict=True):
        x, y = layout.maps(shape, shape)
        check(cupy, normalization.normalize, x=x, y=y, **norm_of(shape[-1]), activation=activation)


@each_layout
def test_normalize_backward(cupy, layout):
    for case, shape in enumerate(shapes_for(layout)):
        x, dy, dx = layout.maps(shape, shape, shape)
        arrays = norm_of(shape[-1]) | vectors(shape[-1], "scale_gradient", "bias_gradient")
        options = {"activation": ACTIVATIONS[-case], "measured": case != 1, "add": case % 2 == 0}
        check(cupy, normalization.normalize_backward, x=x, dy=dy, dx=dx, **arrays, **options)


def test_both_ways_in_place(cupy):
    x, dy = (Noise((2, 19, 23, 24), "float16") for _ in range(2))
    shared = norm_of(24) | {"activation": "mish"}
    check(cupy, normalization.normalize, x=x, y=x, **shared)
    shared |= vectors(24, "scale_gradient", "bias_gradient") | {"measured": True, "add": False}
    check(cupy, normalization.normalize_backward, x=x, dy=dy, dx=dy, **shared)


@pytest.mark.parametrize("shape", [(3, 3, 5, 24), (1, 1, 70, 7)])
def test_fold_normalization(cupy, shape):
    arrays = norm_of(shape[-1]) | vectors(shape[-1], "folded_biases")
    weights = {"weights": Noise(shape), "folded_weights": Noise(shape)}
    check(cupy, normalization.fold_normalization, **weights, **arrays)


@each_layout
def test_bias_gradient(cupy, layout):
    for shape in shapes_for(layout):
        (dy,) = layout.maps(shape)
        check(cupy, convolution.bias_gradient, dy=dy, gradient=Noise(shape[-1:]))
