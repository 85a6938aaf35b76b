"""Takes frames from a feed to the window, through the detector if there is one."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject

from darkloom.errors import DarkloomError
from darkloom.inference.detection import Detection
from darkloom.progress import OnProgress
from darkloom.vision.feeds import Ended, Interrupted, open_feed
from darkloom.vision.video import Frame, Source
from darkloom_app.tasks import Task, post
from darkloom_app.widgets.picture_view import Pyramid

if TYPE_CHECKING:
    from darkloom.inference.detector import Detector

LOWEST_THRESHOLD = 0.05
"""Detection keeps all that the slider can show, so that the slider also works on a still frame."""
RATE_WINDOW = 20


@dataclass(frozen=True)
class Sight:
    """A frame and what was found in that very frame."""

    frame: Frame
    picture: Pyramid
    detections: list[Detection]
    fps: float | None


class Pipeline:
    """The feed captures on its thread, this detects on a second, and the window paints."""

    def __init__(
        self,
        owner: QObject,
        source: Source,
        detector: "Detector | None",
        on_sight: Callable[[Sight], None],
        on_end: Callable[[], None],
        on_error: Callable[[Exception], None],
    ) -> None:
        self.detector = detector
        self._owner, self._on_sight = owner, on_sight
        self._feed = open_feed(source)
        self._lock = threading.Lock()
        self._unshown: Sight | None = None
        self._task = Task(owner, self._watch, lambda _: on_end(), on_error)

    def cancel(self) -> None:
        self._task.cancel()
        self._feed.close()

    def _watch(self, on_progress: OnProgress) -> None:
        times: deque[float] = deque(maxlen=RATE_WINDOW)
        for frame in self._feed:
            if isinstance(frame, Interrupted):
                raise DarkloomError(frame.reason)
            if isinstance(frame, Ended):
                return
            on_progress("Watching", frame.number, 0)
            detector = self.detector
            found = detector.detect(frame.pixels, LOWEST_THRESHOLD) if detector else []
            times.append(time.perf_counter())
            fps = (len(times) - 1) / (times[-1] - times[0]) if len(times) > 2 else None
            self._hand_over(Sight(frame, Pyramid.of(frame.pixels), found, fps))

    def _hand_over(self, sight: Sight) -> None:
        """Frames never queue for a busy window: it gets only the newest."""
        with self._lock:
            overtaken, self._unshown = self._unshown, sight
        if overtaken is None:
            post(self._owner, self._show)

    def _show(self) -> None:
        with self._lock:
            sight, self._unshown = self._unshown, None
        if sight and self._task.running:
            self._on_sight(sight)
