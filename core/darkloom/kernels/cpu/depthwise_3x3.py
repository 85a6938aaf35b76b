"""The commonest depthwise convolution, 3x3 with a stride of 1, straight from the map.

Five neighbouring outputs share seven inputs of each row. Channels are the innermost loop, so
memory is read and written nearly in order.
"""

from collections.abc import Sequence
from typing import NamedTuple

from darkloom.kernels.arrays import Array
from darkloom.kernels.cpu import copies
from darkloom.kernels.cpu.blocks import ceil_div, paired_block
from darkloom.kernels.cpu.compiling import inlined
from darkloom.kernels.cpu.finishing import Finish, biases_at, write_five
from darkloom.kernels.cpu.instructions import onward
from darkloom.kernels.cpu.jobs import ALIGNMENT, Floats, KernelJob, Map, Workspace, pixel, task
from darkloom.kernels.cpu.simd import LANES, Vector, load, prefetch, splat, store
from darkloom.kernels.window import Window

_SIDE, _TAPS, _TILE = 3, 9, 5
_MOST_PARTS = 64
_AHEAD_FLOATS = 512


class _Sweep(NamedTuple):
    """A part is `block` rows of `y`, counted on from one picture into the next."""

    x: Map
    y: Map
    top: int
    left: int
    block: int

    @classmethod
    def of(cls, x: Map, y: Map, top: int, left: int) -> "_Sweep":
        rows = y.images * y.height
        most = max(copies.PART_FLOATS // (y.width * y.channels), ceil_div(rows, _MOST_PARTS))
        return cls(x, y, top, left, paired_block(rows, most))

    @property
    def parts(self) -> int:
        return ceil_div(self.y.images * self.y.height, self.block)


class _Filtering(NamedTuple):
    sweep: _Sweep
    weights: Floats
    tap_pitch: int
    finish: Finish


class _Correlation(NamedTuple):
    sweep: _Sweep
    partials: Floats


def convolve(x: Map, weights: Array, y: Map, window: Window, finish: Finish) -> list[KernelJob]:
    sweep = _Sweep.of(x, y, window.y.before, window.x.before)
    record = _Filtering(sweep, Floats(weights), x.channels, finish)
    return [KernelJob(_filter_part, record, sweep.parts)]


def convolve_backward(
    workspace: Workspace, dy: Map, weights: Array, dx: Map, window: Window, add: bool
) -> list[KernelJob]:
    """The same filtering, with the taps reversed."""
    sweep = _Sweep.of(dy, dx, _SIDE - 1 - window.y.before, _SIDE - 1 - window.x.before)
    last_tap = Floats(weights, (_TAPS - 1) * dx.channels)
    record = _Filtering(sweep, last_tap, -dx.channels, Finish(add=add))
    return [KernelJob(_filter_part, record, sweep.parts)]


def convolve_gradient(
    workspace: Workspace, x: Map, dy: Map, gradient: Array, window: Window
) -> list[KernelJob]:
    sweep = _Sweep.of(x, dy, window.y.before, window.x.before)
    partials = workspace.take(sweep.parts * gradient.size)
    return [
        KernelJob(_correlate_part, _Correlation(sweep, partials), sweep.parts),
        copies.add_partials(partials, Floats(gradient), sweep.parts, gradient.size),
    ]


@task
def _filter_part(jobs: Sequence[_Filtering], part: int, scratch: Floats) -> None:
    job = jobs[0]
    x, y, top, left, block = job.sweep
    for index in range(part * block, min((part + 1) * block, y.images * y.height)):
        n, row = divmod(index, y.height)
        rows = max(top - row, 0), min(x.height + top - row, _SIDE)
        for column in range(0, y.width, _TILE):
            places = pixel(x, n, row - top, column - left), pixel(y, n, row, column)
            inside, outputs = (left - column, x.width + left - column), y.width - column
            if _is_regular(x, inside, outputs):
                _filter_tile(job, places, rows, _ends(inside), _TILE, True)
            else:
                _filter_tile(job, places, rows, inside, outputs, False)


@inlined
def _filter_tile(
    job: _Filtering,
    places: tuple[Floats, Floats],
    rows: tuple[int, int],
    inside: tuple[int, int],
    outputs: int,
    whole: bool,
) -> None:
    """`rows` and `inside` are the ranges of the tile's 3x7 inputs that exist."""
    x, y = job.sweep.x, job.sweep.y
    for at in range(0, y.channels, LANES):
        count = LANES if whole else y.channels - at
        _fetch_ahead(places[0] + 2 * x.width * x.pitch, x, at)
        _fetch_ahead(places[1], y, at)
        s0 = s1 = s2 = s3 = s4 = biases_at(job.finish, at, count)
        for row in range(rows[0], rows[1]):
            taps = onward(job.weights, row * _SIDE * job.tap_pitch + at)
            w0, w1 = load(taps, count), load(taps + job.tap_pitch, count)
            w2 = load(taps + 2 * job.tap_pitch, count)
            source = places[0] + (row * x.width * x.pitch + at)
            x0, x1, x2, x3, x4, x5, x6 = _seven(source, x.pitch, count, inside)
            s0 = s0 + w0 * x0 + w1 * x1 + w2 * x2
            s1 = s1 + w0 * x1 + w1 * x2 + w2 * x3
            s2 = s2 + w0 * x2 + w1 * x3 + w2 * x4
            s3 = s3 + w0 * x3 + w1 * x4 + w2 * x5
            s4 = s4 + w0 * x4 + w1 * x5 + w2 * x6
        write_five(onward(places[1], at), y.pitch, outputs, count, (s0, s1, s2, s3, s4), job.finish)


@task
def _correlate_part(jobs: Sequence[_Correlation], part: int, scratch: Floats) -> None:
    sweep, partials = jobs[0]
    x, dy, top, left, block = sweep
    sums = partials + part * _TAPS * dy.channels
    copies.fill_zeros(sums, _TAPS * dy.channels)
    for index in range(part * block, min((part + 1) * block, dy.images * dy.height)):
        n, row = divmod(index, dy.height)
        rows = max(top - row, 0), min(x.height + top - row, _SIDE)
        for column in range(0, dy.width, _TILE):
            places = pixel(x, n, row - top, column - left), pixel(dy, n, row, column), sums
            inside, outputs = (left - column, x.width + left - column), dy.width - column
            if _is_regular(x, inside, outputs):
                _correlate_tile(sweep, places, rows, _ends(inside), _TILE, True)
            else:
                _correlate_tile(sweep, places, rows, inside, min(outputs, _TILE), False)


@inlined
def _correlate_tile(
    sweep: _Sweep,
    places: tuple[Floats, Floats, Floats],
    rows: tuple[int, int],
    inside: tuple[int, int],
    outputs: int,
    whole: bool,
) -> None:
    x, dy = sweep.x, sweep.y
    for at in range(0, dy.channels, LANES):
        count = LANES if whole else dy.channels - at
        _fetch_ahead(places[0] + 2 * x.width * x.pitch, x, at)
        _fetch_ahead(places[1], dy, at)
        d0, d1, d2, d3, d4, _, _ = _seven(places[1] + at, dy.pitch, count, (0, outputs))
        for row in range(rows[0], rows[1]):
            source = places[0] + (row * x.width * x.pitch + at)
            x0, x1, x2, x3, x4, x5, x6 = _seven(source, x.pitch, count, inside)
            first = onward(places[2], row * _SIDE * dy.channels + at)
            second, third = first + dy.channels, first + 2 * dy.channels
            _grow(first, count, d0 * x0 + d1 * x1 + d2 * x2 + d3 * x3 + d4 * x4)
            _grow(second, count, d0 * x1 + d1 * x2 + d2 * x3 + d3 * x4 + d4 * x5)
            _grow(third, count, d0 * x2 + d1 * x3 + d2 * x4 + d3 * x5 + d4 * x6)


@inlined
def _is_regular(x: Map, inside: tuple[int, int], outputs: int) -> bool:
    """Such a tile gets its own copy of the code, from which the compiler drops most checks."""
    return x.channels % LANES == 0 and outputs >= _TILE and inside[0] <= 1 and inside[1] > _TILE


@inlined
def _ends(inside: tuple[int, int]) -> tuple[int, int]:
    """The same range for a regular tile, in a form that shows only its ends to be in doubt."""
    return int(inside[0] > 0), _TILE + 1 + int(inside[1] > _TILE + 1)


@inlined
def _fetch_ahead(tile: Floats, image: Map, at: int) -> None:
    """This vector's share of the tiles to come, which lie too far apart to be foreseen."""
    ahead = tile + (max(_TILE * image.pitch, _AHEAD_FLOATS) + _TILE * at)
    for offset in range(0, _TILE * LANES, ALIGNMENT):
        prefetch(ahead + offset)


@inlined
def _grow(total: Floats, count: int, values: Vector) -> None:
    store(total, count, load(total, count) + values)


@inlined
def _seven(source: Floats, pitch: int, count: int, inside: tuple[int, int]) -> tuple[Vector, ...]:
    """Neighbouring pixels, with zeros for those outside the range."""
    x0, source = _next(source, 0, pitch, count, inside)
    x1, source = _next(source, 1, pitch, count, inside)
    x2, source = _next(source, 2, pitch, count, inside)
    x3, source = _next(source, 3, pitch, count, inside)
    x4, source = _next(source, 4, pitch, count, inside)
    x5, source = _next(source, 5, pitch, count, inside)
    x6, source = _next(source, 6, pitch, count, inside)
    return x0, x1, x2, x3, x4, x5, x6


@inlined
def _next(
    source: Floats, column: int, pitch: int, count: int, inside: tuple[int, int]
) -> tuple[Vector, Floats]:
    values = load(source, count) if inside[0] <= column < inside[1] else splat(0.0)
    return values, onward(source, pitch)
