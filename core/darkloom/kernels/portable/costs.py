"""Losses that compare an output with a truth of the same shape, value by value."""

from collections.abc import Callable
from typing import Any

from darkloom.kernels.arrays import Array, namespace

UNKNOWN = -1234
"""A truth that says nothing about its output."""
_SMALLEST = 1e-37  # Keeps the logarithm of a probability that has rounded to zero finite.


def _squared(xp: Any, x: Array, truth: Array) -> tuple[Any, Any]:
    return (truth - x) ** 2, truth - x


def _absolute(xp: Any, x: Array, truth: Array) -> tuple[Any, Any]:
    return abs(truth - x), xp.where(truth > x, 1, -1)


def _smooth(xp: Any, x: Array, truth: Array) -> tuple[Any, Any]:
    gap = abs(truth - x)
    return xp.where(gap < 1, gap**2, 2 * gap - 1), xp.clip(truth - x, -1, 1)


def _critic(xp: Any, x: Array, truth: Array) -> tuple[Any, Any]:
    return xp.where(truth != 0, -x, x), xp.where(truth > 0, 1, -1)


def _categorical(xp: Any, x: Array, truth: Array) -> tuple[Any, Any]:
    return -xp.log(xp.maximum(x, _SMALLEST)) * (truth != 0), truth - x


def _binary(xp: Any, x: Array, truth: Array) -> tuple[Any, Any]:
    return -truth * xp.log(x + 1e-7) - (1 - truth) * xp.log(1 - x + 1e-7), truth - x


_ERRORS: dict[str, Callable[[Any, Array, Array], tuple[Any, Any]]] = {
    "sse": _squared,
    "masked": _squared,
    "seg": _squared,
    "l1": _absolute,
    "smooth": _smooth,
    "wgan": _critic,
    "softmax": _categorical,
    "logistic": _binary,
}
"""Each gives the error and the delta. For cross-entropy that is the delta of the logits."""


def compare(
    x: Array, truth: Array, errors: Array, delta: Array, kind: str, background: float
) -> None:
    """`background` weighs the places where the truth is zero."""
    xp = namespace(x)
    weight = xp.where(truth == 0, background, 1)
    if kind in ("masked", "softmax"):
        weight = weight * (truth != UNKNOWN)
    error, pull = _ERRORS[kind](xp, x, truth)
    errors[...], delta[...] = weight * error, weight * pull


def total(errors: Array, cost: Array) -> None:
    cost[...] = errors.sum()
