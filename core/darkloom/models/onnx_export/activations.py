"""Darknet's activation functions in ONNX's operators. Channels are the second axis."""

from collections.abc import Callable
from math import inf

from darkloom.kernels.portable.activations import RECTIFIERS
from darkloom.models.onnx_export.tensors import Tensor, Unexportable


def activate(x: Tensor, activation: str) -> Tensor:
    if shape := RECTIFIERS.get(activation):
        if shape.slope == 1:
            return x
        if shape.ceiling < inf:
            return x.clip(0, shape.ceiling)
        return x.op("LeakyRelu", alpha=shape.slope) if shape.slope else x.op("Relu")
    if activation not in _FORMULAS:
        raise Unexportable(f"its activation, {activation}")
    return _FORMULAS[activation](x)


def shares(parts: Tensor, axis: int = 1) -> Tensor:
    return parts / (parts.sum(axis) + 1e-4)


def lowered(x: Tensor, axis: int = 1) -> Tensor:
    """So that its peak is zero."""
    return x - x.op("ReduceMax", axes=[axis])


def _stair(x: Tensor) -> Tensor:
    steps = (x * 0.5).op("Floor")
    return steps + (x - steps * 2 - 1).op("Relu")


_FORMULAS: dict[str, Callable[[Tensor], Tensor]] = {
    "elu": lambda x: x.op("Elu"),
    "gelu": lambda x: x * ((x * (x * x * 0.035677 + 0.797885)).op("Tanh") + 1) * 0.5,
    "hard_mish": lambda x: x * x.op("HardSigmoid", alpha=0.5, beta=1.0),
    "hardtan": lambda x: x.clip(-1, 1),
    "lhtan": lambda x: x.clip(0, 1) * 0.999 + x * 0.001,
    "loggy": lambda x: x.sigmoid() * 2 - 1,
    "logistic": Tensor.sigmoid,
    "mish": lambda x: x * x.op("Softplus").op("Tanh"),
    "normalize_channels": lambda x: shares(x.op("Relu")),
    "normalize_channels_softmax": lambda x: shares(x.op("Exp")),
    "normalize_channels_softmax_maxval": lambda x: shares(lowered(x).op("Exp")),
    "plse": lambda x: x.clip(-4, 4) * 0.115 + x * 0.01 + 0.5,
    "ramp": lambda x: x.op("Relu") + x * 0.1,
    "selu": lambda x: x.op("Selu", alpha=1.6732, gamma=1.0507),
    "stair": _stair,
    "swish": lambda x: x * x.sigmoid(),
    "tanh": lambda x: x.op("Tanh"),
}
