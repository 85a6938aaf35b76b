"""Copies, sums and activations."""

from collections.abc import Sequence
from typing import NamedTuple

from darkloom.kernels.arrays import Array
from darkloom.kernels.cpu.activations import (
    FUSED_ACTIVATIONS,
    LINEAR,
    SWISH,
    FusedActivation,
    is_plain_swish,
    slope_at,
    value_at,
)
from darkloom.kernels.cpu.compiling import inlined
from darkloom.kernels.cpu.jobs import Floats, KernelJob, Workspace, task
from darkloom.kernels.cpu.lines import Layout, Lines, as_lines, lines_of, place
from darkloom.kernels.cpu.simd import WIDE_LANES, store, wide_load


class _Sum(NamedTuple):
    """`y = act(factor * a)`, plus `b` if `adds`."""

    layout: Layout
    a: Lines
    b: Lines
    y: Lines
    factor: float
    adds: bool
    act: FusedActivation


class _Chain(NamedTuple):
    layout: Layout
    x: Lines
    dy: Lines
    dx: Lines
    act: FusedActivation
    add: bool


def copy(workspace: Workspace, x: Array, y: Array, factor: float, add: bool) -> list[KernelJob]:
    return _sum(x, y, y, factor, add, LINEAR)


def add_maps(workspace: Workspace, a: Array, b: Array, y: Array) -> list[KernelJob]:
    return _sum(a, b, y, 1.0, True, LINEAR)


def activate(workspace: Workspace, x: Array, y: Array, activation: str) -> list[KernelJob] | None:
    if activation not in FUSED_ACTIVATIONS:
        return None
    return _sum(x, y, y, 1.0, False, FUSED_ACTIVATIONS[activation])


def activate_backward(
    workspace: Workspace, x: Array, dy: Array, dx: Array, activation: str, add: bool
) -> list[KernelJob] | None:
    if activation not in FUSED_ACTIVATIONS:
        return None
    layout, (inputs, deltas, out) = as_lines(x, dy, dx)
    record = _Chain(layout, inputs, deltas, out, FUSED_ACTIVATIONS[activation], add)
    return [KernelJob(_chain_part, record, layout.parts)]


def _sum(
    a: Array, b: Array, y: Array, factor: float, adds: bool, act: FusedActivation
) -> list[KernelJob]:
    layout, (first, second, out) = as_lines(a, b, y)
    return [KernelJob(_sum_part, _Sum(layout, first, second, out, factor, adds, act), layout.parts)]


@task
def _sum_part(jobs: Sequence[_Sum], part: int, scratch: Floats) -> None:
    layout, a, b, y, factor, adds, act = jobs[0]
    if is_plain_swish(act, layout.length) and factor == 1 and not adds:
        _sum_lines(_Sum(layout, a, b, y, 1.0, False, SWISH), part, True)
    else:
        _sum_lines(jobs[0], part, False)


@inlined
def _sum_lines(job: _Sum, part: int, whole: bool) -> None:
    layout, a, b, y, factor, adds, act = job
    for line in lines_of(layout, part):
        for at in range(0, layout.length, WIDE_LANES):
            count = WIDE_LANES if whole else layout.length - at
            values = value_at(wide_load(place(a, line, at), count) * factor, act)
            if adds:
                values += wide_load(place(b, line, at), count)
            store(place(y, line, at), count, values)


@task
def _chain_part(jobs: Sequence[_Chain], part: int, scratch: Floats) -> None:
    layout, x, dy, dx, act, add = jobs[0]
    for line in lines_of(layout, part):
        for at in range(0, layout.length, WIDE_LANES):
            count = layout.length - at
            slopes = slope_at(wide_load(place(x, line, at), count), act)
            deltas = slopes * wide_load(place(dy, line, at), count)
            if add:
                deltas += wide_load(place(dx, line, at), count)
            store(place(dx, line, at), count, deltas)
