"""Optimisers: all the segments of the flat arrays in one launch."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from darkloom.kernels.arrays import Array
from darkloom.kernels.cuda.launch import GpuWorkspace, Launch, blocks_for, lanes, record
from darkloom.kernels.portable.updates import AdamSettings, Segment

_SOURCE = "updates"
_LANES = 4
_LONGEST_STRETCH = 4096
_STRETCH = np.dtype("int32, int32, float32, float32, float32")
_MOST_NORM_PARTS = 512


def sgd(
    workspace: GpuWorkspace,
    values: Array,
    gradient: Array,
    first_moment: Array,
    controls: Array,
    segments: tuple[Segment, ...],
    momentum: float,
    gradient_scale: float,
) -> list[Launch] | None:
    arrays, others = (values, gradient, first_moment), (float(momentum), float(gradient_scale))
    return _step(workspace, "sgd", segments, arrays, controls, *others)


def adam(
    workspace: GpuWorkspace,
    values: Array,
    gradient: Array,
    first_moment: Array,
    second_moment: Array,
    controls: Array,
    segments: tuple[Segment, ...],
    settings: AdamSettings,
    gradient_scale: float,
) -> list[Launch] | None:
    arrays, scale = (values, gradient, first_moment, second_moment), float(gradient_scale)
    return _step(workspace, "adam", segments, arrays, controls, _adam_record(settings), scale)


def adamw(
    workspace: GpuWorkspace,
    values: Array,
    gradient: Array,
    first_moment: Array,
    second_moment: Array,
    controls: Array,
    segments: tuple[Segment, ...],
    settings: AdamSettings,
    norm_limit: float,
) -> list[Launch] | None:
    arrays, packs = (values, gradient, first_moment, second_moment), gradient.size // _LANES
    parts = workspace.scratch((min(blocks_for(packs), _MOST_NORM_PARTS),), "float32")
    others = _adam_record(settings), float(norm_limit), parts, parts.size
    step = _step(workspace, "adamw", segments, arrays, controls, *others)
    return step and [Launch(_SOURCE, "sum_squares", parts.size, (gradient, packs, parts)), *step]


def update_ema(
    workspace: GpuWorkspace, values: Array, ema: Array, controls: Array
) -> list[Launch] | None:
    if not (packs := values.size // _LANES) or not _in_packs(values, ema):
        return None
    return [Launch(_SOURCE, "update_ema", blocks_for(packs), (values, ema, packs, controls))]


def _step(
    workspace: GpuWorkspace,
    kernel: str,
    segments: Sequence[Segment],
    arrays: Sequence[Array],
    *others: Any,
) -> list[Launch] | None:
    """The parameter store starts each segment on a pack, so no two blocks share one."""
    if any(it.start % _LANES for it in segments) or not _in_packs(*arrays):
        return None
    stretches = [
        (start, min(it.stop - start, _LONGEST_STRETCH), it.rate, it.decay, it.clip)
        for it in segments
        for start in range(it.start, it.stop, _LONGEST_STRETCH)
    ]
    if not stretches:
        return []
    table = workspace.constant(np.array(stretches, _STRETCH).view(np.int32), np.int32)
    return [Launch(_SOURCE, kernel, len(stretches), (table, *arrays, *others))]


def _in_packs(*arrays: Array) -> bool:
    return lanes(*arrays) == _LANES and arrays[0].size <= np.iinfo(np.int32).max


def _adam_record(settings: AdamSettings) -> Array:
    beta1, beta2 = settings.beta1, settings.beta2
    return record(*map(float, (beta1, beta2, 1 - beta1, 1 - beta2, settings.epsilon)))


BINDERS = (sgd, adam, adamw, update_ema)
