"""Moving 4x4 tiles of a map, and 3x3 filters, to Winograd's 36 points and back.

At the points, numbers lie in 36 planes. Each transform goes down the columns of a tile and then
along its rows, through `spare`, which has room for 36 vectors.
"""

from typing import NamedTuple

from darkloom.kernels.cpu.compiling import called, inlined
from darkloom.kernels.cpu.finishing import Finish, biases_at, write
from darkloom.kernels.cpu.jobs import Floats, Map, pixel
from darkloom.kernels.cpu.simd import LANES, Vector, load, prefetch, splat, store
from darkloom.kernels.cpu.winograd_points import (
    OUTPUTS,
    POINTS,
    TAPS,
    from_deltas,
    from_inputs,
    from_taps,
    load_six,
    store_six,
    to_outputs,
    to_taps,
)

PLANES = POINTS * POINTS
SPARE_FLOATS = PLANES * LANES
_SPARE_ROW = POINTS * LANES


class Planes(NamedTuple):
    data: Floats
    pitch: int


class Filters(NamedTuple):
    """Weights whose taps lie `tap_pitch` apart, and whose channels `pitch` apart."""

    data: Floats
    tap_pitch: int
    pitch: int


@inlined
def corner_of(y: Map, tile: int) -> tuple[int, int, int]:
    """The picture, row and column at which a tile of `y` starts."""
    rest, column = divmod(tile, -(-y.width // OUTPUTS))
    n, row = divmod(rest, -(-y.height // OUTPUTS))
    return n, row * OUTPUTS, column * OUTPUTS


@called
def spread_inputs(
    x: Map, corner: tuple[int, int, int], first: int, count: int, out: Planes, spare: Floats
) -> None:
    """Channels from `first` on, of the 6x6 pixels at `corner`, which may overhang `x`."""
    n, top, left = corner
    step = x.width * x.pitch
    for at in range(0, count, LANES):
        for column in range(POINTS):
            source = pixel(x, n, top, left + column) + (first + at)
            rows = x.height if 0 <= left + column < x.width else 0
            inputs = (
                _row(source, count - at, top, rows),
                _row(source + step, count - at, top + 1, rows),
                _row(source + 2 * step, count - at, top + 2, rows),
                _row(source + 3 * step, count - at, top + 3, rows),
                _row(source + 4 * step, count - at, top + 4, rows),
                _row(source + 5 * step, count - at, top + 5, rows),
            )
            store_six(spare + column * LANES, _SPARE_ROW, from_inputs(inputs))
        for row in range(POINTS):
            points = from_inputs(load_six(spare + row * _SPARE_ROW, LANES))
            store_six(out.data + (row * POINTS * out.pitch + at), out.pitch, points)


@called
def spread_deltas(
    dy: Map, corner: tuple[int, int, int], first: int, count: int, out: Planes, spare: Floats
) -> None:
    n, top, left = corner
    step = dy.width * dy.pitch
    for at in range(0, count, LANES):
        for column in range(OUTPUTS):
            source = pixel(dy, n, top, left + column) + (first + at)
            rows = dy.height if left + column < dy.width else 0
            deltas = (
                _row(source, count - at, top, rows),
                _row(source + step, count - at, top + 1, rows),
                _row(source + 2 * step, count - at, top + 2, rows),
                _row(source + 3 * step, count - at, top + 3, rows),
            )
            store_six(spare + column * LANES, _SPARE_ROW, from_deltas(deltas))
        for row in range(POINTS):
            d0, d1, d2, d3, _, _ = load_six(spare + row * _SPARE_ROW, LANES)
            points = from_deltas((d0, d1, d2, d3))
            store_six(out.data + (row * POINTS * out.pitch + at), out.pitch, points)


@inlined
def spread_taps(filters: Filters, offset: int, count: int, out: Planes, spare: Floats) -> None:
    """One channel of `count` filters, whose first weight is at `offset`."""
    step = TAPS * filters.tap_pitch
    for at in range(0, count, LANES):
        for column in range(TAPS):
            source = filters.data + (offset + column * filters.tap_pitch + at)
            for row in range(TAPS):  # The processor does not foresee strides as long as these.
                prefetch(source + (row * step + 6 * filters.pitch))
            left = count - at
            taps = load(source, left), load(source + step, left), load(source + 2 * step, left)
            store_six(spare + column * LANES, _SPARE_ROW, from_taps(taps))
        for row in range(POINTS):
            w0, w1, w2, _, _, _ = load_six(spare + row * _SPARE_ROW, LANES)
            points = from_taps((w0, w1, w2))
            store_six(out.data + (row * POINTS * out.pitch + at), out.pitch, points)


@inlined
def gather_outputs(
    sums: Planes,
    y: Map,
    corner: tuple[int, int, int],
    channels: tuple[int, int],
    finish: Finish,
    spare: Floats,
) -> None:
    (n, top, left), (first, count) = corner, channels
    columns = y.width - left
    for at in range(0, count, LANES):
        biases = biases_at(finish, first + at, count - at)
        for column in range(POINTS):
            products = load_six(sums.data + (column * sums.pitch + at), POINTS * sums.pitch)
            y0, y1, y2, y3 = to_outputs(products)
            store_six(spare + column * LANES, _SPARE_ROW, (y0, y1, y2, y3, y3, y3))
        for row in range(min(OUTPUTS, y.height - top)):
            y0, y1, y2, y3 = to_outputs(load_six(spare + row * _SPARE_ROW, LANES))
            target = pixel(y, n, top + row, left) + (first + at)
            write(target, count - at, y0 + biases, finish)
            if columns > 1:
                write(target + y.pitch, count - at, y1 + biases, finish)
            if columns > 2:
                write(target + 2 * y.pitch, count - at, y2 + biases, finish)
            if columns > 3:
                write(target + 3 * y.pitch, count - at, y3 + biases, finish)


@inlined
def gather_taps(
    sums: Planes, gradient: Filters, offset: int, count: int, add: bool, spare: Floats
) -> None:
    for at in range(0, count, LANES):
        for column in range(POINTS):
            products = load_six(sums.data + (column * sums.pitch + at), POINTS * sums.pitch)
            w0, w1, w2 = to_taps(products)
            store_six(spare + column * LANES, _SPARE_ROW, (w0, w1, w2, w2, w2, w2))
        for row in range(TAPS):
            taps = to_taps(load_six(spare + row * _SPARE_ROW, LANES))
            for column in range(TAPS):
                target = gradient.data + (offset + (row * TAPS + column) * gradient.tap_pitch + at)
                before = load(target, count - at) if add else splat(0.0)
                store(target, count - at, before + taps[column])


@inlined
def _row(source: Floats, count: int, row: int, rows: int) -> Vector:
    return load(source, count) if 0 <= row < rows else splat(0.0)
