"""Batch normalisation with its activation, in two passes over the map each way.

Between the passes, one thread turns the parts' sums into a few coefficients for each channel.
"""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

from darkloom.kernels.arrays import Array
from darkloom.kernels.cpu.activations import (
    FUSED_ACTIVATIONS,
    SWISH,
    FusedActivation,
    is_plain_swish,
    slope_at,
    value_at,
)
from darkloom.kernels.cpu.blocks import round_up
from darkloom.kernels.cpu.compiling import inlined
from darkloom.kernels.cpu.copies import fill_zeros
from darkloom.kernels.cpu.jobs import Floats, KernelJob, Workspace, task
from darkloom.kernels.cpu.lines import Layout, Lines, as_lines, lines_of, place
from darkloom.kernels.cpu.simd import WIDE_LANES, Vector, store, wide_load
from darkloom.kernels.portable.activations import RECTIFIERS
from darkloom.kernels.portable.normalization import EPSILON


class _Sums(NamedTuple):
    """Two sums for each place on the line, from each part."""

    data: Floats
    parts: int
    pitch: int


class _Measuring(NamedTuple):
    layout: Layout
    x: Lines
    sums: _Sums
    mean: Floats
    variance: Floats
    rolling_mean: Floats
    rolling_variance: Floats
    rate: float


class _Affine(NamedTuple):
    """The activation's input is `(x - centre) * factor + shift`; these three span a line."""

    layout: Layout
    mean: Floats
    variance: Floats
    scales: Floats
    biases: Floats
    centre: Floats
    factor: Floats
    shift: Floats


class _Forward(NamedTuple):
    affine: _Affine
    x: Lines
    y: Lines
    act: FusedActivation


class _Backward(NamedTuple):
    """`dx = delta * factor - (x - centre) * tilt - lift`, where `delta` is past the activation."""

    affine: _Affine
    x: Lines
    dy: Lines
    dx: Lines
    act: FusedActivation
    sums: _Sums
    scale_gradient: Floats
    bias_gradient: Floats
    tilt: Floats
    lift: Floats
    measured: bool
    add: bool
    keeps_deltas: bool
    """In `dx`, between the passes. That is cheaper than any slope with an exponential in it."""


def measure_batch(
    workspace: Workspace,
    x: Array,
    mean: Array,
    variance: Array,
    rolling_mean: Array,
    rolling_variance: Array,
    rate: float,
) -> list[KernelJob]:
    layout, (source,) = as_lines(x)
    now = Floats(mean), Floats(variance)
    rolling = Floats(rolling_mean), Floats(rolling_variance)
    record = _Measuring(layout, source, _take_sums(workspace, layout), *now, *rolling, rate)
    return [
        KernelJob(_measure_part, record, layout.parts, _pitch(layout), backwards=True),
        KernelJob(_settle_statistics, record),
    ]


def normalize(
    workspace: Workspace,
    x: Array,
    mean: Array,
    variance: Array,
    scales: Array,
    biases: Array,
    y: Array,
    activation: str,
) -> list[KernelJob] | None:
    if activation not in FUSED_ACTIVATIONS:
        return None
    layout, (source, out) = as_lines(x, y)
    affine = _affine(workspace, layout, mean, variance, scales, biases)
    record = _Forward(affine, source, out, FUSED_ACTIVATIONS[activation])
    return [KernelJob(_spread_affine, affine), KernelJob(_forward_part, record, layout.parts)]


def normalize_backward(
    workspace: Workspace,
    x: Array,
    mean: Array,
    variance: Array,
    scales: Array,
    biases: Array,
    dy: Array,
    dx: Array,
    scale_gradient: Array,
    bias_gradient: Array,
    activation: str,
    measured: bool,
    add: bool,
) -> list[KernelJob] | None:
    if activation not in FUSED_ACTIVATIONS:
        return None
    layout, (source, deltas, out) = as_lines(x, dy, dx)
    affine = _affine(workspace, layout, mean, variance, scales, biases)
    act, sums = FUSED_ACTIVATIONS[activation], _take_sums(workspace, layout)
    operands = affine, source, deltas, out, act, sums
    gradients = Floats(scale_gradient), Floats(bias_gradient)
    corrections = workspace.take(_pitch(layout)), workspace.take(_pitch(layout))
    keeps_deltas = not add and activation not in RECTIFIERS
    record = _Backward(*operands, *gradients, *corrections, measured, add, keeps_deltas)
    return [
        KernelJob(_spread_affine, affine),
        KernelJob(_sum_deltas_part, record, layout.parts, backwards=True),
        KernelJob(_settle_gradients, record),
        KernelJob(_backward_part, record, layout.parts),
    ]


