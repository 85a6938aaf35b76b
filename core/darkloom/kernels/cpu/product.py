"""One matrix product that serves convolution in all three directions.

Operands are read through tables of offsets, so the left one can be the windows of a map, or
their transpose, without being copied out. Bias and rectifier are applied in registers.
"""

from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from darkloom.kernels.arrays import Array
from darkloom.kernels.cpu.activations import LINEAR, FusedActivation, rectify
from darkloom.kernels.cpu.blocks import ceil_div, even_block, paired_block
from darkloom.kernels.cpu.compiling import inlined
from darkloom.kernels.cpu.jobs import Floats, KernelJob, Offsets, task
from darkloom.kernels.cpu.simd import LANES, WIDE_LANES, Vector, load, splat, store, wide_splat

TILE_ROWS = 6
"""Six wide sums, a row of the right operand and one number fill AVX2's sixteen registers."""
_PANEL_FLOATS = 4096  # Half of the smallest first-level cache.
_DEPTH_BLOCK = _PANEL_FLOATS // WIDE_LANES
_BLOCK_FLOATS = 40_000  # Of the left operand or the result; well inside the second-level cache.
_PART_MULTIPLIES = 3_000_000
_FEWEST_PARTS = 4
_NO_BIASES = Floats(np.zeros(1, np.float32))

# Many layers have the same geometry, and a table has an entry for every pixel.
_TABLES: WeakValueDictionary[tuple[range | tuple[int, ...], ...], Array] = WeakValueDictionary()


class Windows(NamedTuple):
    """A matrix whose entry (i, j) is `data[rows[i] + columns[j]]`."""

    data: Floats
    rows: Offsets
    columns: Offsets


class Rows(NamedTuple):
    """A matrix whose entry (i, j) is `data[rows[i] + j]`."""

    data: Floats
    rows: Offsets


class Product(NamedTuple):
    """`out = act(left @ right + biases)`, or `out += left @ right` with `add`."""

    left: Windows
    right: Rows
    out: Rows
    rows: int
    depth: int
    columns: int
    add: bool = False
    has_biases: bool = False
    biases: Floats = _NO_BIASES
    act: FusedActivation = LINEAR


class _Cut(NamedTuple):
    """A part is one block of the result, summed over one slab of the depth."""

    product: Product
    row_block: int
    column_block: int
    slab_depth: int
    slab_pitch: int


def spaced(count: int, step: int) -> range:
    return range(0, count * step, step)


def table(*axes: range | tuple[int, ...]) -> Offsets:
    """Every sum of one offset from each axis, with the last axis running fastest."""
    sums = _TABLES.get(axes)
    if sums is None:
        sums = np.zeros(1, np.int32)
        for axis in axes:
            offsets = (
                np.arange(axis.start, axis.stop, axis.step) if isinstance(axis, range) else axis
            )
            sums = np.add.outer(sums, np.asarray(offsets, np.int32)).ravel()
        _TABLES[axes] = sums
    return Offsets(sums)


def multiply(product: Product, slabs: int = 1, slab_pitch: int = 0) -> KernelJob:
    """With `slabs`, the depth is cut up and each slab's sum goes `slab_pitch` floats further."""
    slab_depth = max(ceil_div(product.depth, slabs), 1)
    row_block, column_block = _blocks(product.rows, slab_depth, product.columns, slabs)
    parts = slabs * ceil_div(product.rows, row_block) * ceil_div(product.columns, column_block)
    cut = _Cut(product, row_block, column_block, slab_depth, slab_pitch)
    return KernelJob(_multiply_part, cut, parts, _PANEL_FLOATS)


