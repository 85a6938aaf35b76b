"""3x3 convolution and its two derivatives by Winograd's method, with a quarter of the products.

A part transforms what it needs into its own scratch memory, filters included. Transformed
filters are four times as large, so making them afresh is quicker than fetching them.
"""

from collections.abc import Sequence
from typing import NamedTuple

from darkloom.kernels.arrays import Array
from darkloom.kernels.cpu import copies
from darkloom.kernels.cpu.blocks import ceil_div, even_block, round_up
from darkloom.kernels.cpu.compiling import inlined
from darkloom.kernels.cpu.finishing import Finish
from darkloom.kernels.cpu.jobs import ALIGNMENT, Floats, KernelJob, Map, Workspace, task
from darkloom.kernels.cpu.product import TILE_ROWS
from darkloom.kernels.cpu.simd import WIDE_LANES, load, store, wide_splat
from darkloom.kernels.cpu.winograd_points import OUTPUTS, TAPS
from darkloom.kernels.cpu.winograd_tiles import (
    PLANES,
    SPARE_FLOATS,
    Filters,
    Planes,
    corner_of,
    gather_outputs,
    gather_taps,
    spread_deltas,
    spread_inputs,
    spread_taps,
)
from darkloom.kernels.window import Window

_DEPTH = 64
"""How many channels, or for a gradient how many tiles, are summed over at a time."""
_MOST_TILES = 11 * TILE_ROWS
_GRADIENT_SIDE = 128
_FEWEST_PARTS = 4
_FEWEST_CHANNELS = 16
_PARTIAL_FLOATS = 600_000


class _Filtering(NamedTuple):
    """A part is `tile_block` tiles and `filter_block` channels of `y`."""

    x: Map
    y: Map
    top: int
    left: int
    filters: Filters
    finish: Finish
    tiles: int
    tile_block: int
    filter_block: int


class _Correlation(NamedTuple):
    """A part is a block of the gradient, summed over one slab of the tiles."""

    x: Map
    dy: Map
    top: int
    left: int
    gradient: Filters
    tiles: int
    slabs: int
    channel_block: int
    filter_block: int


def pays(x: Map, y: Map) -> bool:
    """Not with few channels, nor where most of the tiles' area would overhang the map."""
    products = PLANES * round_up(_tiles(y), TILE_ROWS)
    is_deep = min(x.channels, y.channels) >= _FEWEST_CHANNELS
    return is_deep and products < 0.6 * TAPS**2 * y.pixels


def convolve(x: Map, weights: Array, y: Map, window: Window, finish: Finish) -> list[KernelJob]:
    filters = Filters(Floats(weights), x.channels * y.channels, y.channels)
    return [_filter(x, y, window.y.before, window.x.before, filters, finish)]


def convolve_backward(
    workspace: Workspace, dy: Map, weights: Array, dx: Map, window: Window, add: bool
) -> list[KernelJob]:
    """The same filtering, with channels and filters swapped and the taps reversed."""
    turned, size = workspace.take(weights.size), dx.channels * dy.channels
    filters = Filters(turned + (window.taps - 1) * size, -size, dx.channels)
    top, left = (TAPS - 1 - axis.before for axis in (window.y, window.x))
    return [
        copies.transpose(Floats(weights), turned, window.taps, dx.channels, dy.channels),
        _filter(dy, dx, top, left, filters, Finish(add=add)),
    ]


