"""A linear probe: the last layer fitted to frozen features, which takes seconds."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from darkloom.training.mosaic import Floats, Integers

RIDGE = 0.3
"""Against the features' mean squared length, for one view of each picture."""
LEAST_DEVIATION = 0.1
"""Of a map's usual value. Pictures that hardly differ must not make the features touchy."""


def balanced_sample(classes: Integers, most: int, seed: int) -> list[int]:
    """The classes take turns, so that a rare one is sure of its place."""
    order = np.random.default_rng(seed).permutation(len(classes))
    order = order[np.argsort(classes[order], kind="stable")]
    turns = np.arange(len(order)) - classes[order].searchsorted(classes[order])
    return sorted(order[np.argsort(turns, kind="stable")[:most]].tolist())


def standardisation(features: NDArray[np.float32], widths: Sequence[int]) -> tuple[Floats, Floats]:
    """Shifts and scales that centre the features and give them a length of about 1.

    `widths` are those of the maps that they come from, which then count much alike.
    """
    deviations = []
    for part in np.split(features, np.cumsum(widths)[:-1], axis=1):
        own = part.std(axis=0, dtype=np.float64)
        floor = max(own.mean(), LEAST_DEVIATION * np.abs(part).mean()) or 1
        deviations.append((own + floor) / 2)
    scales = 1 / (np.concatenate(deviations) * np.sqrt(features.shape[1]))
    return -features.mean(axis=0) * scales, scales


def ridge_regression(x: Floats, targets: Floats, ridge: float) -> tuple[Floats, Floats]:
    """The biases and weights, by the dual form: there are more features than pictures."""
    mean, usual = x.mean(axis=0), targets.mean(axis=0)
    x = (x - mean).astype(np.float32)
    gram = (x @ x.T).astype(np.float64)
    penalty = ridge * (gram.trace() / len(x) or 1)
    weights = x.T @ np.linalg.solve(gram + penalty * np.eye(len(x)), targets - usual)
    return usual - mean @ weights, weights
