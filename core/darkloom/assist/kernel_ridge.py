"""Kernel ridge regression on frozen features."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]


def unit(vectors: NDArray[Any]) -> Floats:
    lengths = np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return np.asarray(vectors / lengths, np.float32)


def kernel(first: Floats, second: Floats, sharpness: float) -> Floats:
    """A Gaussian one, for vectors of length 1."""
    values: Floats = np.exp((first @ second.T - 1) * sharpness)
    return values


def ridge(features: Floats, targets: NDArray[Any], sharpness: float, penalty: float) -> Floats:
    gram = kernel(features, features, sharpness) + penalty * np.eye(len(features), dtype=np.float32)
    return np.asarray(np.linalg.solve(gram, targets.astype(np.float32)), np.float32)
