"""The border around a map that a window may reach into."""

from darkloom.kernels.arrays import Array, namespace
from darkloom.kernels.window import Window


def blank_padded(x: Array, window: Window, fill: float = 0.0) -> Array:
    n, height, width, channels = x.shape
    shape = (n, window.y.padded(height), window.x.padded(width), channels)
    blank: Array = namespace(x).full(shape, fill, x.dtype)
    return blank


def interior(padded: Array, window: Window) -> Array:
    _, height, width, _ = padded.shape
    y, x = window.y, window.x
    return padded[:, y.before : height - y.after, x.before : width - x.after]


def pad(x: Array, window: Window, fill: float = 0.0) -> Array:
    padded = blank_padded(x, window, fill)
    interior(padded, window)[...] = x
    return padded
