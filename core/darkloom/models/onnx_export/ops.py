"""Each op of our graph as ONNX nodes. Our maps are NHWC, and here they are NCHW."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from darkloom.graph.ops.base import Op
from darkloom.graph.ops.filters import FixedFilter, LearningFilter
from darkloom.graph.ops.learning import Convolve, Norm, Normalize
from darkloom.graph.ops.pointwise import Activate, Add, Apply, ClipGradient, Multiply, Relay
from darkloom.graph.ops.shaping import Concatenate, MaxPool, Rearrange, Resample, Slice
from darkloom.graph.ops.sources import Generate, Learnt
from darkloom.graph.steps import Carried, Constant
from darkloom.graph.store import ParameterStore
from darkloom.graph.values import Parameter
from darkloom.kernels.portable import formulas
from darkloom.kernels.portable.binary import binarize
from darkloom.kernels.portable.elementwise import fill
from darkloom.kernels.portable.normalization import EPSILON
from darkloom.kernels.window import Window
from darkloom.models.onnx_export.activations import activate, lowered, shares
from darkloom.models.onnx_export.tensors import Nodes, Tensor, Unexportable, join, whole

CHANNELS = 1
TO_ONNX, TO_OURS = (0, 3, 1, 2), (0, 2, 3, 1)

Numbers = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class Translator:
    nodes: Nodes
    store: ParameterStore

    def translate(self, op: Op, inputs: list[Tensor]) -> Tensor:
        # By its exact type, since a subclass computes something else.
        if type(op) not in _TRANSLATIONS:
            raise Unexportable("")
        return _TRANSLATIONS[type(op)](op, self, *inputs)

    def read(self, source: Parameter | Constant) -> Numbers:
        return np.asarray(
            source.values if isinstance(source, Constant) else self.store.read(source)
        )

    def spread(self, values: Numbers, shape: tuple[int, ...]) -> Tensor:
        """Values that broadcast to a map of this shape, as that map."""
        small = values.reshape((1,) * (4 - values.ndim) + values.shape).transpose(TO_ONNX)
        return self.nodes.add("Expand", small, whole(*(shape[axis] for axis in TO_ONNX)))


def _convolve(op: Convolve, source: Translator, x: Tensor) -> Tensor:
    weights = source.read(op.weights)
    biases = [source.read(op.biases)] if op.biases else []
    if op.folded:
        factor, offset = _as_line(op.folded, source)
        weights, biases = weights * factor, [offset]
    y = x.op("Conv", weights.transpose(3, 2, 0, 1), *biases, group=op.groups, **_sliding(op.window))
    return activate(y, op.activation)


def _filter(op: FixedFilter, source: Translator, x: Tensor) -> Tensor:
    weights, how = source.read(op.weights), _sliding(op.window) | {"group": op.groups}
    if isinstance(op, LearningFilter) and op.binary:
        binarize(weights, signs := np.empty_like(weights))
        weights = signs
    if op.transposed:
        sides = zip((op.window.y, op.window.x), op.output.shape[1:3], strict=True)
        how["output_padding"] = [(axis.padded(n) - axis.span) % axis.stride for axis, n in sides]
    return x.op("ConvTranspose" if op.transposed else "Conv", weights.transpose(3, 2, 0, 1), **how)


def _normalize(op: Normalize, source: Translator, x: Tensor) -> Tensor:
    factor, offset = (numbers.reshape(-1, 1, 1) for numbers in _as_line(op.norm, source))
    return activate(x * factor + offset, op.activation)


def _as_line(norm: Norm, source: Translator) -> tuple[Numbers, Numbers]:
    """A normalisation by rolling statistics is a factor and an offset for each channel."""
    factor = source.read(norm.scales) / np.sqrt(source.read(norm.variance) + EPSILON)
    return factor, source.read(norm.biases) - source.read(norm.mean) * factor


def _sliding(window: Window) -> dict[str, Any]:
    y, x = window.y, window.x
    return {
        "kernel_shape": [y.size, x.size],
        "strides": [y.stride, x.stride],
        "dilations": [y.dilation, x.dilation],
        "pads": [y.before, x.before, y.after, x.after],
    }


def _add(op: Add, _: Translator, total: Tensor, *others: Tensor) -> Tensor:
    channels = op.output.channels
    for value, x in zip(op.inputs[1:], others, strict=True):
        if value.channels < channels:
            shared = total.part(0, value.channels, CHANNELS) + x
            total = join([shared, total.part(value.channels, channels, CHANNELS)], CHANNELS)
        else:
            total += x if value.channels == channels else x.part(0, channels, CHANNELS)
    return total


def _resample(op: Resample, _: Translator, x: Tensor) -> Tensor:
    before, after = np.array(op.inputs[0].shape[1:3]), np.array(op.output.shape[1:3])
    if after.prod() == before.prod():
        return x * op.factor
    if after.prod() > before.prod():
        how = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        unused, scales = Tensor(x.graph, ""), [1, 1, *(after // before)]
        return x.op("Resize", unused, scales, mode="nearest", **how) * op.factor
    block = (before // after).tolist()
    mean = x.op("AveragePool", kernel_shape=block, strides=block)
    return mean * float(op.factor * block[0] * block[1])


def _slice(op: Slice, _: Translator, x: Tensor) -> Tensor:
    return x.part(op.start, op.start + op.output.channels, CHANNELS)


def _rearrange(op: Rearrange, _: Translator, x: Tensor) -> Tensor:
    x = x.transpose(*TO_OURS)
    for shape, axes in op.moves:
        x = x.reshape(*shape).transpose(*axes)
    return x.reshape(*op.output.shape).transpose(*TO_ONNX)


def _learnt(op: Learnt, source: Translator) -> Tensor:
    return source.spread(source.read(op.parameter).reshape(op.seen_as), op.output.shape)


def _generate(op: Generate, source: Translator, *_: Tensor) -> Tensor:
    values = op.arguments.get("x") if op.kernel is fill else None
    if not isinstance(values, Constant):
        raise Unexportable("its memory of earlier frames" if isinstance(values, Carried) else "")
    return source.spread(source.read(values), op.output.shape)


def _apply(op: Apply, _: Translator, x: Tensor) -> Tensor:
    match op.formula:
        case formulas.Clamp(low, high):
            return x.clip(low, high)
        case formulas.Probability():
            return x.sigmoid()
        case formulas.SoftmaxFormula(tree=tree) if tree:
            raise Unexportable("its class tree")
        case formulas.SoftmaxFormula(groups, temperature):
            height, width, channels = op.output.shape[1:]
            grouped = (x * (1 / temperature)).reshape(groups, channels // groups, height * width)
            return grouped.op("Softmax", axis=1).reshape(1, channels, height, width)
        case formulas.Sign():
            raise Unexportable("its one-bit inputs, which rounding would flip")
        case formulas.Shares(exponential):  # Our second axis is ONNX's third.
            return shares(lowered(x, 2).op("Exp") if exponential else x.op("Max", 0.001), 2)
    raise Unexportable("")


_TRANSLATIONS: dict[type[Op], Callable[..., Tensor]] = {
    Activate: lambda op, _, x: activate(x, op.activation),
    Add: _add,
    Apply: _apply,
    Concatenate: lambda op, _, *parts: join(parts, CHANNELS),
    Convolve: _convolve,
    FixedFilter: _filter,
    Generate: _generate,
    LearningFilter: _filter,
    Learnt: _learnt,
    MaxPool: lambda op, _, x: x.op("MaxPool", **_sliding(op.window)),
    Multiply: lambda op, _, a, b: a * b,
    Normalize: _normalize,
    Rearrange: _rearrange,
    Relay: lambda op, _, x: x,
    Resample: _resample,
    ClipGradient: lambda op, _, x: x,
    Slice: _slice,
}
