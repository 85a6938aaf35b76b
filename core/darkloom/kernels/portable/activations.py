"""Darknet's activation functions, each with its true derivative."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Any

from darkloom.kernels.arrays import Array, namespace, put

_CHANNEL_EPSILON = 1e-4


@dataclass(frozen=True)
class ActivationFunction:
    forward: Callable[[Array], Array]
    backward: Callable[[Array, Array], Array]
    """From the input and the derivative at the output, the derivative at the input."""


@dataclass(frozen=True)
class Rectifier:
    """`slope * x` below zero and `x` above it, up to `ceiling`."""

    slope: float
    ceiling: float = inf


RECTIFIERS = {
    "linear": Rectifier(1.0),
    "leaky": Rectifier(0.1),
    "revleaky": Rectifier(0.1),
    "relie": Rectifier(0.01),
    "relu": Rectifier(0.0),
    "relu6": Rectifier(0.0, ceiling=6.0),
}


def activate(x: Array, y: Array, activation: str) -> None:
    y[...] = ACTIVATIONS[activation].forward(x)


def activate_backward(x: Array, dy: Array, dx: Array, activation: str, add: bool) -> None:
    put(dx, ACTIVATIONS[activation].backward(x, dy), add)


def logistic(x: Array) -> Array:
    xp = namespace(x)
    y: Array = 1 / (1 + xp.exp(xp.minimum(-x, 80)))  # Any larger exponent would overflow.
    return y


def _pointwise(
    value: Callable[[Any, Any], Any], slope: Callable[[Any, Any], Any]
) -> ActivationFunction:
    """Both formulas take `xp` and the input."""
    return ActivationFunction(
        lambda x: value(namespace(x), x),
        lambda x, dy: (dy * slope(namespace(x), x)).astype(dy.dtype, copy=False),
    )


def _rectifier(shape: Rectifier) -> ActivationFunction:
    return _pointwise(
        lambda xp, x: xp.minimum(xp.maximum(x, shape.slope * x), shape.ceiling),
        lambda xp, x: xp.where(x > 0, x < shape.ceiling, shape.slope),
    )


def _three_lines(
    low: float, high: float, inner: float, offset: float, outer: float
) -> ActivationFunction:
    """`inner * x + offset` between `low` and `high`, going on with the slope `outer` beyond."""
    return _pointwise(
        lambda xp, x: (inner - outer) * xp.clip(x, low, high) + outer * x + offset,
        lambda xp, x: xp.where((x > low) & (x < high), inner, outer),
    )


def _exponential(scale: float, depth: float) -> ActivationFunction:
    return _pointwise(
        lambda xp, x: scale * xp.where(x >= 0, x, depth * xp.expm1(xp.minimum(x, 0))),
        lambda xp, x: scale * xp.where(x >= 0, 1, depth * xp.exp(xp.minimum(x, 0))),
    )


def _logistic_slope(x: Array) -> Any:
    return logistic(x) * logistic(-x)


def _gelu_gate(xp: Any, x: Array) -> Any:
    return xp.tanh(0.797885 * x + 0.035677 * x**3)


def _gelu_slope(xp: Any, x: Array) -> Any:
    gate = _gelu_gate(xp, x)
    return 0.5 * (1 + gate) + 0.5 * x * (1 - gate**2) * (0.797885 + 3 * 0.035677 * x**2)


def _mish_gate(xp: Any, x: Array) -> Any:
    return xp.tanh(xp.logaddexp(0, x))


def _mish_slope(xp: Any, x: Array) -> Any:
    gate = _mish_gate(xp, x)
    return gate + x * (1 - gate**2) * logistic(x)


def _shares(parts: Array) -> tuple[Any, Any]:
    """Each channel's share of its pixel's total, and that total."""
    total = _CHANNEL_EPSILON + parts.sum(axis=-1, keepdims=True)
    return parts / total, total


def _shares_backward(parts: Array, dy: Array) -> Any:
    shares, total = _shares(parts)
    return (dy - (dy * shares).sum(axis=-1, keepdims=True)) / total


def _channel_softmax(subtract_peak: bool) -> ActivationFunction:
    def powers(x: Array) -> Any:
        return namespace(x).exp(x - x.max(axis=-1, keepdims=True) if subtract_peak else x)

    def backward(x: Array, dy: Array) -> Any:
        parts = powers(x)
        dx = parts * _shares_backward(parts, dy)
        if subtract_peak:  # The epsilon makes the result depend on the peak, a little.
            is_peak = namespace(x).arange(x.shape[-1]) == x.argmax(axis=-1)[..., None]
            dx -= is_peak * dx.sum(axis=-1, keepdims=True)
        return dx

    return ActivationFunction(lambda x: _shares(powers(x))[0], backward)


ACTIVATIONS: dict[str, ActivationFunction] = {
    **{name: _rectifier(shape) for name, shape in RECTIFIERS.items()},
    "elu": _exponential(1.0, 1.0),
    "gelu": _pointwise(lambda xp, x: 0.5 * x * (1 + _gelu_gate(xp, x)), _gelu_slope),
    "hard_mish": _pointwise(
        lambda xp, x: x * xp.clip(x / 2 + 1, 0, 1),
        lambda xp, x: xp.where(x > -2, xp.minimum(x + 1, 1), 0),
    ),
    "hardtan": _three_lines(-1, 1, inner=1, offset=0, outer=0),
    "lhtan": _three_lines(0, 1, inner=1, offset=0, outer=0.001),
    "loggy": _pointwise(lambda xp, x: 2 * logistic(x) - 1, lambda xp, x: 2 * _logistic_slope(x)),
    "logistic": _pointwise(lambda xp, x: logistic(x), lambda xp, x: _logistic_slope(x)),
    "mish": _pointwise(lambda xp, x: x * _mish_gate(xp, x), _mish_slope),
    "normalize_channels": ActivationFunction(
        lambda x: _shares(x * (x > 0))[0],
        lambda x, dy: (x > 0) * _shares_backward(x * (x > 0), dy),
    ),
    "normalize_channels_softmax": _channel_softmax(subtract_peak=False),
    "normalize_channels_softmax_maxval": _channel_softmax(subtract_peak=True),
    "plse": _three_lines(-4, 4, inner=0.125, offset=0.5, outer=0.01),
    "ramp": _pointwise(lambda xp, x: xp.maximum(x, 0) + 0.1 * x, lambda xp, x: (x > 0) + 0.1),
    "selu": _exponential(1.0507, 1.6732),
    "stair": _pointwise(
        lambda xp, x: xp.floor(x / 2) + xp.maximum(x % 2 - 1, 0), lambda xp, x: x % 2 > 1
    ),
    "swish": _pointwise(
        lambda xp, x: x * logistic(x), lambda xp, x: logistic(x) + x * _logistic_slope(x)
    ),
    "tanh": _pointwise(lambda xp, x: xp.tanh(x), lambda xp, x: 1 - xp.tanh(x) ** 2),
}
