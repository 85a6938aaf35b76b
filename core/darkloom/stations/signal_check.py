"""Telling a live source that shows the scene from one that only seems to."""

import statistics
from collections import deque

from darkloom.vision.feeds import are_equal
from darkloom.vision.video import Frame

LEAST_PATIENCE_S, PATIENCE_INTERVALS = 1.0, 3
FROZEN_S = 10.0
"""Longer than between two keyframes, from one to the next of which a still scene may not change."""
BLACK_LEVEL = 4
BLACK, FROZEN = "The picture is black", "The picture is frozen"


class SignalCheck:
    def __init__(self) -> None:
        self._intervals: deque[float] = deque(maxlen=9)
        self._arrived_at: float | None = None
        self._changed: Frame | None = None

    @property
    def deadline(self) -> float | None:
        """For the next frame, going by the pace of the source and the model so far."""
        if self._arrived_at is None or not self._intervals:
            return None
        usual_s = statistics.median_low(self._intervals)
        return self._arrived_at + max(LEAST_PATIENCE_S, PATIENCE_INTERVALS * usual_s)

    def note_arrival(self, now: float) -> None:
        if self._arrived_at is not None:
            self._intervals.append(now - self._arrived_at)
        self._arrived_at = now

    def fault(self, frame: Frame, *, minds_freezing: bool) -> str:
        if frame.pixels[::16, ::16].max() <= BLACK_LEVEL and frame.pixels.max() <= BLACK_LEVEL:
            return BLACK
        if not (minds_freezing and self._changed and are_equal(self._changed, frame)):
            self._changed = frame
        return FROZEN if frame.seconds - self._changed.seconds >= FROZEN_S else ""