def _pitch(layout: Layout) -> int:
    """Room for a line in whole vectors. What lies past its end is never used."""
    return round_up(layout.length, WIDE_LANES)


def _take_sums(workspace: Workspace, layout: Layout) -> _Sums:
    return _Sums(workspace.take(2 * layout.parts * _pitch(layout)), layout.parts, _pitch(layout))


def _affine(
    workspace: Workspace, layout: Layout, mean: Array, variance: Array, scales: Array, biases: Array
) -> _Affine:
    centre, factor, shift = (workspace.take(_pitch(layout)) for _ in range(3))
    given = Floats(mean), Floats(variance), Floats(scales), Floats(biases)
    return _Affine(layout, *given, centre, factor, shift)


@inlined
def _begin_sums(sums: _Sums, part: int) -> tuple[Floats, Floats]:
    first = sums.data + 2 * part * sums.pitch
    fill_zeros(first, 2 * sums.pitch)
    return first, first + sums.pitch


@inlined
def _grow(total: Floats, values: Vector) -> None:
    store(total, WIDE_LANES, wide_load(total, WIDE_LANES) + values)


@inlined
def _merge_parts(sums: _Sums) -> None:
    """Into the first part's place."""
    for part in range(1, sums.parts):
        for at in range(0, 2 * sums.pitch, WIDE_LANES):
            _grow(sums.data + at, wide_load(sums.data + (2 * part * sums.pitch + at), WIDE_LANES))


@inlined
def _channel_totals(sums: _Sums, layout: Layout, channel: int) -> tuple[float, float]:
    first = second = 0.0
    for at in range(channel, layout.length, layout.channels):
        first += sums.data[at]
        second += sums.data[sums.pitch + at]
    return first, second


