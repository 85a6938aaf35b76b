"""Jobs that only move numbers: padding a map, transposing weights, adding up partial sums."""

from collections.abc import Sequence
from typing import NamedTuple

from darkloom.kernels.cpu.blocks import ceil_div, even_block
from darkloom.kernels.cpu.compiling import inlined
from darkloom.kernels.cpu.jobs import Floats, KernelJob, Map, Workspace, pixel, task
from darkloom.kernels.cpu.simd import LANES, load, splat, store

PART_FLOATS = 16_384
"""Enough streaming work to dwarf the cost of claiming it."""
_TRANSPOSED_ROWS = 16


class _Padding(NamedTuple):
    x: Map
    padded: Map
    top: int
    left: int
    row_block: int


def pad(
    x: Map, top: int, left: int, height: int, width: int, workspace: Workspace
) -> tuple[Map, list[KernelJob]]:
    """`x` inside a map of zeros of at least this size; `x` itself if that adds nothing."""
    height, width = max(height, top + x.height), max(width, left + x.width)
    if (height, width) == (x.height, x.width):
        return x, []
    data = workspace.take(x.images * height * width * x.channels)
    padded = Map(data, x.images, height, width, x.channels, x.channels)
    block = even_block(x.images * height, PART_FLOATS // (width * x.channels))
    parts = ceil_div(x.images * height, block)
    return padded, [KernelJob(_pad_part, _Padding(x, padded, top, left, block), parts)]


@task
def _pad_part(jobs: Sequence[_Padding], part: int, scratch: Floats) -> None:
    x, padded, top, left, block = jobs[0]
    for index in range(part * block, min((part + 1) * block, x.images * padded.height)):
        n, row = divmod(index, padded.height)
        target = pixel(padded, n, row, 0)
        if not top <= row < top + x.height:
            fill_zeros(target, padded.width * x.channels)
            continue
        inside = target + left * x.channels
        fill_zeros(target, left * x.channels)
        fill_zeros(inside + x.width * x.channels, (padded.width - left - x.width) * x.channels)
        runs, run = (1, x.width * x.channels) if x.pitch == x.channels else (x.width, x.channels)
        for column in range(runs):
            copy_floats(pixel(x, n, row - top, column), inside + column * run, run)


@inlined
def fill_zeros(target: Floats, count: int) -> None:
    for at in range(0, count, LANES):
        store(target + at, count - at, splat(0.0))


@inlined
def copy_floats(source: Floats, target: Floats, count: int) -> None:
    for at in range(0, count, LANES):
        store(target + at, count - at, load(source + at, count - at))


class _Transposition(NamedTuple):
    source: Floats
    target: Floats
    rows: int
    columns: int


def transpose(source: Floats, target: Floats, matrices: int, rows: int, columns: int) -> KernelJob:
    parts = matrices * ceil_div(rows, _TRANSPOSED_ROWS)
    return KernelJob(_transpose_part, _Transposition(source, target, rows, columns), parts)


@task
def _transpose_part(jobs: Sequence[_Transposition], part: int, scratch: Floats) -> None:
    source, target, rows, columns = jobs[0]
    matrix, block = divmod(part, -(-rows // _TRANSPOSED_ROWS))
    source, target = source + matrix * rows * columns, target + matrix * rows * columns
    for column in range(columns):
        for row in range(block * _TRANSPOSED_ROWS, min((block + 1) * _TRANSPOSED_ROWS, rows)):
            target[column * rows + row] = source[row * columns + column]


class _Gathering(NamedTuple):
    partials: Floats
    total: Floats
    arrays: int
    size: int
    block: int


def add_partials(partials: Floats, total: Floats, count: int, size: int) -> KernelJob:
    """Add `count` consecutive arrays to `total`, always in the same order."""
    block = even_block(size, PART_FLOATS // count, LANES)
    record = _Gathering(partials, total, count, size, block)
    return KernelJob(_add_partials_part, record, ceil_div(size, block))


@task
def _add_partials_part(jobs: Sequence[_Gathering], part: int, scratch: Floats) -> None:
    partials, total, count, size, block = jobs[0]
    for at in range(part * block, min((part + 1) * block, size), LANES):
        sums = load(total + at, size - at)
        for index in range(count):
            sums += load(partials + (index * size + at), size - at)
        store(total + at, size - at, sums)
