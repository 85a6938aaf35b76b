"""Muon: each launch does one matrix product for all the matrices."""

from itertools import product

import numpy as np

from darkloom.kernels.arrays import Array
from darkloom.kernels.cuda.launch import GpuWorkspace, Launch, record
from darkloom.kernels.portable.muon import LEAST_SQUARES, NEWTON_SCHULZ_STEPS, QUINTIC, Matrix

_TILE = 32
_MATRIX = np.dtype("int32, int32, int32, int32, int32, int32, float32, float32")


def muon(
    workspace: GpuWorkspace,
    values: Array,
    first_moment: Array,
    controls: Array,
    matrices: tuple[Matrix, ...],
) -> list[Launch] | None:
    starts = np.cumsum([0, *(it.short**2 for it in matrices)]).tolist()
    size, square_size = values.size, starts.pop()
    if 2 * (size + square_size) > np.iinfo(np.int32).max:
        return None
    rows = np.array([_row(*it) for it in zip(matrices, starts, strict=True)], _MATRIX)
    table = workspace.constant(rows.view(np.int32), np.int32)
    squares = workspace.constant(_tiles([(it.short, it.short) for it in matrices]), np.int32)
    wholes = workspace.constant(_tiles([(it.long, it.short) for it in matrices]), np.int32)
    scratch = workspace.scratch((2 * (size + square_size),), np.float32)
    spares = scratch[:size], scratch[size : 2 * size]
    grams, factors = scratch[2 * size : -square_size], scratch[-square_size:]
    launches, x = [], first_moment
    for step in range(NEWTON_SCHULZ_STEPS):
        quintic = record(*QUINTIC, LEAST_SQUARES, int(step == 0))
        is_last = step == NEWTON_SCHULZ_STEPS - 1
        y = values if is_last else spares[step % 2]
        launches += [
            Launch("muon", "gram", len(squares), (table, squares, x, grams)),
            Launch("muon", "polynomial", len(squares), (table, squares, grams, quintic, factors)),
            Launch("muon", "apply", len(wholes), (table, wholes, x, factors, y, controls, is_last)),
        ]
        x = y
    return launches


def _row(it: Matrix, square_start: int) -> tuple[float, ...]:
    pitches = (it.columns, 1) if it.rows >= it.columns else (1, it.columns)
    return (
        it.start,
        square_start,
        it.long,
        it.short,
        *pitches,
        it.rate * it.gain,
        it.rate * it.decay,
    )


def _tiles(shapes: list[tuple[int, int]]) -> list[tuple[int, int, int]]:
    """The matrix, first row and first column of each block's part of a result."""
    return [
        (number, *corner)
        for number, (rows, columns) in enumerate(shapes)
        for corner in product(range(0, rows, _TILE), range(0, columns, _TILE))
    ]


BINDERS = (muon,)