@inlined
def _pixels(layout: Layout) -> int:
    return layout.lines * (layout.length // layout.channels)


@task
def _measure_part(jobs: Sequence[_Measuring], part: int, origin: Floats) -> None:
    job = jobs[0]
    layout = job.layout
    totals, squares = _begin_sums(job.sums, part)
    # Measured from the first pixel's values, or a large mean would drown a small variance.
    for start in range(0, layout.length, layout.channels):
        for at in range(0, layout.channels, WIDE_LANES):
            count = layout.channels - at
            store(origin + (start + at), count, wide_load(job.x.data + at, count))
    for line in lines_of(layout, part):
        for at in range(0, layout.length, WIDE_LANES):
            values = wide_load(place(job.x, line, at), layout.length - at)
            values = values - wide_load(origin + at, WIDE_LANES)
            _grow(totals + at, values)
            _grow(squares + at, values * values)


@task
def _settle_statistics(jobs: Sequence[_Measuring], part: int, scratch: Floats) -> None:
    job = jobs[0]
    _merge_parts(job.sums)
    for channel in range(job.layout.channels):
        total, squares = _channel_totals(job.sums, job.layout, channel)
        offset = total / _pixels(job.layout)
        mean = job.x.data[channel] + offset
        variance = abs(squares / _pixels(job.layout) - offset * offset)
        job.mean[channel], job.variance[channel] = mean, variance
        job.rolling_mean[channel] += job.rate * (mean - job.rolling_mean[channel])
        job.rolling_variance[channel] += job.rate * (variance - job.rolling_variance[channel])


@task
def _spread_affine(jobs: Sequence[_Affine], part: int, scratch: Floats) -> None:
    job = jobs[0]
    for channel in range(job.layout.channels):
        factor = job.scales[channel] / sqrt(job.variance[channel] + EPSILON)
        for at in range(channel, job.layout.length, job.layout.channels):
            job.centre[at] = job.mean[channel]
            job.factor[at] = factor
            job.shift[at] = job.biases[channel]


@inlined
def _read(affine: _Affine, x: Lines, line: int, at: int, count: int) -> tuple[Vector, Vector]:
    """`x - centre`, and the activation's input."""
    centred = wide_load(place(x, line, at), count) - wide_load(affine.centre + at, WIDE_LANES)
    scaled = centred * wide_load(affine.factor + at, WIDE_LANES)
    return centred, scaled + wide_load(affine.shift + at, WIDE_LANES)


@task
def _forward_part(jobs: Sequence[_Forward], part: int, scratch: Floats) -> None:
    job = jobs[0]
    if is_plain_swish(job.act, job.affine.layout.length):
        _forward_lines(job, part, SWISH, True)
    else:
        _forward_lines(job, part, job.act, False)


@inlined
def _forward_lines(job: _Forward, part: int, act: FusedActivation, whole: bool) -> None:
    layout = job.affine.layout
    for line in lines_of(layout, part):
        for at in range(0, layout.length, WIDE_LANES):
            count = WIDE_LANES if whole else layout.length - at
            _, normal = _read(job.affine, job.x, line, at, count)
            store(place(job.y, line, at), count, value_at(normal, act))


@task
def _sum_deltas_part(jobs: Sequence[_Backward], part: int, scratch: Floats) -> None:
    job = jobs[0]
    if is_plain_swish(job.act, job.affine.layout.length):
        _sum_deltas(job, part, SWISH, True)
    else:
        _sum_deltas(job, part, job.act, False)


@inlined
def _sum_deltas(job: _Backward, part: int, act: FusedActivation, whole: bool) -> None:
    layout = job.affine.layout
    totals, moments = _begin_sums(job.sums, part)
    for line in lines_of(layout, part):
        for at in range(0, layout.length, WIDE_LANES):
            count = WIDE_LANES if whole else layout.length - at
            centred, normal = _read(job.affine, job.x, line, at, count)
            deltas = wide_load(place(job.dy, line, at), count) * slope_at(normal, act)
            _grow(totals + at, deltas)
            _grow(moments + at, deltas * centred)
            if job.keeps_deltas:
                store(place(job.dx, line, at), count, deltas)


@task
def _settle_gradients(jobs: Sequence[_Backward], part: int, scratch: Floats) -> None:
    job = jobs[0]
    affine, layout = job.affine, job.affine.layout
    _merge_parts(job.sums)
    for channel in range(layout.channels):
        total, moment = _channel_totals(job.sums, layout, channel)
        variance = affine.variance[channel] + EPSILON
        job.bias_gradient[channel] += total
        job.scale_gradient[channel] += moment / sqrt(variance)
        share = affine.factor[channel] / _pixels(layout) if job.measured else 0.0
        for at in range(channel, layout.length, layout.channels):
            job.tilt[at], job.lift[at] = share * moment / variance, share * total


@task
def _backward_part(jobs: Sequence[_Backward], part: int, scratch: Floats) -> None:
    job = jobs[0]
    affine, layout = job.affine, job.affine.layout
    for line in lines_of(layout, part):
        for at in range(0, layout.length, WIDE_LANES):
            count = layout.length - at
            centred, normal = _read(affine, job.x, line, at, count)
            if job.keeps_deltas:
                deltas = wide_load(place(job.dx, line, at), count)
            else:
                deltas = wide_load(place(job.dy, line, at), count) * slope_at(normal, job.act)
            tilted = centred * wide_load(job.tilt + at, WIDE_LANES)
            common = tilted + wide_load(job.lift + at, WIDE_LANES)
            deltas = deltas * wide_load(affine.factor + at, WIDE_LANES) - common
            if job.add:
                deltas += wide_load(place(job.dx, line, at), count)
            store(place(job.dx, line, at), count, deltas)
