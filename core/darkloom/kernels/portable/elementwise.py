"""Copies, sums, products and dropout."""

from typing import Any

from darkloom.kernels.arrays import Array, put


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
