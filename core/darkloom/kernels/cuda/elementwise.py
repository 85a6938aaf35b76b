"""Copies, sums, products, activations and dropout."""

from typing import Any

import numpy as np

from darkloom.kernels.arrays import Array
from darkloom.kernels.cuda.activations import FUSED_ACTIVATIONS
from darkloom.kernels.cuda.launch import GpuWorkspace, Launch, blocks_for, lanes
from darkloom.kernels.cuda.maps import MOST_PARTS, Columns, flattened, pack_by_pack

_SOURCE = "elementwise"


def clear(workspace: GpuWorkspace, y: Array) -> list[Launch]:
    return [pack_by_pack(_SOURCE, "clear", flattened(y))]


def copy(
    workspace: GpuWorkspace, x: Array, y: Array, factor: float, add: bool
) -> list[Launch] | None:
    if x.shape != y.shape:
        return None
    return [pack_by_pack(_SOURCE, "copy", flattened(x, y), float(factor), add)]


def add_maps(workspace: GpuWorkspace, a: Array, b: Array, y: Array) -> list[Launch] | None:
    if not a.shape == b.shape == y.shape:
        return None
    return [pack_by_pack(_SOURCE, "add_maps", flattened(a, b, y))]


def multiply(
    workspace: GpuWorkspace, a: Array, b: Array, y: Array, add: bool
) -> list[Launch] | None:
    """Maps of one shape, or a factor for each picture and channel, or that factor's derivative."""
    if a.shape == b.shape == y.shape:
        return [pack_by_pack(_SOURCE, "multiply", flattened(a, b, y), 1, add)]
    pictures, height, width, channels = a.shape
    per_picture = pictures, 1, 1, channels
    if a.shape == y.shape and b.shape == per_picture:
        return [pack_by_pack(_SOURCE, "multiply", [a, b, y], height * width, add)]
    if a.shape == b.shape and y.shape == per_picture and pictures <= MOST_PARTS:
        return [Columns(a, b, y, parts=pictures).launch("sums", "sum_products", [a, b, y], add)]
    return None


def activate(workspace: GpuWorkspace, x: Array, y: Array, activation: str) -> list[Launch] | None:
    if activation not in FUSED_ACTIVATIONS:
        return None
    return [pack_by_pack(_SOURCE, "activate", flattened(x, y), FUSED_ACTIVATIONS[activation])]


def activate_backward(
    workspace: GpuWorkspace, x: Array, dy: Array, dx: Array, activation: str, add: bool
) -> list[Launch] | None:
    if activation not in FUSED_ACTIVATIONS:
        return None
    maps = flattened(x, dy, dx)
    return [pack_by_pack(_SOURCE, "activate_backward", maps, FUSED_ACTIVATIONS[activation], add)]


def draw_dropout_mask(
    workspace: GpuWorkspace, mask: Array, random: Any, probability: float
) -> list[Launch]:
    """`random` only seeds the streams, so the masks are not those of the portable kernel."""
    maps = flattened(mask)
    seeded = np.random.default_rng(random.random(1).get().view(np.uint64))
    starts = seeded.bit_generator.random_raw(blocks_for(mask.size // lanes(*maps)))
    streams = workspace.constant(starts, np.uint64)
    return [pack_by_pack(_SOURCE, "draw_mask", maps, streams, float(probability))]


BINDERS = (clear, copy, add_maps, multiply, activate, activate_backward, draw_dropout_mask)
