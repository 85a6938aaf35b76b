"""Losses that compare an output with a truth of the same shape, value by value."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from darkloom.darknet_files.trees import UNKNOWN
from darkloom.kernels.arrays import Array, namespace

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


@dataclass(frozen=True)
class CostRules:
    kind: str
    background: float = 1.0
    """The weight of the places where the truth is zero."""
    smoothing: float = 0.0
    """The share of the truth that is spread evenly over a picture's outputs."""
    least_delta: float = 0.0
    """Shared among a picture's outputs; smaller deltas become zero."""


def compare(x: Array, truth: Array, errors: Array, delta: Array, rules: CostRules) -> None:
    xp, outputs = namespace(x), x.size // len(x)
    weight = xp.where(truth == 0, rules.background, 1)
    if rules.kind in ("masked", "softmax"):
        weight = weight * (truth != UNKNOWN)
    target = truth * (1 - rules.smoothing) + rules.smoothing / outputs
    error, neg_grad = _ERRORS[rules.kind](xp, x, target)
    errors[...], delta[...] = weight * error, weight * neg_grad
    if rules.least_delta:
        delta *= abs(delta) >= rules.least_delta / outputs


def total(errors: Array, cost: Array) -> None:
    cost[...] = errors.sum()


def cross_entropy(logits: Array, truth: Array, delta: Array, cost: Array) -> None:
    """A picture weighs as much as its truth adds up to."""
    xp = namespace(logits)
    shifted = logits - logits.max(axis=-1, keepdims=True)
    log_p = shifted - xp.log(xp.exp(shifted).sum(axis=-1, keepdims=True))
    delta[...] = (truth - truth.sum(axis=-1, keepdims=True) * xp.exp(log_p)) / len(logits)
    cost[...] = -(truth * log_p).sum() / len(logits)
