"""Loss scaling, and dropping an update whose gradient is not finite."""

from darkloom.kernels.arrays import Array
from darkloom.kernels.cuda.launch import GpuWorkspace, Launch, blocks_for
from darkloom.kernels.portable.loss_scaler import GROWTH_STREAK, MOST_DOUBLINGS

_MOST_BLOCKS = 2048


def scale_delta(
    workspace: GpuWorkspace, delta: Array, scaler: Array, first: float
) -> list[Launch] | None:
    if not delta.flags.c_contiguous:
        return None
    return [Launch("loss_scaler", "scale", _grid(delta), (delta, delta.size, scaler, float(first)))]


def spoil_gradient(workspace: GpuWorkspace, cost: Array, gradient: Array) -> list[Launch]:
    return [Launch("loss_scaler", "spoil", 1, (cost, gradient), 1)] if gradient.size else []


def unscale_and_check(
    workspace: GpuWorkspace, gradient: Array, controls: Array, scaler: Array, first: float
) -> list[Launch]:
    overflow, grid = workspace.constant([0], "int32"), _grid(gradient)
    limits = float(GROWTH_STREAK), float(MOST_DOUBLINGS)
    unscaling = gradient, gradient.size, scaler, float(first), overflow
    return [
        Launch("loss_scaler", "unscale", grid, unscaling),
        Launch("loss_scaler", "drop", grid, (gradient, gradient.size, overflow)),
        Launch("loss_scaler", "adjust", 1, (controls, scaler, overflow, *limits), 1),
    ]


def _grid(array: Array) -> int:
    return min(max(blocks_for(array.size // 4), 1), _MOST_BLOCKS)


BINDERS = (scale_delta, spoil_gradient, unscale_and_check)
