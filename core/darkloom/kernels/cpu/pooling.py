"""Max pooling and upsampling, with a vector of channels at a time."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from darkloom.kernels.arrays import Array
from darkloom.kernels.cpu.compiling import inlined
from darkloom.kernels.cpu.jobs import Floats, KernelJob, Map, Workspace, pixel, task
from darkloom.kernels.cpu.simd import LANES, if_above, if_equal, load, splat, store
from darkloom.kernels.window import Window


class _Axis(NamedTuple):
    size: int
    stride: int
    before: int


class _Pooling(NamedTuple):
    x: Map
    y: Map
    winners: Map
    down: _Axis
    across: _Axis
    keeps_winners: bool = True
    add: bool = False


class _Repeating(NamedTuple):
    x: Map
    y: Map
    factor: float
    add: bool


def max_pool(
    workspace: Workspace, x: Array, y: Array, winners: Array | None, window: Window
) -> list[KernelJob]:
    out = Map.of(y)
    kept = out if winners is None else Map.of(winners)
    record = _Pooling(Map.of(x), out, kept, *_axes(window), keeps_winners=winners is not None)
    return [KernelJob(_pool_row, record, out.images * out.height)]


def max_pool_backward(
    workspace: Workspace, dy: Array, winners: Array, dx: Array, window: Window, add: bool
) -> list[KernelJob]:
    out = Map.of(dx)
    record = _Pooling(out, Map.of(dy), Map.of(winners), *_axes(window), add=add)
    return [KernelJob(_unpool_row, record, out.images * out.height)]


def repeat_pixels(
    workspace: Workspace, x: Array, y: Array, factor: float, add: bool
) -> list[KernelJob]:
    out = Map.of(y)
    record = _Repeating(Map.of(x), out, factor, add)
    return [KernelJob(_repeat_row, record, out.images * out.height)]


def _axes(window: Window) -> tuple[_Axis, _Axis]:
    down, across = (_Axis(it.size, it.stride, it.before) for it in (window.y, window.x))
    return down, across


@inlined
def _inputs_of(axis: _Axis, output: int, inputs: int) -> tuple[int, int, int]:
    """Where the window starts, and the range of it that lies inside the input."""
    start = output * axis.stride - axis.before
    return start, max(start, 0), min(start + axis.size, inputs)


@inlined
def _outputs_of(axis: _Axis, place: int, outputs: int) -> tuple[int, int]:
    """The range of outputs whose windows hold this place of the input."""
    first = (place + axis.before - axis.size) // axis.stride + 1
    return max(first, 0), min((place + axis.before) // axis.stride + 1, outputs)


@task
def _pool_row(jobs: Sequence[_Pooling], part: int, scratch: Floats) -> None:
    x, y, winners, down, across, keeps_winners, _ = jobs[0]
    n, row = divmod(part, y.height)
    top, first_row, last_row = _inputs_of(down, row, x.height)
    for column in range(y.width):
        left, first_column, last_column = _inputs_of(across, column, x.width)
        for at in range(0, y.channels, LANES):
            count, best, winner = y.channels - at, splat(-inf), splat(0.0)
            for i in range(first_row, last_row):
                for j in range(first_column, last_column):
                    values = load(pixel(x, n, i, j) + at, count)
                    if keeps_winners:
                        tap = splat((i - top) * across.size + j - left)
                        winner = if_above(values, best, tap, winner)
                    best = if_above(values, best, values, best)
            store(pixel(y, n, row, column) + at, count, best)
            if keeps_winners:
                store(pixel(winners, n, row, column) + at, count, winner)


@task
def _unpool_row(jobs: Sequence[_Pooling], part: int, scratch: Floats) -> None:
    dx, dy, winners, down, across, _, add = jobs[0]
    n, row = divmod(part, dx.height)
    first_row, last_row = _outputs_of(down, row, dy.height)
    for column in range(dx.width):
        first_column, last_column = _outputs_of(across, column, dy.width)
        for at in range(0, dx.channels, LANES):
            count, target = dx.channels - at, pixel(dx, n, row, column) + at
            total = load(target, count) if add else splat(0.0)
            for i in range(first_row, last_row):
                taps_above = (row + down.before - i * down.stride) * across.size
                for j in range(first_column, last_column):
                    tap = splat(taps_above + column + across.before - j * across.stride)
                    won = load(pixel(winners, n, i, j) + at, count)
                    total += if_equal(won, tap, load(pixel(dy, n, i, j) + at, count))
            store(target, count, total)


@task
def _repeat_row(jobs: Sequence[_Repeating], part: int, scratch: Floats) -> None:
    x, y, factor, add = jobs[0]
    n, row = divmod(part, y.height)
    for column in range(y.width):
        source = pixel(x, n, row * x.height // y.height, column * x.width // y.width)
        for at in range(0, y.channels, LANES):
            count, target = y.channels - at, pixel(y, n, row, column) + at
            before = load(target, count) if add else splat(0.0)
            store(target, count, before + load(source + at, count) * factor)
