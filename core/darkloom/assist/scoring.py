"""How likely an outline of the few-shot detector is to be right: a small logistic model."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from darkloom.vision.boxes import pairwise_iou

Numbers: TypeAlias = NDArray[np.float64]

# From tests/benchmarks/few_shot_weights.py.
WEIGHTS = {
    "bias": -5.82,
    "vote": 0.9,
    "likeness": 0.53,
    "odd size": -0.3,
    "size": -0.76,
    "examples": -0.16,
    "expected IoU": 0.95,
    "stability": 1.09,
    "fill": -1.2,
    "heat at centre": -1.99,
    "heat around": -0.46,
    "inside": 4.91,
    "inside around": -2.19,
    "fits votes": 6.2,
    "agreement": 0.79,
    "peak": 1.05,
    "by box": -0.84,
    "fits guess": -0.48,
}
USUAL = np.array(list(WEIGHTS.values()))
_FIRMNESS = 40.0
"""About how many outlines the usual weights count for, since those of one object are much alike."""
_NEWTON_STEPS = 12


def table(evidence: Mapping[str, NDArray[Any]]) -> Numbers:
    """A row for each outline, in the order of the weights."""
    columns = np.broadcast_arrays(*({"bias": np.ones(1), **evidence}[name] for name in WEIGHTS))
    return np.column_stack(columns).astype(np.float64)


def scores(evidence: Numbers, weights: Numbers) -> Numbers:
    return np.asarray((1 + np.tanh(evidence @ weights / 2)) / 2, np.float64)


def rightness(boxes: Numbers, labels: Numbers) -> Numbers:
    """From 0 at an IoU of 0.6 to 1 at 0.8."""
    overlaps: Numbers = pairwise_iou(boxes, labels).max(axis=1, initial=0)
    return ((overlaps - 0.6) / 0.2).clip(0, 1)


def adapted(evidence: Numbers, right: Numbers) -> Numbers:
    """The usual weights, corrected by what became of a project's own outlines."""
    spread = evidence.var(axis=0) + 0.01
    spread[0] = 0.1
    return fitted(evidence, right, USUAL, _FIRMNESS * spread)


def fitted(evidence: Numbers, right: Numbers, prior: Numbers, precision: Numbers) -> Numbers:
    """Logistic regression with a Gaussian prior, by Newton's method with a bounded step."""
    weights = prior.copy()
    for _ in range(_NEWTON_STEPS):
        chances = scores(evidence, weights)
        slope = evidence.T @ (chances - right) + precision * (weights - prior)
        curvature = (evidence.T * (chances * (1 - chances))) @ evidence + np.diag(precision)
        step = np.linalg.solve(curvature, slope)
        weights -= step / max(np.sqrt(np.square(evidence @ step).mean()) / 2, 1)
    return weights
