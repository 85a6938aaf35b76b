"""Runs a feed through a pipeline, and brings the results to the window's thread."""

import statistics
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from PySide6.QtCore import QObject

from darkloom.live.frame_results import FrameResult, LiveSettings
from darkloom.live.pipeline import Pipeline
from darkloom.progress import OnProgress
from darkloom.vision.feeds import Feed, FeedEnded, Interrupted
from darkloom.vision.video import Frame
from darkloom_app.background import BackgroundTask, post
from darkloom_app.widgets.pyramid import Pyramid


class PaintableFrame(NamedTuple):
    """A result, with its frame ready to paint."""

    result: FrameResult
    picture: Pyramid
    settings: LiveSettings

    @classmethod
    def of(cls, result: FrameResult, settings: LiveSettings) -> "PaintableFrame":
        return cls(result, Pyramid.of(result.pixels(settings)), settings)

    def under(self, settings: LiveSettings) -> "PaintableFrame":
        """Itself, unless these settings change its pixels."""
        old = self.settings
        is_same = (old.mirror, old.heat_map) == (settings.mirror, settings.heat_map)
        return self if is_same else self.of(self.result, settings)


LiveEvent: TypeAlias = PaintableFrame | Interrupted | FeedEnded


class FrameThread:
    """The feed captures on its thread, this predicts on a second, and the window paints.

    `sink` gets every result, on the second thread. A busy window gets only the newest.
    """

    def __init__(
        self,
        owner: QObject,
        feed: Feed,
        pipeline: Pipeline,
        sink: Callable[[FrameResult, LiveSettings], None],
        on_event: Callable[[LiveEvent], None],
        on_error: Callable[[Exception], None],
    ) -> None:
        self.feed, self.pipeline = feed, pipeline
        self._owner, self._sink, self._on_event = owner, sink, on_event
        self._lock = threading.Lock()
        self._unshown: list[LiveEvent] = []
        self._task = BackgroundTask(owner, self._run, lambda _: None, on_error)
        # A paused feed would otherwise wait for ever.
        self._on_destroyed = owner.destroyed.connect(lambda: feed.close())

    def cancel(self) -> None:
        self._owner.destroyed.disconnect(self._on_destroyed)
        self._task.cancel()
        self.feed.close()

    def _run(self, on_progress: OnProgress) -> None:
        for event in self.feed:
            on_progress("Watching", 0, 0)
            if isinstance(event, Frame):
                result, settings = self.pipeline.process(event), self.pipeline.settings
                result.shown(settings)  # Traces the masks here, and not on the window's thread.
                self._hand_over(PaintableFrame.of(result, settings))
                self._sink(result, settings)
            else:
                self._hand_over(event)

    def _hand_over(self, event: LiveEvent) -> None:
        with self._lock:
            was_empty = not self._unshown
            self._unshown = [old for old in self._unshown if type(old) is not type(event)]
            self._unshown.append(event)
        if was_empty:
            post(self._owner, self._show)

    def _show(self) -> None:
        with self._lock:
            unshown, self._unshown = self._unshown, []
        for event in unshown:
            if self._task.running:
                self._on_event(event)


class Meter:
    """The rate of the last few frames that were painted, and their delay since capture."""

    WINDOW = 20

    def __init__(self) -> None:
        self._paints: deque[tuple[float, float]] = deque(maxlen=self.WINDOW)

    def note(self, frame: Frame) -> None:
        now = time.monotonic()
        self._paints.append((now, now - frame.captured_at))

    def clear(self) -> None:
        self._paints.clear()

    def describe(self, with_delay: bool) -> str:
        times, delays = [it[0] for it in self._paints], [it[1] for it in self._paints]
        if len(times) < 3 or times[-1] == times[0]:
            return ""
        fps = (len(times) - 1) / (times[-1] - times[0])
        rate = f"{fps:.{0 if fps >= 3 else 1}f} frames a second"
        return f"{rate} · {1000 * statistics.median(delays):,.0f} ms delay" if with_delay else rate
