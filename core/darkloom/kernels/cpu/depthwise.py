"""Depthwise convolution: a vector holds neighbouring channels of one pixel.

A part first copies the band of rows that it reads, with its border of zeros, into scratch
memory that stays in the cache. The loops over the band then need no edge cases.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from darkloom.kernels.arrays import Array
from darkloom.kernels.cpu import copies
from darkloom.kernels.cpu.blocks import ceil_div, even_block, round_up
from darkloom.kernels.cpu.compiling import inlined
from darkloom.kernels.cpu.finishing import Finish, biases_at, write_five
from darkloom.kernels.cpu.jobs import Floats, KernelJob, Map, Offsets, Workspace, pixel, task
from darkloom.kernels.cpu.simd import LANES, load, splat, store
from darkloom.kernels.window import Axis, Window

_TILE_PIXELS = 5
_TILE_TAPS = 9
_BAND_FLOATS = 24_000
_MOST_CHANNELS = 64


class _Bands(NamedTuple):
    """A part is `rows` rows and `channels` channels of one picture of `y`."""

    x: Map
    y: Map
    rows: int
    channels: int
    width: int
    """Of the band in scratch memory, in pixels."""
    span: int
    stride_y: int
    stride_x: int
    top: int
    left: int
    spread_y: int
    spread_x: int
    """The pixels of `x` lie this far apart in the band, with zeros between them."""
    taps: int
    offsets: Offsets
    """Where each tap lies in the band."""


class _Filtering(NamedTuple):
    bands: _Bands
    weights: Floats
    finish: Finish


class _Correlation(NamedTuple):
    bands: _Bands
    partials: Floats


def convolve(x: Map, weights: Array, y: Map, window: Window, finish: Finish) -> list[KernelJob]:
    bands = _cut(x, y, window)
    record = _Filtering(bands, Floats(weights), finish)
    return [KernelJob(_filter_part, record, _parts(bands), _band_floats(bands))]


def convolve_backward(
    workspace: Workspace, dy: Map, weights: Array, dx: Map, window: Window, add: bool
) -> list[KernelJob]:
    """The same filtering, with the taps reversed, over derivatives spread out by the stride."""
    axes = (Axis(it.size, 1, it.dilation, it.span - 1 - it.before) for it in (window.y, window.x))
    bands = _cut(dy, dx, Window(*axes), reverse=True)
    bands = bands._replace(spread_y=window.y.stride, spread_x=window.x.stride)
    record = _Filtering(bands, Floats(weights), Finish(add=add))
    return [KernelJob(_filter_part, record, _parts(bands), _band_floats(bands))]


def convolve_gradient(
    workspace: Workspace, x: Map, dy: Map, gradient: Array, window: Window
) -> list[KernelJob]:
    bands = _cut(x, dy, window)
    count = dy.images * ceil_div(dy.height, bands.rows)
    partials = workspace.take(count * gradient.size)
    return [
        KernelJob(
            _correlate_part, _Correlation(bands, partials), _parts(bands), _band_floats(bands)
        ),
        copies.add_partials(partials, Floats(gradient), count, gradient.size),
    ]


def _cut(x: Map, y: Map, window: Window, reverse: bool = False) -> _Bands:
    down, across = window.y, window.x
    channels = even_block(x.channels, _MOST_CHANNELS, LANES)
    width = (round_up(y.width, _TILE_PIXELS) - 1) * across.stride + across.span
    fitting = (_BAND_FLOATS // (width * channels) - down.span) // down.stride + 1
    rows = even_block(y.height, max(fitting, down.span))
    places = np.add.outer(
        np.arange(down.size) * down.dilation * width, np.arange(across.size) * across.dilation
    ).ravel()
    offsets = np.zeros(round_up(window.taps, _TILE_TAPS), np.int32)
    offsets[: window.taps] = (places[::-1] if reverse else places) * channels
    geometry = (width, down.span, down.stride, across.stride, down.before, across.before, 1, 1)
    return _Bands(x, y, rows, channels, *geometry, window.taps, Offsets(offsets))


def _parts(bands: _Bands) -> int:
    y = bands.y
    return y.images * ceil_div(y.height, bands.rows) * ceil_div(y.channels, bands.channels)


def _band_floats(bands: _Bands) -> int:
    return ((bands.rows - 1) * bands.stride_y + bands.span) * bands.width * bands.channels


@inlined
def _fetch_band(bands: _Bands, part: int, band: Floats) -> tuple[int, int, int, int, int]:
    """Returns the part's picture, first row, rows, first channel and channels."""
    x, y = bands.x, bands.y
    rest, channel_part = divmod(part, -(-y.channels // bands.channels))
    n, row_part = divmod(rest, -(-y.height // bands.rows))
    first_row, first_channel = row_part * bands.rows, channel_part * bands.channels
    rows = min(bands.rows, y.height - first_row)
    channels = min(bands.channels, y.channels - first_channel)
    first = max(-(bands.left // bands.spread_x), 0)
    columns = min(-((bands.left - bands.width) // bands.spread_x), x.width) - first
    start, step = (bands.left + first * bands.spread_x), bands.spread_x * bands.channels
    for line in range((rows - 1) * bands.stride_y + bands.span):
        row, between = divmod(first_row * bands.stride_y + line - bands.top, bands.spread_y)
        target = band + line * bands.width * bands.channels
        exists = between == 0 and 0 <= row < x.height and columns > 0
        if exists and bands.spread_x == 1:
            copies.fill_zeros(target, start * bands.channels)
            end = (start + columns) * bands.channels
            copies.fill_zeros(target + end, bands.width * bands.channels - end)
        else:
            copies.fill_zeros(target, bands.width * bands.channels)
        if not exists:
            continue
        source, target = pixel(x, n, row, first) + first_channel, target + start * bands.channels
        if x.pitch == channels == step:
            copies.copy_floats(source, target, columns * channels)
            continue
        for column in range(columns):
            for at in range(0, channels, LANES):
                values = load(source + (column * x.pitch + at), channels - at)
                store(target + (column * step + at), LANES, values)
    return n, first_row, rows, first_channel, channels


@task
def _filter_part(jobs: Sequence[_Filtering], part: int, band: Floats) -> None:
    bands, all_weights, finish = jobs[0]
    y, step = bands.y, bands.stride_x * bands.channels
    n, first_row, rows, first_channel, channels = _fetch_band(bands, part, band)
    for row in range(rows):
        line = band + row * bands.stride_y * bands.width * bands.channels
        for column in range(0, y.width, _TILE_PIXELS):
            for at in range(0, channels, LANES):
                count, weights = channels - at, all_weights + (first_channel + at)
                s0 = s1 = s2 = s3 = s4 = biases_at(finish, first_channel + at, count)
                corner = line + (column * step + at)
                for tap in range(bands.taps):
                    weight = load(weights + tap * y.channels, count)
                    source = corner + bands.offsets[tap]
                    s0 += weight * load(source, LANES)
                    s1 += weight * load(source + step, LANES)
                    s2 += weight * load(source + 2 * step, LANES)
                    s3 += weight * load(source + 3 * step, LANES)
                    s4 += weight * load(source + 4 * step, LANES)
                out = pixel(y, n, first_row + row, column) + (first_channel + at)
                write_five(out, y.pitch, y.width - column, count, (s0, s1, s2, s3, s4), finish)


@task
def _correlate_part(jobs: Sequence[_Correlation], part: int, band: Floats) -> None:
    bands, partials = jobs[0]
    dy, step = bands.y, bands.stride_x * bands.channels
    n, first_row, rows, first_channel, channels = _fetch_band(bands, part, band)
    owner = part // -(-dy.channels // bands.channels)
    partials = partials + (owner * bands.taps * dy.channels + first_channel)
    for at in range(0, channels, LANES):
        for first_tap in range(0, bands.taps, _TILE_TAPS):
            o = bands.offsets + first_tap
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = s8 = splat(0.0)
            for row in range(rows):
                line = band + (row * bands.stride_y * bands.width * bands.channels + at)
                deltas = pixel(dy, n, first_row + row, 0) + (first_channel + at)
                for column in range(dy.width):
                    delta, x = load(deltas + column * dy.pitch, channels - at), line + column * step
                    s0 += delta * load(x + o[0], LANES)
                    s1 += delta * load(x + o[1], LANES)
                    s2 += delta * load(x + o[2], LANES)
                    s3 += delta * load(x + o[3], LANES)
                    s4 += delta * load(x + o[4], LANES)
                    s5 += delta * load(x + o[5], LANES)
                    s6 += delta * load(x + o[6], LANES)
                    s7 += delta * load(x + o[7], LANES)
                    s8 += delta * load(x + o[8], LANES)
            sums = (s0, s1, s2, s3, s4, s5, s6, s7, s8)
            for tap in range(first_tap, min(first_tap + _TILE_TAPS, bands.taps)):
                store(partials + (tap * dy.channels + at), channels - at, sums[tap - first_tap])
