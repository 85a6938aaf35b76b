"""Convolution, which is cuDNN's work unless it is depthwise.

cuDNN wants its maps packed and of one type, with the same padding on both sides; its tensor cores
want channels in eights. Any other map passes through scratch memory. The sums are
float32, and the operands are halves if either map is.
"""

from dataclasses import dataclass, replace
from itertools import accumulate
from math import prod

import numpy as np

from darkloom.kernels.arrays import Array
from darkloom.kernels.cuda import depthwise, filters
from darkloom.kernels.cuda.activations import FUSED_ACTIVATIONS
from darkloom.kernels.cuda.cudnn import CudnnHandle, Direction, Method, Problem
from darkloom.kernels.cuda.launch import GpuWorkspace, Runnable, address, pitch
from darkloom.kernels.cuda.staging import carry
from darkloom.kernels.window import Axis, Window

_TENSOR_CORE_CHANNELS = 8
_PICTURE_CHANNELS = 4  # cuDNN has kernels for this many, for a network's first layer.
_MAP_ALIGNMENT, _SCRATCH_ALIGNMENT = 16, 256


def convolve(
    workspace: GpuWorkspace,
    x: Array,
    weights: Array,
    biases: Array | None,
    y: Array,
    window: Window,
    groups: int,
    activation: str,
) -> list[Runnable] | None:
    if activation not in FUSED_ACTIVATIONS:
        return None
    if depthwise.applies(x, y, groups):
        return [depthwise.forward(x, weights, biases, y, window, activation)]
    if (stage := _stage(workspace, "Forward", x, y, window, groups)) is None:
        return None
    laid = filters.laid_out(workspace, weights, stage.problem.w, stage.problem.dtype)
    launches: list[Runnable] = [laid, *_copy(x, stage.x, stage.border)]
    launches.append(stage.run(stage.x, laid.copy, stage.y))
    if stage.y is not y or biases is not None or activation != "linear":
        launches.append(carry(stage.y, y, biases=biases, activation=activation))
    return launches


def convolve_backward(
    workspace: GpuWorkspace,
    dy: Array,
    weights: Array,
    dx: Array,
    window: Window,
    groups: int,
    add: bool,
) -> list[Runnable] | None:
    if depthwise.applies(dx, dy, groups):
        return [depthwise.backward(dy, weights, dx, window, add)]
    if (stage := _stage(workspace, "BackwardData", dx, dy, window, groups, add)) is None:
        return None
    laid = filters.laid_out(workspace, weights, stage.problem.w, stage.problem.dtype)
    top, left = stage.border
    return [
        laid,
        *_copy(dy, stage.y),
        stage.run(laid.copy, stage.y, stage.x),
        *_copy(stage.x, dx, (-top, -left), add),
    ]


def convolve_gradient(
    workspace: GpuWorkspace, x: Array, dy: Array, gradient: Array, window: Window, groups: int
) -> list[Runnable] | None:
    """In half precision, cuDNN rounds this pass's share to a half before it is added."""
    if depthwise.applies(x, dy, groups):
        return [depthwise.add_gradient(x, dy, gradient, window)]
    if (stage := _stage(workspace, "BackwardFilter", x, dy, window, groups)) is None:
        return None
    return [
        *_copy(x, stage.x, stage.border),
        *_copy(dy, stage.y),
        stage.run(stage.x, stage.y, stage.gradient),
        filters.add_gradient(stage.gradient, gradient),
    ]


BINDERS = (convolve, convolve_backward, convolve_gradient)


@dataclass(frozen=True)
class _Stage:
    """The arrays that cuDNN works on: the maps themselves, or scratch memory in their place."""

    session: CudnnHandle
    method: Method
    border: tuple[int, int]
    """How many rows and columns of zeros lie before the input, within `x`."""
    x: Array
    y: Array
    gradient: Array
    memory: Array

    @property
    def problem(self) -> Problem:
        return self.method.problem

    def run(self, *arrays: Array) -> Runnable:
        return self.session.bind(self.method, list(arrays), self.memory)


def _stage(
    workspace: GpuWorkspace,
    direction: Direction,
    x: Array,
    y: Array,
    window: Window,
    groups: int,
    add: bool = False,
) -> _Stage | None:
    problem, session = problem_of(direction, x, y, window, groups), CudnnHandle.of(workspace)
    x_fits, y_fits = _fits(x, problem.x, problem.dtype), _fits(y, problem.y, problem.dtype)
    if (method := session.method_for(replace(problem, add=add and x_fits))) is None:
        return None
    own_x, own_y, gradient, memory = _carve(
        workspace,
        ((0,) if x_fits else problem.x, problem.dtype),
        ((0,) if y_fits else problem.y, problem.dtype),
        (problem.w if direction == "BackwardFilter" else (0,), problem.dtype),
        ((method.memory_bytes,), "uint8"),
    )
    border = window.y.before - problem.padding[0], window.x.before - problem.padding[1]
    maps = x if x_fits else own_x, y if y_fits else own_y
    return _Stage(session, method, border, *maps, gradient, memory)


def problem_of(direction: Direction, x: Array, y: Array, window: Window, groups: int) -> Problem:
    (batch, height, width, channels), count = x.shape, y.shape[-1]
    dtype = "float16" if np.float16 in (x.dtype, y.dtype) else "float32"
    if dtype == "float16" and groups == 1:
        is_picture = channels < _PICTURE_CHANNELS
        channels = _PICTURE_CHANNELS if is_picture else _rounded_up(channels, _TENSOR_CORE_CHANNELS)
        count = _rounded_up(count, _TENSOR_CORE_CHANNELS)
    size, padding = zip(_padding(window.y, height), _padding(window.x, width), strict=True)
    return Problem(
        direction,
        dtype,
        x=(batch, *size, channels),
        w=(count, window.y.size, window.x.size, channels // groups),
        y=(*y.shape[:3], count),
        padding=padding,
        stride=(window.y.stride, window.x.stride),
        dilation=(window.y.dilation, window.x.dilation),
    )


def _padding(axis: Axis, inputs: int) -> tuple[int, int]:
    """The length of the input that cuDNN is given, and the padding that is left to it."""
    even = replace(axis, after=axis.before)
    if even.outputs(inputs) == axis.outputs(inputs) and axis.before < axis.span:
        return inputs, axis.before
    return axis.padded(inputs), 0


def _fits(array: Array, shape: tuple[int, ...], dtype: str) -> bool:
    is_packed = pitch(array) == shape[-1] and address(array) % _MAP_ALIGNMENT == 0
    return is_packed and array.shape == shape and array.dtype == dtype


def _carve(workspace: GpuWorkspace, *wanted: tuple[tuple[int, ...], str]) -> list[Array]:
    sizes = [prod(shape) * np.dtype(dtype).itemsize for shape, dtype in wanted]
    *starts, total = accumulate((_rounded_up(it, _SCRATCH_ALIGNMENT) for it in sizes), initial=0)
    block = workspace.scratch((total,), np.uint8)
    return [
        block[start : start + size].view(dtype).reshape(shape)
        for start, size, (shape, dtype) in zip(starts, sizes, wanted, strict=True)
    ]


def _copy(
    source: Array, target: Array, shift: tuple[int, int] = (0, 0), add: bool = False
) -> list[Runnable]:
    return [] if source is target else [carry(source, target, shift, add=add)]


def _rounded_up(number: int, step: int) -> int:
    return -(-number // step) * step
