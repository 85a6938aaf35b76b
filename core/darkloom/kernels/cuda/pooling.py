"""Pooling and upsampling."""

from darkloom.errors import DarkloomError
from darkloom.kernels.arrays import Array
from darkloom.kernels.cuda.launch import GpuWorkspace, Launch, record
from darkloom.kernels.cuda.maps import MOST_PARTS, Columns, pack_by_pack
from darkloom.kernels.window import Axis, Window

_SOURCE = "pooling"
_MOST_TAPS_IN_HALF = 1 << 16


def max_pool(
    workspace: GpuWorkspace, x: Array, y: Array, winners: Array | None, window: Window
) -> list[Launch] | None:
    """Winners of float16 hold each tap's number as their bits, for `max_pool_backward` alone."""
    if _is_dilated(window):
        return None
    if winners is not None and winners.itemsize == 2 and window.taps > _MOST_TAPS_IN_HALF:
        problem = f"A pooling window of {window} is too large to train in mixed precision."
        raise DarkloomError(f"{problem} Use the device 'cuda:float32'.")
    maps = [x, y if winners is None else winners, y]
    return [pack_by_pack(_SOURCE, "max_pool", maps, *_axes(x, y, window), winners is not None)]


def max_pool_backward(
    workspace: GpuWorkspace, dy: Array, winners: Array, dx: Array, window: Window, add: bool
) -> list[Launch] | None:
    if _is_dilated(window):
        return None
    axes = _axes(dx, dy, window)
    return [pack_by_pack(_SOURCE, "max_pool_backward", [dy, winners, dx], *axes, add)]


def repeat_pixels(
    workspace: GpuWorkspace, x: Array, y: Array, factor: float, add: bool
) -> list[Launch]:
    return [pack_by_pack(_SOURCE, "repeat_pixels", [x, y], *_block_axes(y, x), float(factor), add)]


def sum_blocks(
    workspace: GpuWorkspace, x: Array, y: Array, factor: float, add: bool
) -> list[Launch]:
    if y.shape[1:3] == (1, 1) and len(y) <= MOST_PARTS:  # Too much for a single thread to add up.
        columns = Columns(x, y, parts=len(y))
        return [columns.launch("sums", "sum_parts", [x, y], float(factor), add)]
    return [pack_by_pack(_SOURCE, "sum_blocks", [x, y], *_block_axes(x, y), float(factor), add)]


def _is_dilated(window: Window) -> bool:
    return max(window.y.dilation, window.x.dilation) > 1


def _axes(x: Array, y: Array, window: Window) -> list[Array]:
    sides = zip(x.shape[1:3], y.shape[1:3], (window.y, window.x), strict=True)
    return [record(inputs, outputs, it.size, it.stride, it.before) for inputs, outputs, it in sides]


def _block_axes(large: Array, small: Array) -> list[Array]:
    down, across = (large.shape[axis] // small.shape[axis] for axis in (1, 2))
    return _axes(large, small, Window(Axis(down, down), Axis(across, across)))


BINDERS = (max_pool, max_pool_backward, repeat_pixels, sum_blocks)
