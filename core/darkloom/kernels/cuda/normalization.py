"""Batch normalisation with its activation, and the gradient of a plain bias."""

from typing import Any

from darkloom.kernels.arrays import Array
from darkloom.kernels.cuda.activations import FUSED_ACTIVATIONS
from darkloom.kernels.cuda.launch import THREADS, GpuWorkspace, Launch, blocks_for
from darkloom.kernels.cuda.maps import Columns, pack_by_pack

_SOURCE = "normalization"
_JOINED_CHANNELS = 4  # Few to a block, so that each has many threads to read its parts.


def measure_batch(
    workspace: GpuWorkspace,
    x: Array,
    mean: Array,
    variance: Array,
    rolling_mean: Array,
    rolling_variance: Array,
    rate: float,
) -> list[Launch]:
    columns = Columns(x)
    parts = workspace.scratch((columns.parts, 2, columns.channels), "float32")
    statistics = mean, variance, rolling_mean, rolling_variance
    return [
        columns.launch(_SOURCE, "measure_parts", [x], parts),
        _join("join_measures", parts, columns, *statistics, float(rate)),
    ]


def normalize(
    workspace: GpuWorkspace,
    x: Array,
    mean: Array,
    variance: Array,
    scales: Array,
    biases: Array,
    y: Array,
    activation: str,
) -> list[Launch] | None:
    if activation not in FUSED_ACTIVATIONS:
        return None
    norm, act = (mean, variance, scales, biases), FUSED_ACTIVATIONS[activation]
    return [Columns(x, y, *norm).launch(_SOURCE, "normalize", [x, y], *norm, act)]


def normalize_backward(
    workspace: GpuWorkspace,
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
) -> list[Launch] | None:
    if activation not in FUSED_ACTIVATIONS:
        return None
    norm, act = (mean, variance, scales, biases), FUSED_ACTIVATIONS[activation]
    columns = Columns(x, dy, dx, *norm)
    scratch = workspace.scratch((1 + columns.parts, 2, columns.channels), "float32")
    means, parts, share = scratch[0], scratch[1:], measured / columns.pixels
    return [
        columns.launch(_SOURCE, "sum_deltas", [x, dy], *norm, act, parts),
        _join("join_deltas", parts, columns, variance, scale_gradient, bias_gradient, means, share),
        columns.launch(_SOURCE, "pass_back", [x, dy, dx], *norm, act, means, add),
    ]


def fold_normalization(
    workspace: GpuWorkspace,
    weights: Array,
    mean: Array,
    variance: Array,
    scales: Array,
    biases: Array,
    folded_weights: Array,
    folded_biases: Array,
) -> list[Launch]:
    """The parameter store aligns every array for the widest access."""
    others = mean, variance, scales, biases, folded_biases
    return [pack_by_pack(_SOURCE, "fold", [weights, folded_weights], *others)]


def bias_gradient(workspace: GpuWorkspace, dy: Array, gradient: Array) -> list[Launch]:
    columns = Columns(dy)
    parts = workspace.scratch((columns.parts, columns.channels), "float32")
    joining = Columns(parts, gradient, parts=1)
    return [
        columns.launch("sums", "sum_parts", [dy, parts], 1.0, False),
        joining.launch("sums", "sum_parts", [parts, gradient], 1.0, True),
    ]


def _join(kernel: str, parts: Array, columns: Columns, *others: Any) -> Launch:
    block = _JOINED_CHANNELS, min(columns.parts, THREADS // _JOINED_CHANNELS)
    grid = blocks_for(columns.channels, _JOINED_CHANNELS)
    return Launch(_SOURCE, kernel, grid, (parts, columns.record, *others), block)


BINDERS = (measure_batch, normalize, normalize_backward, fold_normalization, bias_gradient)
