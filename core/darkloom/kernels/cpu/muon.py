"""Muon, as three of our matrix products for each Newton-Schulz step."""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

from darkloom.kernels.arrays import Array
from darkloom.kernels.cpu import copies
from darkloom.kernels.cpu.blocks import ceil_div, even_block
from darkloom.kernels.cpu.jobs import Floats, KernelJob, Workspace, task
from darkloom.kernels.cpu.product import Product, Rows, Windows, multiply, spaced, table
from darkloom.kernels.cpu.simd import LANES, load, splat, store
from darkloom.kernels.portable.muon import LEAST_SQUARES, NEWTON_SCHULZ_STEPS, QUINTIC, Matrix

_A, _B, _C = QUINTIC


class _Polynomial(NamedTuple):
    """Begins a + b·gram + c·gram², to which `gram @ inner` is then added."""

    gram: Floats
    inner: Floats
    total: Floats
    side: int
    block: int
    normalises: bool
    """The first step also scales the matrix to a length of 1, which the trace of `gram` gives."""


class _Move(NamedTuple):
    values: Floats
    direction: Floats
    controls: Floats
    size: int
    gain: float
    decay: float


def muon(
    workspace: Workspace,
    values: Array,
    first_moment: Array,
    controls: Array,
    matrices: tuple[Matrix, ...],
) -> list[KernelJob]:
    squares = [workspace.take(max(it.short**2 for it in matrices)) for _ in range(3)]
    spares = [workspace.take(max(it.long * it.short for it in matrices)) for _ in range(2)]
    jobs = []
    for it in matrices:
        x, size = Floats(first_moment, it.start), it.long * it.short
        if is_wide := it.rows < it.columns:
            jobs.append(copies.transpose(x, x := spares[1], 1, it.rows, it.columns))
        for step in range(NEWTON_SCHULZ_STEPS):
            jobs += _newton_schulz(it, x, x := spares[step % 2], squares, normalises=not step)
        if is_wide:
            target = spares[NEWTON_SCHULZ_STEPS % 2]
            jobs.append(copies.transpose(x, x := target, 1, it.columns, it.rows))
        factors = it.rate * it.gain, it.rate * it.decay
        move = _Move(Floats(values, it.start), x, Floats(controls), size, *factors)
        jobs.append(KernelJob(_move_part, move, ceil_div(size, copies.PART_FLOATS)))
    return jobs


def _newton_schulz(
    matrix: Matrix, x: Floats, y: Floats, squares: Sequence[Floats], normalises: bool
) -> list[KernelJob]:
    (gram, inner, total), long, short = squares, matrix.long, matrix.short
    across, down, down_square = map(
        table, (range(short), spaced(long, short), spaced(short, short))
    )
    block = even_block(short, max(copies.PART_FLOATS // short, 1))
    polynomial = _Polynomial(gram, inner, total, short, block, normalises)
    turned, square = Windows(x, across, down), Windows(gram, down_square, across)
    return [
        multiply(Product(turned, Rows(x, down), Rows(gram, down), short, long, short)),
        KernelJob(_polynomial_part, polynomial, ceil_div(short, block)),
        multiply(Product(square, Rows(inner, down), Rows(total, down), short, short, short, True)),
        multiply(
            Product(Windows(x, down, across), Rows(total, down), Rows(y, down), long, short, short)
        ),
    ]


@task
def _polynomial_part(jobs: Sequence[_Polynomial], part: int, scratch: Floats) -> None:
    gram, inner, total, side, block, normalises = jobs[0]
    squares = LEAST_SQUARES if normalises else 1.0
    for index in range(side * normalises):
        squares += gram[index * (side + 1)]
    scale = 1 / sqrt(squares)
    for row in range(part * block, min((part + 1) * block, side)):
        stop = (row + 1) * side
        for at in range(row * side, stop, LANES):
            share = load(gram + at, stop - at) * (1 / squares)
            store(inner + at, stop - at, share * (_C * scale / squares))
            store(total + at, stop - at, splat(0.0))
        inner[row * (side + 1)] += _B * scale / squares
        total[row * (side + 1)] = _A * scale


@task
def _move_part(jobs: Sequence[_Move], part: int, scratch: Floats) -> None:
    values, direction, controls, size, gain, decay = jobs[0]
    for at in range(part * copies.PART_FLOATS, min((part + 1) * copies.PART_FLOATS, size), LANES):
        before = load(values + at, size - at)
        change = load(direction + at, size - at) * gain - before * decay
        store(values + at, size - at, before + change * controls[0])
