"""The recipe's update: one pass over the parameters, after one to measure the gradient."""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np

from darkloom.kernels.arrays import Array
from darkloom.kernels.cpu.blocks import ceil_div
from darkloom.kernels.cpu.copies import PART_FLOATS
from darkloom.kernels.cpu.jobs import Floats, KernelJob, Offsets, Workspace, task
from darkloom.kernels.cpu.simd import LANES, load, splat, square_root, store
from darkloom.kernels.portable.updates import AdamSettings, Segment


class _Measuring(NamedTuple):
    gradient: Floats
    size: int
    squares: Floats
    """One sum from each part."""
    parts: int


class _Stepping(NamedTuple):
    measured: _Measuring
    values: Floats
    first_moment: Floats
    second_moment: Floats
    controls: Floats
    bounds: Offsets
    """The start and stop of each part."""
    factors: Floats
    """The rate and decay of each part."""
    beta1: float
    beta2: float
    epsilon: float
    norm_limit: float


class _Averaging(NamedTuple):
    values: Floats
    ema: Floats
    controls: Floats
    size: int


def adamw(
    workspace: Workspace,
    values: Array,
    gradient: Array,
    first_moment: Array,
    second_moment: Array,
    controls: Array,
    segments: tuple[Segment, ...],
    settings: AdamSettings,
    norm_limit: float,
) -> list[KernelJob] | None:
    if not segments or any(segment.clip for segment in segments):
        return None
    parts = ceil_div(gradient.size, 4 * PART_FLOATS)
    measuring = _Measuring(Floats(gradient), gradient.size, workspace.take(parts), parts)
    pieces = [(it, start) for it in segments for start in range(it.start, it.stop, PART_FLOATS)]
    bounds = np.array([(start, min(start + PART_FLOATS, it.stop)) for it, start in pieces], "int32")
    factors = np.array([(it.rate, it.decay) for it, _ in pieces], "float32")
    stepping = _Stepping(
        *(measuring, Floats(values), Floats(first_moment), Floats(second_moment), Floats(controls)),
        *(Offsets(bounds), Floats(factors)),
        *(settings.beta1, settings.beta2, settings.epsilon, norm_limit),
    )
    return [
        KernelJob(_measure_part, measuring, parts, LANES),
        KernelJob(_step_part, stepping, len(pieces)),
    ]


def update_ema(workspace: Workspace, values: Array, ema: Array, controls: Array) -> list[KernelJob]:
    record = _Averaging(Floats(values), Floats(ema), Floats(controls), values.size)
    return [KernelJob(_average_part, record, ceil_div(values.size, PART_FLOATS))]


@task
def _average_part(jobs: Sequence[_Averaging], part: int, scratch: Floats) -> None:
    values, ema, controls, size = jobs[0]
    for at in range(part * PART_FLOATS, min((part + 1) * PART_FLOATS, size), LANES):
        before = load(ema + at, size - at)
        change = (load(values + at, size - at) - before) * controls[2]
        store(ema + at, size - at, before + change)


@task
def _measure_part(jobs: Sequence[_Measuring], part: int, scratch: Floats) -> None:
    gradient, size, squares, parts = jobs[0]
    start, stop, sums = size * part // parts, size * (part + 1) // parts, splat(0.0)
    for at in range(start, stop, LANES):
        values = load(gradient + at, stop - at)
        sums += values * values
    store(scratch, LANES, sums)
    squares[part] = 0.0
    for lane in range(LANES):
        squares[part] += scratch[lane]


@task
def _step_part(jobs: Sequence[_Stepping], part: int, scratch: Floats) -> None:
    job = jobs[0]
    squares = 0.0
    for index in range(job.measured.parts):
        squares += job.measured.squares[index]
    shrink = job.norm_limit / max(sqrt(squares), job.norm_limit)
    rate, decay = job.controls[0] * job.factors[2 * part], job.factors[2 * part + 1]
    m_gain, v_gain = 1 / (1 - job.beta1 ** job.controls[1]), 1 / (1 - job.beta2 ** job.controls[1])
    stop = job.bounds[2 * part + 1]
    for at in range(job.bounds[2 * part], stop, LANES):
        count = stop - at
        # Named as in Adam's paper.
        g, values = load(job.measured.gradient + at, count) * shrink, load(job.values + at, count)
        m = load(job.first_moment + at, count) * job.beta1 + g * (1 - job.beta1)
        v = load(job.second_moment + at, count) * job.beta2 + g * g * (1 - job.beta2)
        direction = m * m_gain / (square_root(v * v_gain) + job.epsilon)
        store(job.values + at, count, values + (direction - values * decay) * rate)
        store(job.first_moment + at, count, m)
        store(job.second_moment + at, count, v)
        store(job.measured.gradient + at, count, splat(0.0))