def _blocks(rows: int, depth: int, columns: int, slabs: int) -> tuple[int, int]:
    """Tall blocks repay the packing of a panel; many blocks keep all threads busy."""
    widest = min(depth, _DEPTH_BLOCK) + min(columns, 8 * WIDE_LANES)
    tallest = min(_BLOCK_FLOATS // widest, max(rows * slabs // _FEWEST_PARTS, 16 * TILE_ROWS))
    row_block = paired_block(rows, max(tallest, 32 * TILE_ROWS * (depth > _DEPTH_BLOCK)), TILE_ROWS)
    splits = ceil_div(_FEWEST_PARTS, slabs * ceil_div(rows, row_block))
    affordable = max(_PART_MULTIPLIES // (row_block * depth), 4 * WIDE_LANES)
    return row_block, even_block(columns, min(affordable, ceil_div(columns, splits)), WIDE_LANES)


@task
def _multiply_part(cuts: Sequence[_Cut], part: int, panel: Floats) -> None:
    cut = cuts[0]
    job = cut.product
    rest, column_part = divmod(part, -(-job.columns // cut.column_block))
    slab, row_part = divmod(rest, -(-job.rows // cut.row_block))
    top, left = row_part * cut.row_block, column_part * cut.column_block
    bottom, right = min(top + cut.row_block, job.rows), min(left + cut.column_block, job.columns)
    first = slab * cut.slab_depth
    last = min(first + cut.slab_depth, job.depth)
    out = job.out.data + slab * cut.slab_pitch
    # At least once, since an empty sum has a result too.
    for start in range(first, max(last, first + 1), _DEPTH_BLOCK):
        stop = min(start + _DEPTH_BLOCK, last)
        for column in range(left, right, WIDE_LANES):
            block = (top, bottom, start, stop, column, start == first, stop == last)
            if right - column > LANES:
                _multiply_panel(job, block, out, panel, wide_splat(0.0), WIDE_LANES)
            else:
                _multiply_panel(job, block, out, panel, splat(0.0), LANES)


@inlined
def _multiply_panel(
    job: Product,
    block: tuple[int, int, int, int, int, bool, bool],
    out: Floats,
    panel: Floats,
    zero: Vector,
    lanes: int,
) -> None:
    top, bottom, start, stop, column, begins, ends = block
    count, depth, out = job.columns - column, stop - start, out + column
    for k in range(depth):
        row = job.right.data + (job.right.rows[start + k] + column)
        store(panel + k * lanes, lanes, load(row, count, zero))
    biases = load(job.biases + column, count, zero) if begins and job.has_biases else zero
    adds, bends = job.add or not begins, ends and job.act.slope != 1
    steps, last = job.left.columns + start, bottom - 1
    for i in range(top, bottom, TILE_ROWS):
        # A tile that overhangs the block works on the last row again, and drops the repeats.
        a0 = job.left.data + job.left.rows[i]
        a1 = job.left.data + job.left.rows[min(i + 1, last)]
        a2 = job.left.data + job.left.rows[min(i + 2, last)]
        a3 = job.left.data + job.left.rows[min(i + 3, last)]
        a4 = job.left.data + job.left.rows[min(i + 4, last)]
        a5 = job.left.data + job.left.rows[min(i + 5, last)]
        c0 = c1 = c2 = c3 = c4 = c5 = biases
        for k in range(depth):
            b, at = load(panel + k * lanes, lanes, zero), steps[k]
            c0 += a0[at] * b
            c1 += a1[at] * b
            c2 += a2[at] * b
            c3 += a3[at] * b
            c4 += a4[at] * b
            c5 += a5[at] * b
        finish = (count, adds, bends, zero, job.act)
        _write(out + job.out.rows[i], c0, finish)
        if i + 1 <= last:
            _write(out + job.out.rows[i + 1], c1, finish)
        if i + 2 <= last:
            _write(out + job.out.rows[i + 2], c2, finish)
        if i + 3 <= last:
            _write(out + job.out.rows[i + 3], c3, finish)
        if i + 4 <= last:
            _write(out + job.out.rows[i + 4], c4, finish)
        if i + 5 <= last:
            _write(out + job.out.rows[i + 5], c5, finish)


@inlined
def _write(
    target: Floats, sums: Vector, finish: tuple[int, bool, bool, Vector, FusedActivation]
) -> None:
    count, adds, bends, zero, act = finish
    if adds:
        sums += load(target, count, zero)
    store(target, count, rectify(sums, zero, act) if bends else sums)
