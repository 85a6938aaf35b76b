"""The shapes on the way from one to another, for the frames of a video."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import shapely
from numpy.typing import NDArray

from darkloom.vision.boxes import Box
from darkloom.vision.following import between, nearest_pairs
from darkloom.vision.shapes import Part, Polygon, Ring, RotatedBox, Shape, bounds_of

Morph: TypeAlias = Callable[[float], Shape]
"""Gives the shape at a share of the way."""
Loop: TypeAlias = NDArray[np.complex128]
"""A ring's vertices as x + yi, in units of its shape's bounds."""

SAMPLES = 256
"""Two rings are lined up at this many points along each."""
TURN_COST = 0.2
"""What a radian of turning weighs against a change of the aspect ratio's logarithm."""


def morph(start: Shape, end: Shape) -> Morph:
    """Shapes of two kinds give the kind that can hold both."""
    if isinstance(start, Box) and isinstance(end, Box):
        return partial(between, start, end)
    if isinstance(start, Polygon) or isinstance(end, Polygon):
        return _polygon_morph(start, end)
    first = RotatedBox.around(start)
    a, b = (np.array([it.x, it.y, it.width, it.height, it.angle]) for it in _aligned(first, end))
    return lambda share: RotatedBox(*(a + (b - a) * share).tolist())


def carried(shape: Shape, start: Box, end: Box) -> Shape:
    """Moved and stretched as the first box must be to become the second."""
    across, down = end.width / start.width, end.height / start.height
    return shape.scaled(across, down).moved(
        end.left - start.left * across, end.top - start.top * down
    )


def _aligned(start: RotatedBox, end: Shape) -> tuple[RotatedBox, RotatedBox]:
    """A rectangle has four angles. The end gets the one that changes the start least."""
    box = RotatedBox.around(end)

    def written(quarters: int) -> RotatedBox:
        turn = math.remainder(box.angle + 90 * quarters - start.angle, 180)
        size = (box.height, box.width) if quarters else (box.width, box.height)
        return RotatedBox(box.x, box.y, *size, start.angle + turn)

    def change(it: RotatedBox) -> float:
        stretch = math.log(it.width / it.height * start.height / start.width)
        return abs(stretch) + TURN_COST * abs(math.radians(it.angle - start.angle))

    return start, min(written(0), written(1), key=change)


def _polygon_morph(start: Shape, end: Shape) -> Morph:
    """Parts and holes are paired by their places. One without a partner shrinks to a point."""
    parts = []
    for first, second in _paired(_loops(start), _loops(end), lambda part: part[0]):
        outers = _matched(first[0] if first else None, second[0] if second else None)
        holes = _paired((first or [])[1:], (second or [])[1:], lambda hole: hole)
        parts.append([outers, *(_matched(a, b) for a, b in holes)])

    def at(share: float) -> Shape:
        bounds = between(bounds_of(start), bounds_of(end), share)
        rings = ([_ring(a + (b - a) * share, bounds) for a, b in part] for part in parts)
        return Polygon.from_parts(rings) or (start if share < 0.5 else end)

    return at


def _loops(shape: Shape) -> list[list[Loop]]:
    """All run the same way round."""
    parts: list[Part] = (RotatedBox.around(shape) if isinstance(shape, Box) else shape).parts
    bounds = bounds_of(shape)

    def loop(ring: Ring) -> Loop:
        ring = ring if shapely.is_ccw(shapely.linearrings(ring)) else ring[::-1]
        x, y = ((ring - bounds[:2]) / (bounds.width, bounds.height)).T
        units: Loop = x + 1j * y
        return units

    return [[loop(ring) for ring in part] for part in parts]


def _ring(loop: Loop, bounds: Box) -> Ring:
    ring: Ring = np.stack([loop.real, loop.imag], axis=1) * (bounds.width, bounds.height)
    return ring + bounds[:2]


def _paired(
    first: Sequence[Any], second: Sequence[Any], loop_of: Callable[[Any], Loop]
) -> Iterator[tuple[Any, Any]]:
    """Nearest first, and then each that is left over with None."""
    loops = ([loop_of(it) for it in side] for side in (first, second))
    pairs = nearest_pairs(*([_bounds(it) for it in side] for side in loops))
    yield from ((first[i], second[j]) for i, j in pairs)
    ours, theirs = {i for i, _ in pairs}, {j for _, j in pairs}
    yield from ((it, None) for i, it in enumerate(first) if i not in ours)
    yield from ((None, it) for j, it in enumerate(second) if j not in theirs)


def _bounds(loop: Loop) -> Box:
    return Box(loop.real.min(), loop.imag.min(), loop.real.max(), loop.imag.max())


def _matched(a: Loop | None, b: Loop | None) -> tuple[Loop, Loop]:
    """With equally many vertices, each across from its partner."""
    if a is None:
        assert b is not None
        return np.full_like(b, b.mean()), b
    if b is None:
        return a, np.full_like(a, a.mean())
    along = _matched_along(a, b)
    if len(a) != len(b):
        return along
    # A copy whose vertices were moved should keep them, unless that twists it.
    by_vertex = a, np.roll(b, -_best_shift(a, b))
    return by_vertex if _travel(*by_vertex) <= 2 * _travel(*along) else along


def _matched_along(a: Loop, b: Loop) -> tuple[Loop, Loop]:
    """By the share of the way round. Each gains the other's vertices, so both keep their form."""
    ours, theirs, even = _shares(a), _shares(b), np.arange(SAMPLES) / SAMPLES
    offset = _best_shift(_points(a, even), _points(b, even)) / SAMPLES
    # Vertices that nearly meet are meant to meet.
    gaps = (theirs - ours[:: len(ours) // SAMPLES + 1, None] - offset + 0.5) % 1 - 0.5
    if len(small := np.sort(gaps[np.abs(gaps) < 1 / SAMPLES])):
        offset += small[len(small) // 2]
    shares = np.unique(np.concatenate([ours, theirs - offset]).round(9) % 1)
    shares = shares[np.diff(shares, append=shares[0] + 1) > 1e-6]
    return _points(a, shares), _points(b, shares + offset)


def _shares(loop: Loop) -> NDArray[np.float64]:
    """How far round each vertex is."""
    lengths = np.abs(np.roll(loop, -1) - loop)
    shares: NDArray[np.float64] = (lengths.cumsum() - lengths) / lengths.sum()
    return shares


def _points(loop: Loop, shares: NDArray[np.float64]) -> Loop:
    points: Loop = np.interp(shares, _shares(loop), loop, period=1)
    return points


def _best_shift(a: Loop, b: Loop) -> int:
    """The vertex of `b` at which to start, so that the sum of squared distances is least."""
    return int(np.fft.ifft(np.fft.fft(b) * np.fft.fft(a).conj()).real.argmax())


def _travel(a: Loop, b: Loop) -> float:
    return float(np.abs(b - a).mean())
