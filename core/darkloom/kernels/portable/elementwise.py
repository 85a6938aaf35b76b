"""Copies, sums, products, dropout and changes of order."""

from typing import Any, TypeAlias

from darkloom.kernels.arrays import Array, put

Move: TypeAlias = tuple[tuple[int, ...], tuple[int, ...]]
"""A shape to view an array in, and then a new order for those axes."""


def clear(y: Array) -> None:
    y[...] = 0


def copy(x: Array, y: Array, factor: float, add: bool) -> None:
    put(y, factor * x, add)


def add_maps(a: Array, b: Array, y: Array) -> None:
    y[...] = a + b


def multiply(a: Array, b: Array, y: Array, add: bool) -> None:
    """Broadcasts `a` and `b`, then sums along any axis on which `y` has only one place."""
    product = a * b
    axes = tuple(axis for axis, size in enumerate(y.shape) if size < product.shape[axis])
    put(y, product.sum(axis=axes, keepdims=True) if axes else product, add)


def draw_dropout_mask(mask: Array, random: Any, probability: float) -> None:
    kept = random.random(mask.shape, dtype="float32") >= probability
    mask[...] = kept / (1 - probability)


def fill(x: Array, y: Array) -> None:
    """Repeats `x` along any axis on which `y` is longer."""
    y[...] = x


def spread_parameter(values: Array, y: Array, shape: tuple[int, ...]) -> None:
    y[...] = values.reshape(shape)


def gather_gradient(dy: Array, gradient: Array, shape: tuple[int, ...]) -> None:
    axes = tuple(axis for axis, size in enumerate(shape) if size == 1)
    gradient += dy.sum(axis=axes).reshape(gradient.shape)


def limit(x: Array, y: Array, most: float, add: bool) -> None:
    put(y, x.clip(-most, most), add)


def rearrange(x: Array, y: Array, moves: tuple[Move, ...], add: bool) -> None:
    for shape, axes in moves:
        x = x.reshape(shape).transpose(axes)
    put(y, x.reshape(y.shape), add)
