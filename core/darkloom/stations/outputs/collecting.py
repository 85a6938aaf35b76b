"""Choosing the frames that are worth labelling: where the model was unsure, or a rule failed."""

import math
from collections import deque
from collections.abc import Collection

import cv2
import numpy as np
from numpy.typing import NDArray

from darkloom.live.frame_results import FrameResult, LiveSettings

DOUBT = 0.1
"""How near to the threshold a doubtful score is."""
LEAST_LEAD = 0.3
"""Of a classifier's top class over the next, for it to be sure."""
DOUBTFUL_INTERVAL_S = 5.0
THUMBNAIL, LEAST_CHANGE, REMEMBERED = (32, 32), 20, 100


class FramePicker:
    """A scene that stands still gives one frame, not hundreds."""

    def __init__(self, reasons: Collection[str], most: int) -> None:
        self.reasons, self.most = reasons, most
        self.picked = 0
        self._doubted_s = -math.inf
        self._thumbnails: deque[NDArray[np.int16]] = deque(maxlen=REMEMBERED)

    def wants_failed(self, result: FrameResult) -> bool:
        return "failed" in self.reasons and self._pick(result)

    def wants_doubtful(self, result: FrameResult, settings: LiveSettings) -> bool:
        seconds = result.frame.seconds
        # The pictures of a folder have no times.
        is_soon = seconds and 0 <= seconds - self._doubted_s < DOUBTFUL_INTERVAL_S
        if "doubtful" not in self.reasons or is_soon or not _is_doubtful(result, settings):
            return False
        self._doubted_s = seconds
        return self._pick(result)

    def _pick(self, result: FrameResult) -> bool:
        if self.picked >= self.most:
            return False
        small = cv2.resize(result.frame.pixels, THUMBNAIL, interpolation=cv2.INTER_AREA)
        thumbnail = small.astype(np.int16)
        if any(abs(thumbnail - it).max() < LEAST_CHANGE for it in self._thumbnails):
            return False
        self._thumbnails.append(thumbnail)
        self.picked += 1
        return True


def _is_doubtful(result: FrameResult, settings: LiveSettings) -> bool:
    scores = result.prediction.score
    if result.prediction.xyxy is None:
        return len(scores) > 1 and bool(scores[0] - scores[1] < LEAST_LEAD)
    return bool((abs(scores - settings.threshold) < DOUBT).any())
