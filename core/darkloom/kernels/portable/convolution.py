"""Convolution, one tap at a time. Weights are (row, column, channel of the group, filter)."""

from darkloom.kernels.arrays import Array, put
from darkloom.kernels.portable.activations import ACTIVATIONS
from darkloom.kernels.portable.padding import blank_padded, interior, pad
from darkloom.kernels.window import Window


def convolve(
    x: Array,
    weights: Array,
    biases: Array | None,
    y: Array,
    window: Window,
    groups: int,
    activation: str,
) -> None:
    padded = pad(x, window)
    y[...] = 0 if biases is None else biases
    for region, tap in zip(window.regions(*y.shape[1:3]), _taps(weights), strict=True):
        y += _joined(_grouped(padded[region], groups) @ _grouped(tap, groups)).reshape(y.shape)
    y[...] = ACTIVATIONS[activation].forward(y)


def convolve_backward(
    dy: Array, weights: Array, dx: Array, window: Window, groups: int, add: bool
) -> None:
    padded, deltas = blank_padded(dx, window), _grouped(dy, groups)
    for region, tap in zip(window.regions(*dy.shape[1:3]), _taps(weights), strict=True):
        share = _joined(deltas @ _grouped(tap, groups).swapaxes(1, 2))
        padded[region] += share.reshape(*dy.shape[:3], -1)
    put(dx, interior(padded, window), add)


def convolve_gradient(x: Array, dy: Array, gradient: Array, window: Window, groups: int) -> None:
    padded, deltas = pad(x, window), _grouped(dy, groups)
    for region, tap in zip(window.regions(*dy.shape[1:3]), _taps(gradient), strict=True):
        tap += _joined(_grouped(padded[region], groups).swapaxes(1, 2) @ deltas)


def bias_gradient(dy: Array, gradient: Array) -> None:
    gradient += dy.sum(axis=(0, 1, 2))


def _taps(weights: Array) -> Array:
    return weights.reshape(-1, *weights.shape[2:])


def _grouped(array: Array, groups: int) -> Array:
    """(..., groups * n) as a stack of matrices, (groups, rows, n)."""
    return array.reshape(-1, groups, array.shape[-1] // groups).swapaxes(0, 1)


def _joined(stack: Array) -> Array:
    return stack.swapaxes(0, 1).reshape(stack.shape[1], -1)
