"""Steadying a classifier's answer from frame to frame."""

import math

import numpy as np
from numpy.typing import NDArray

from darkloom.inference.prediction import Prediction

TIME_CONSTANT_S = 0.25


class ScoreSmoother:
    """An EMA of each class's score. It goes by time, so that a slow model lags no further."""

    def __init__(self) -> None:
        self._scores: NDArray[np.float64] | None = None
        self._seconds = 0.0

    def update(self, found: Prediction, seconds: float) -> Prediction:
        scores = np.zeros(len(found.names))
        scores[found.class_id] = np.nan_to_num(found.score)
        if self._scores is not None:
            kept = math.exp(-abs(seconds - self._seconds) / TIME_CONSTANT_S)
            scores += kept * (self._scores - scores)
        self._scores, self._seconds = scores, seconds
        return Prediction(found.names, np.arange(len(scores)), scores).best_first()
