"""A classifier on frozen embeddings that is fitted in one step: kernel ridge regression."""

import numpy as np
from numpy.typing import NDArray

from darkloom.assist.kernel_ridge import Floats, kernel, unit

RBF_GAMMA = 2.0
RIDGE = 0.1
_SCALES = np.geomspace(1, 30, 24, dtype=np.float32)
_ROWS_AT_ONCE = 1_000


class KernelProbe:
    """It scores its own pictures by leave-one-out, so memorising cannot hide a wrong label."""

    def __init__(self, embeddings: Floats, labels: NDArray[np.int64]) -> None:
        self.classes, columns = np.unique(labels, return_inverse=True)
        """The label that each column of probabilities stands for."""
        targets = np.eye(len(self.classes), dtype=np.float32)[columns]
        self._mean = embeddings.mean(axis=0)
        self._fitted = self._centred(embeddings)
        ridge = RIDGE * np.eye(len(labels), dtype=np.float32)
        inverse = np.linalg.inv(self._kernel(embeddings) + ridge)
        self._weights = inverse @ targets
        # Rifkin and Lippert, 2007: each picture's output, had it been left out of the fit.
        held_out = np.asarray(targets - self._weights / np.diag(inverse)[:, None], np.float32)
        self._scale = _temperature_scale(held_out, targets)
        self.leave_one_out = _softmax(self._scale * held_out)

    def probabilities(self, embeddings: Floats) -> Floats:
        parts = np.array_split(embeddings, len(embeddings) // _ROWS_AT_ONCE + 1)
        outputs = np.concatenate([self._kernel(part) @ self._weights for part in parts])
        return _softmax(self._scale * outputs)

    def _centred(self, embeddings: Floats) -> Floats:
        return unit(embeddings - self._mean)

    def _kernel(self, embeddings: Floats) -> Floats:
        return kernel(self._centred(embeddings), self._fitted, RBF_GAMMA)


def _temperature_scale(outputs: Floats, targets: Floats) -> float:
    """By log loss. As in Platt scaling, smoothed targets keep a few pictures from seeming sure."""
    smoothing = 2 / (len(targets) + 2)
    smoothed = targets * (1 - smoothing) + smoothing / targets.shape[1]
    losses = [-(smoothed * np.log(_softmax(it * outputs).clip(1e-30))).sum() for it in _SCALES]
    return float(_SCALES[np.argmin(losses)])


def _softmax(outputs: Floats) -> Floats:
    powers = np.exp(outputs - outputs.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))
