"""Each op of our graph as ONNX nodes. Our maps are NHWC, and here they are NCHW."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from darkloom.graph.ops.base import Op
from darkloom.graph.ops.learning import Convolve, Norm, Normalize
from darkloom.graph.ops.pointwise import Activate, Add, Multiply, Relay
from darkloom.graph.ops.shaping import Concatenate, MaxPool, Resample, Slice
from darkloom.graph.store import ParameterStore
from darkloom.kernels.portable.normalization import EPSILON
from darkloom.kernels.window import Window
from darkloom.models.onnx_export.activations import activate
from darkloom.models.onnx_export.tensors import Tensor, Unexportable, join

CHANNELS = 1

Numbers = NDArray[np.floating[Any]]


def translate(op: Op, inputs: list[Tensor], store: ParameterStore) -> Tensor:
    # By its exact type, since a subclass computes something else.
    if type(op) not in _TRANSLATIONS:
        raise Unexportable("")
    return _TRANSLATIONS[type(op)](op, store, *inputs)


def _convolve(op: Convolve, store: ParameterStore, x: Tensor) -> Tensor:
    weights = store.read(op.weights)
    biases = [store.read(op.biases)] if op.biases else []
    if op.folded:
        factor, offset = _as_line(op.folded, store)
        weights, biases = weights * factor, [offset]
    y = x.op("Conv", weights.transpose(3, 2, 0, 1), *biases, group=op.groups, **_sliding(op.window))
    return activate(y, op.activation)


def _normalize(op: Normalize, store: ParameterStore, x: Tensor) -> Tensor:
    factor, offset = (numbers.reshape(-1, 1, 1) for numbers in _as_line(op.norm, store))
    return activate(x * factor + offset, op.activation)


def _as_line(norm: Norm, store: ParameterStore) -> tuple[Numbers, Numbers]:
    """A normalisation by rolling statistics is a factor and an offset for each channel."""
    factor = store.read(norm.scales) / np.sqrt(store.read(norm.variance) + EPSILON)
    return factor, store.read(norm.biases) - store.read(norm.mean) * factor


def _sliding(window: Window) -> dict[str, Any]:
    y, x = window.y, window.x
    return {
        "kernel_shape": [y.size, x.size],
        "strides": [y.stride, x.stride],
        "dilations": [y.dilation, x.dilation],
        "pads": [y.before, x.before, y.after, x.after],
    }


def _add(op: Add, _: ParameterStore, total: Tensor, *others: Tensor) -> Tensor:
    channels = op.output.channels
    for value, x in zip(op.inputs[1:], others, strict=True):
        if value.channels < channels:
            shared = total.part(0, value.channels, CHANNELS) + x
            total = join([shared, total.part(value.channels, channels, CHANNELS)], CHANNELS)
        else:
            total += x if value.channels == channels else x.part(0, channels, CHANNELS)
    return total


def _resample(op: Resample, _: ParameterStore, x: Tensor) -> Tensor:
    before, after = np.array(op.inputs[0].shape[1:3]), np.array(op.output.shape[1:3])
    if after.prod() > before.prod():
        repeating = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return x.op("Resize", [], [1, 1, *(after // before)], **repeating) * op.factor
    block = (before // after).tolist()
    mean = x.op("AveragePool", kernel_shape=block, strides=block)
    return mean * float(op.factor * block[0] * block[1])


def _slice(op: Slice, _: ParameterStore, x: Tensor) -> Tensor:
    return x.part(op.start, op.start + op.output.channels, CHANNELS)


_TRANSLATIONS: dict[type[Op], Callable[..., Tensor]] = {
    Activate: lambda op, _, x: activate(x, op.activation),
    Add: _add,
    Concatenate: lambda op, _, *parts: join(parts, CHANNELS),
    Convolve: _convolve,
    MaxPool: lambda op, _, x: x.op("MaxPool", **_sliding(op.window)),
    Multiply: lambda op, _, a, b: a * b,
    Normalize: _normalize,
    Relay: lambda op, _, x: x,
    Resample: _resample,
    Slice: _slice,
}