def convolve_gradient(
    workspace: Workspace, x: Map, dy: Map, gradient: Array, window: Window
) -> list[KernelJob]:
    channel_block = even_block(x.channels, _GRADIENT_SIDE, WIDE_LANES)
    filter_block = even_block(dy.channels, _GRADIENT_SIDE, WIDE_LANES)
    blocks = ceil_div(x.channels, channel_block) * ceil_div(dy.channels, filter_block)
    wanted = ceil_div(4 * _FEWEST_PARTS, blocks)
    slabs = max(min(wanted, _tiles(dy) // (2 * _DEPTH), _PARTIAL_FLOATS // gradient.size), 1)
    sums = Floats(gradient) if slabs == 1 else workspace.take(slabs * gradient.size)
    record = _Correlation(
        *(x, dy, window.y.before, window.x.before),
        Filters(sums, x.channels * dy.channels, dy.channels),
        *(_tiles(dy), slabs, channel_block, filter_block),
    )
    operands = _planes(_DEPTH * (channel_block + ALIGNMENT)) + _planes(_DEPTH * WIDE_LANES)
    panel = _planes((channel_block + TILE_ROWS) * WIDE_LANES)
    scratch = operands + panel * filter_block // WIDE_LANES
    jobs = [KernelJob(_correlate_part, record, slabs * blocks, SPARE_FLOATS + scratch)]
    if slabs > 1:
        jobs.append(copies.add_partials(sums, Floats(gradient), slabs, gradient.size))
    return jobs


def _filter(x: Map, y: Map, top: int, left: int, filters: Filters, finish: Finish) -> KernelJob:
    tiles = _tiles(y)
    tile_block = even_block(tiles, _MOST_TILES, TILE_ROWS)
    tile_parts = ceil_div(tiles, tile_block)
    # Parts with the same tiles each transform them, so filters are shared out only at need.
    shares = 1 if tile_parts >= 2 * _FEWEST_PARTS else _FEWEST_PARTS // (1 + (tile_parts > 1))
    filter_block = round_up(ceil_div(y.channels, shares), WIDE_LANES)
    record = _Filtering(x, y, top, left, filters, finish, tiles, tile_block, filter_block)
    inputs = ceil_div(x.channels, _DEPTH) * _planes(tile_block * _DEPTH)
    scratch = inputs + _planes(_DEPTH * WIDE_LANES) + _planes(tile_block * WIDE_LANES)
    parts = tile_parts * ceil_div(y.channels, filter_block)
    return KernelJob(_filter_part, record, parts, SPARE_FLOATS + scratch)


def _tiles(y: Map) -> int:
    return y.images * ceil_div(y.height, OUTPUTS) * ceil_div(y.width, OUTPUTS)


def _planes(floats: int) -> int:
    """The room that `_lay_planes` takes."""
    return PLANES * (floats + ALIGNMENT)


@inlined
def _lay_planes(start: Floats, floats: int) -> Planes:
    """An odd line between planes keeps them from all falling in one set of the cache."""
    return Planes(start, floats + ALIGNMENT)


@inlined
def _shifted(planes: Planes, sets: int, offset: int) -> Planes:
    """A place in these planes, or in the same that follow them `sets` times further on."""
    return Planes(planes.data + (sets * PLANES * planes.pitch + offset), planes.pitch)


@task
def _filter_part(jobs: Sequence[_Filtering], part: int, spare: Floats) -> None:
    x, y, top, left, filters, finish, all_tiles, tile_block, filter_block = jobs[0]
    tile_part, filter_part = divmod(part, -(-y.channels // filter_block))
    first_tile, first_filter = tile_part * tile_block, filter_part * filter_block
    tiles, row_pitch = min(tile_block, all_tiles - first_tile), min(x.channels, _DEPTH)
    row_pitch += -row_pitch % WIDE_LANES
    taps = _lay_planes(spare + SPARE_FLOATS, _DEPTH * WIDE_LANES)
    sums = _lay_planes(_shifted(taps, 1, 0).data, tile_block * WIDE_LANES)
    inputs = _lay_planes(_shifted(sums, 1, 0).data, tile_block * row_pitch)
    for first in range(0, x.channels, _DEPTH):
        for tile in range(tiles):
            n, row, column = corner_of(y, first_tile + tile)
            out = _shifted(inputs, first // _DEPTH, tile * row_pitch)
            depth = min(_DEPTH, x.channels - first)
            spread_inputs(x, (n, row - top, column - left), first, depth, out, spare)
    for filter_ in range(first_filter, min(first_filter + filter_block, y.channels), WIDE_LANES):
        count = min(WIDE_LANES, y.channels - filter_)
        for first in range(0, x.channels, _DEPTH):
            depth = min(_DEPTH, x.channels - first)
            for channel in range(depth):
                offset = (first + channel) * filters.pitch + filter_
                spread_taps(filters, offset, count, _shifted(taps, 0, channel * WIDE_LANES), spare)
            block = _shifted(inputs, first // _DEPTH, 0)
            _multiply(block, (row_pitch, 1), taps, sums, tiles, depth, first > 0)
        for tile in range(tiles):
            source, corner = _shifted(sums, 0, tile * WIDE_LANES), corner_of(y, first_tile + tile)
            gather_outputs(source, y, corner, (filter_, count), finish, spare)


@task
def _correlate_part(jobs: Sequence[_Correlation], part: int, spare: Floats) -> None:
    x, dy, top, left, gradient, tiles, slabs, channel_block, filter_block = jobs[0]
    rest, filter_part = divmod(part, -(-dy.channels // filter_block))
    slab, channel_part = divmod(rest, -(-x.channels // channel_block))
    first_channel, first_filter = channel_part * channel_block, filter_part * filter_block
    channels = min(channel_block, x.channels - first_channel)
    filters = min(filter_block, dy.channels - first_filter)
    row_pitch = channel_block + ALIGNMENT
    inputs = _lay_planes(spare + SPARE_FLOATS, _DEPTH * row_pitch)
    deltas = _lay_planes(_shifted(inputs, 1, 0).data, _DEPTH * WIDE_LANES)
    sums = _lay_planes(_shifted(deltas, 1, 0).data, (channel_block + TILE_ROWS) * WIDE_LANES)
    start, stop = tiles * slab // slabs, tiles * (slab + 1) // slabs
    for first in range(start, stop, _DEPTH):
        depth = min(_DEPTH, stop - first)
        for tile in range(depth):
            n, row, column = corner_of(dy, first + tile)
            out = _shifted(inputs, 0, tile * row_pitch)
            spread_inputs(x, (n, row - top, column - left), first_channel, channels, out, spare)
        for at in range(0, filters, WIDE_LANES):
            count = min(WIDE_LANES, filters - at)
            for tile in range(depth):
                out = _shifted(deltas, 0, tile * WIDE_LANES)
                spread_deltas(dy, corner_of(dy, first + tile), first_filter + at, count, out, spare)
            panel = _shifted(sums, at // WIDE_LANES, 0)
            _multiply(inputs, (1, row_pitch), deltas, panel, channels, depth, first > start)
    corner = slab * TAPS * TAPS * gradient.tap_pitch + first_channel * gradient.pitch + first_filter
    for channel in range(channels):
        for at in range(0, filters, WIDE_LANES):
            source = _shifted(sums, at // WIDE_LANES, channel * WIDE_LANES)
            offset, count = corner + channel * gradient.pitch + at, min(WIDE_LANES, filters - at)
            gather_taps(source, gradient, offset, count, slabs == 1, spare)


@inlined
def _multiply(
    left: Planes,
    steps: tuple[int, int],
    right: Planes,
    out: Planes,
    rows: int,
    depth: int,
    add: bool,
) -> None:
    """In each plane, `out = left @ right`. `steps` lead to the next row and column of `left`.

    Rows are taken six at a time. What comes of those past the last is never read.
    """
    down, across = steps
    zero = wide_splat(0.0)
    for plane in range(PLANES):
        panel = right.data + plane * right.pitch
        for row in range(0, rows, TILE_ROWS):
            a = left.data + (plane * left.pitch + row * down)
            c0 = c1 = c2 = c3 = c4 = c5 = zero
            for k in range(depth):
                b, at = load(panel + k * WIDE_LANES, WIDE_LANES, zero), k * across
                c0 += a[at] * b
                c1 += a[at + down] * b
                c2 += a[at + 2 * down] * b
                c3 += a[at + 3 * down] * b
                c4 += a[at + 4 * down] * b
                c5 += a[at + 5 * down] * b
            target = out.data + (plane * out.pitch + row * WIDE_LANES)
            sums = c0, c1, c2, c3, c4, c5
            for index in range(TILE_ROWS):
                before = load(target + index * WIDE_LANES, WIDE_LANES, zero) if add else zero
                store(target + index * WIDE_LANES, WIDE_LANES, before + sums[index])
