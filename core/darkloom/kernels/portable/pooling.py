"""Pooling and upsampling."""

from math import inf

from darkloom.kernels.arrays import Array, namespace, put
from darkloom.kernels.portable.padding import blank_padded, interior, pad
from darkloom.kernels.window import Window


def max_pool(x: Array, y: Array, winners: Array | None, window: Window) -> None:
    """`winners` receives the number of the first tap that holds each maximum."""
    xp = namespace(x)
    padded = pad(x, window, fill=-inf)
    y[...] = -inf
    if winners is not None:
        winners[...] = 0
    for tap, region in enumerate(window.regions(*y.shape[1:3])):
        wins = padded[region] > y
        y[...] = xp.where(wins, padded[region], y)
        if winners is not None:
            winners[wins] = tap


def max_pool_backward(dy: Array, winners: Array, dx: Array, window: Window, add: bool) -> None:
    padded = blank_padded(dx, window)
    for tap, region in enumerate(window.regions(*dy.shape[1:3])):
        padded[region] += dy * (winners == tap)
    put(dx, interior(padded, window), add)


def repeat_pixels(x: Array, y: Array, factor: float, add: bool) -> None:
    """Spread each pixel over its block of the larger `y`. The adjoint of `sum_blocks`."""
    put(_blocks(y, x), factor * x[:, :, None, :, None], add)


def sum_blocks(x: Array, y: Array, factor: float, add: bool) -> None:
    put(y, factor * _blocks(x, y).sum(axis=2).sum(axis=3), add)


def _blocks(large: Array, small: Array) -> Array:
    n, height, width, channels = small.shape
    return large.reshape(n, height, large.shape[1] // height, width, -1, channels)
