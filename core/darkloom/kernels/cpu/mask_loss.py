"""The loss of a head's masks, a picture at a time, with a vector of channels at each point."""

from collections.abc import Sequence
from math import exp, isqrt, log1p
from typing import NamedTuple

import numpy as np

from darkloom.kernels.arrays import Array
from darkloom.kernels.cpu.compiling import inlined
from darkloom.kernels.cpu.jobs import Floats, KernelJob, Map, Workspace, pixel, task
from darkloom.kernels.cpu.simd import LANES, Vector, lane_sum, load, splat, store
from darkloom.kernels.portable.mask_loss import (
    DICE_SMOOTHING,
    FIRST_MASK_ROW,
    GRID,
    MaskRules,
    cosine_basis,
)

_POINTS = GRID * GRID


class _Masks(NamedTuple):
    x: Map
    delta: Map
    prototypes: Map
    prototype_delta: Map
    truth: Map
    """With a row of the map for each row of truth."""
    matches: Floats
    anchors: int
    basis: Floats
    cross_entropy_weight: float
    dice_weight: float
    costs: Floats


class _Sum(NamedTuple):
    costs: Floats
    pictures: int
    cost: Floats


def mask_loss(
    workspace: Workspace,
    x: Array,
    prototypes: Array,
    truth: Array,
    matches: Array,
    delta: Array,
    prototype_delta: Array,
    cost: Array,
    rules: MaskRules,
) -> list[KernelJob]:
    anchors, costs = matches.shape[3], workspace.take(len(x))
    frequencies = isqrt(x.shape[-1] // anchors - prototypes.shape[-1])
    basis = Floats(cosine_basis(np, frequencies).astype(np.float32))
    maps = Map.of(x), Map.of(delta), Map.of(prototypes), Map.of(prototype_delta)
    slots = Map.of(truth[:, :, None]), Floats(matches), anchors
    weights = float(rules.cross_entropy_weight), float(rules.dice_weight)
    record = _Masks(*maps, *slots, basis, *weights, costs)
    scratch = _POINTS * (prototypes.shape[-1] + 1)
    return [
        KernelJob(_learn_picture, record, len(x), scratch),
        KernelJob(_add_costs, _Sum(costs, len(x), Floats(cost))),
    ]


@inlined
def _between(box: Floats, axis: int, step: int, cells: int) -> tuple[int, int, float]:
    """The two cells that a point lies between, and the share of the second."""
    at = (box[axis] + ((step + 0.5) / GRID - 0.5) * box[2 + axis]) * cells - 0.5
    at = min(max(at, 0.0), cells - 1.0)
    return int(at), min(int(at) + 1, cells - 1), at - int(at)


@inlined
def _mixed(first: Floats, second: Floats, count: int, share: float) -> Vector:
    near = load(first, count)
    return near + (load(second, count) - near) * share


@inlined
def _add_to(target: Floats, count: int, values: Vector) -> None:
    store(target, count, load(target, count) + values)


@inlined
def _predict(job: _Masks, n: int, box: Floats, own: Floats, logits: Floats) -> None:
    """The prototypes at each point are left after the logits."""
    maps, channels = job.prototypes, job.prototypes.channels
    waves = job.x.channels // job.anchors - channels
    for i in range(GRID):
        top, bottom, down = _between(box, 1, i, maps.height)
        above, below = pixel(maps, n, top, 0), pixel(maps, n, bottom, 0)
        for j in range(GRID):
            left, right, across = _between(box, 0, j, maps.width)
            point, total = i * GRID + j, splat(0.0)
            for at in range(0, channels, LANES):
                count = channels - at
                first, second = left * maps.pitch + at, right * maps.pitch + at
                upper = _mixed(above + first, above + second, count, across)
                lower = _mixed(below + first, below + second, count, across)
                sample = upper + (lower - upper) * down
                store(logits + _POINTS + point * channels + at, count, sample)
                total += sample * load(own + at, count)
            for at in range(0, waves, LANES):
                wave = load(job.basis + point * waves + at, waves - at)
                total += wave * load(own + channels + at, waves - at)
            logits[point] = lane_sum(total)


@inlined
def _target(box: Floats, point: int) -> int:
    return (int(box[FIRST_MASK_ROW + point // GRID]) >> point % GRID) & 1


@inlined
def _compare(job: _Masks, box: Floats, values: Floats, share: float) -> float:
    """Returns the mask's cost, and puts the negative gradients in place of the logits."""
    entropy, shared, total = 0.0, DICE_SMOOTHING, DICE_SMOOTHING
    for point in range(_POINTS):
        logit, target = values[point], _target(box, point)
        small = exp(-abs(logit))
        values[point] = (1.0 if logit > 0 else small) / (1 + small)
        entropy += max(logit, 0.0) - logit * target + log1p(small)
        shared, total = shared + 2 * values[point] * target, total + values[point] + target
    dice, weight = shared / total, job.cross_entropy_weight / _POINTS
    for point in range(_POINTS):
        value, target = values[point], _target(box, point)
        by_dice = job.dice_weight * (2 * target - dice) / total * value * (1 - value)
        values[point] = share * (weight * (target - value) + by_dice)
    return share * (weight * entropy + job.dice_weight * (1 - dice))


@inlined
def _pass_back(
    job: _Masks, n: int, box: Floats, own: Floats, delta: Floats, slopes: Floats
) -> None:
    maps, channels = job.prototype_delta, job.prototypes.channels
    waves = job.x.channels // job.anchors - channels
    for at in range(0, waves, LANES):
        total = splat(0.0)
        for point in range(_POINTS):
            total += load(job.basis + point * waves + at, waves - at) * slopes[point]
        store(delta + channels + at, waves - at, total)
    for at in range(0, channels, LANES):
        count, total = channels - at, splat(0.0)
        for i in range(GRID):
            top, bottom, down = _between(box, 1, i, maps.height)
            for j in range(GRID):
                left, right, across = _between(box, 0, j, maps.width)
                point = i * GRID + j
                total += load(slopes + _POINTS + point * channels + at, count) * slopes[point]
                pull = load(own + at, count) * slopes[point]
                for row, part in ((top, 1 - down), (bottom, down)):
                    _add_to(pixel(maps, n, row, left) + at, count, pull * (part * (1 - across)))
                    _add_to(pixel(maps, n, row, right) + at, count, pull * (part * across))
        store(delta + at, count, total)


@inlined
def _has_mask(box: Floats) -> bool:
    bits = 0.0
    for row in range(GRID):
        bits += box[FIRST_MASK_ROW + row]
    return bits > 0


@task
def _learn_picture(jobs: Sequence[_Masks], n: int, scratch: Floats) -> None:
    job, cost = jobs[0], 0.0
    cells, fields = job.x.height * job.x.width, job.x.channels // job.anchors
    for slot in range(cells * job.anchors):
        cell, start = slot // job.anchors, slot % job.anchors * fields
        own, delta = pixel(job.x, n, 0, cell) + start, pixel(job.delta, n, 0, cell) + start
        for at in range(0, fields, LANES):
            store(delta + at, fields - at, splat(0.0))
        match = job.matches + 2 * (n * cells * job.anchors + slot)
        box = pixel(job.truth, n, int(match[0]), 0)
        if match[0] >= 0 and _has_mask(box):
            _predict(job, n, box, own, scratch)
            cost += _compare(job, box, scratch, match[1])
            _pass_back(job, n, box, own, delta, scratch)
    job.costs[n] = cost


@task
def _add_costs(jobs: Sequence[_Sum], part: int, scratch: Floats) -> None:
    costs, pictures, cost = jobs[0]
    for n in range(pictures):
        cost[0] += costs[n]
