"""Batch normalisation, with the activation that follows it."""

from darkloom.kernels.arrays import Array, put
from darkloom.kernels.portable.activations import ACTIVATIONS

EPSILON = 1e-5
_PIXELS = (0, 1, 2)


def measure_batch(
    x: Array,
    mean: Array,
    variance: Array,
    rolling_mean: Array,
    rolling_variance: Array,
    rate: float,
) -> None:
    """Each channel's statistics in this batch, which the rolling ones then move towards."""
    mean[...] = x.mean(axis=_PIXELS, dtype="float64")
    variance[...] = ((x - mean) ** 2).mean(axis=_PIXELS, dtype="float64")
    rolling_mean += rate * (mean - rolling_mean)
    rolling_variance += rate * (variance - rolling_variance)


def normalize(
    x: Array, mean: Array, variance: Array, scales: Array, biases: Array, y: Array, activation: str
) -> None:
    standard = (x - mean) / (variance + EPSILON) ** 0.5
    y[...] = ACTIVATIONS[activation].forward(standard * scales + biases)


def normalize_backward(
    x: Array,
    mean: Array,
    variance: Array,
    scales: Array,
    biases: Array,
    dy: Array,
    dx: Array,
    scale_gradient: Array,
    bias_gradient: Array,
    activation: str,
    measured: bool,
    add: bool,
) -> None:
    """`measured` says that the statistics came from `x`, and so pass derivatives to it."""
    deviation = (variance + EPSILON) ** 0.5
    standard = (x - mean) / deviation
    delta = ACTIVATIONS[activation].backward(standard * scales + biases, dy)
    total = delta.sum(axis=_PIXELS, dtype="float64").astype(x.dtype)
    moment = (delta * standard).sum(axis=_PIXELS, dtype="float64").astype(x.dtype)
    bias_gradient += total
    scale_gradient += moment
    if measured:
        delta = delta - (total + standard * moment) * (x.shape[-1] / x.size)
    put(dx, delta * (scales / deviation), add)


def fold_normalization(
    weights: Array,
    mean: Array,
    variance: Array,
    scales: Array,
    biases: Array,
    folded_weights: Array,
    folded_biases: Array,
) -> None:
    """One convolution that does the work of a convolution and its normalisation."""
    factor = scales / (variance + EPSILON) ** 0.5
    folded_weights[...] = weights * factor
    folded_biases[...] = biases - mean * factor
