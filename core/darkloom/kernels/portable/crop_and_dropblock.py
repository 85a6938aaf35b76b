"""What layers do to their maps in training only: cropping, dropping blocks, exciting objects."""

from dataclasses import dataclass
from itertools import product
from math import pi, radians
from typing import Any

from darkloom.kernels.arrays import Array, namespace
from darkloom.kernels.portable.clock import ITERATION


@dataclass(frozen=True)
class Jitter:
    flip: bool
    angle: float
    saturation: float
    exposure: float
    shift: float


def crop_centre(x: Array, y: Array, signed: bool) -> None:
    """`signed` turns the range 0 to 1 into -1 to 1."""
    top, left = ((x.shape[axis] - y.shape[axis]) // 2 for axis in (1, 2))
    part = x[:, top : top + y.shape[1], left : left + y.shape[2]]
    y[...] = 2 * part - 1 if signed else part


def crop_at_random(x: Array, y: Array, signed: bool, jitter: Jitter, random: Any) -> None:
    xp = namespace(x)
    (pictures, height, width, channels), (_, rows, columns, _) = x.shape, y.shape
    down, across, mirror, turn = random.random((4, pictures, 1, 1))
    # From the picture's centre, about which it turns.
    row = xp.arange(rows)[:, None] + xp.floor(down * (height - rows + 1)) - (height - 1) / 2
    column = xp.arange(columns) + xp.floor(across * (width - columns + 1)) - (width - 1) / 2
    column = xp.where((mirror < 0.5) & jitter.flip, -column, column)
    angle = radians(jitter.angle) * (2 * turn - 1)
    cos, sin = xp.cos(angle), xp.sin(angle)
    part = _sample(
        x, sin * column + cos * row + (height - 1) / 2, cos * column - sin * row + (width - 1) / 2
    )
    value = part.max(axis=-1, keepdims=True)
    part = value - (value - part) * _either_way(jitter.saturation, pictures, random)
    part *= _either_way(jitter.exposure, pictures, random)
    y[...] = (2 * part - 1 if signed else part) + jitter.shift * (random.random(channels) - 0.5)


def _either_way(most: float, pictures: int, random: Any) -> Any:
    """For each picture, a factor from 1 to `most`, or its inverse."""
    size, side = random.random((2, pictures, 1, 1, 1))
    return (1 + size * (most - 1)) ** (1 - 2 * (side < 0.5))


def _sample(x: Array, row: Array, column: Array) -> Any:
    """Bilinear, with the edges carried on outwards."""
    xp = namespace(x)
    picture, result = xp.arange(len(x))[:, None, None], 0
    for down, across in product((0, 1), repeat=2):
        i, j = xp.floor(row) + down, xp.floor(column) + across
        weight = (1 - abs(row - i)) * (1 - abs(column - j))
        i, j = i.clip(0, x.shape[1] - 1).astype("int64"), j.clip(0, x.shape[2] - 1).astype("int64")
        result += weight[..., None] * x[picture, i, j]
    return result


def draw_block_mask(
    y: Array,
    clock: Array,
    random: Any,
    probability: float,
    side: float,
    ramp_iterations: float,
) -> None:
    """Zeros in at most one block of each channel. The block and its chance grow over the ramp."""
    xp = namespace(y)
    pictures, height, width, channels = y.shape
    ramp = xp.minimum(clock[ITERATION] / ramp_iterations, 1)
    block = xp.maximum(xp.floor(side * ramp), 1)
    hit, down, across = random.random((3, pictures, 1, 1, channels))
    row = xp.arange(height)[:, None, None] - xp.floor(down * (height - block + 1))
    column = xp.arange(width)[:, None] - xp.floor(across * (width - block + 1))
    inside = (row >= 0) & (row < block) & (column >= 0) & (column < block)
    chance = 1 - (1 - probability * ramp / block**2) ** (height * width)  # That any cell is picked.
    y[...] = 1 - (inside & (hit < chance))
    y /= xp.maximum(y.mean(axis=(1, 2, 3), keepdims=True), 1e-9)


def draw_excitation(x: Array, y: Array, clock: Array, span: tuple[int, int], fade: int) -> None:
    """A fading strength in the cells that the boxes `x` touch, during a span of iterations."""
    xp, iteration = namespace(y), clock[ITERATION]
    covered = []
    for axis, cells in ((1, y.shape[1]), (0, y.shape[2])):
        centre, size, cell = x[..., axis, None], x[..., axis + 2, None], xp.arange(cells)
        touched = abs(cell + 0.5 - centre * cells) < (size * cells + 1) / 2
        covered.append((touched & (size > 0)).astype(y.dtype))
    strength = (1 + xp.cos(pi * iteration / fade)) / 2
    strength *= (iteration >= span[0]) & (iteration <= span[1])
    y[..., 0] = strength * (covered[0].swapaxes(1, 2) @ covered[1] > 0)
