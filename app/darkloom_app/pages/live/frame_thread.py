"""Runs a feed through a pipeline, and brings the results to the window's thread."""

import statistics
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple, TypeAlias

from PySide6.QtCore import QObject

from darkloom.errors import DarkloomError, FileError
from darkloom.live.frame_results import FrameResult, LiveSettings
from darkloom.progress import OnProgress
from darkloom.vision.feeds import Event, Feed, FeedEnded, Interrupted
from darkloom.vision.video import Frame
from darkloom_app.background import BackgroundTask, post
from darkloom_app.pages.live.station.session import Session
from darkloom_app.widgets.pyramid import Pyramid

PAUSED = "The station is paused"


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


class Stalled:
    """No frame has come for so long that the verdict on show no longer holds."""


LiveEvent: TypeAlias = PaintableFrame | FrameResult | Stalled | Interrupted | FeedEnded
"""A result comes bare while nobody is looking."""


class FrameThread:
    """The feed captures on its thread, this predicts on a second, and the window paints.

    `sink` gets every result, on the second thread. A busy window gets only the newest.
    """

    def __init__(
        self,
        owner: QObject,
        feed: Feed,
        session: Session,
        sink: Callable[[FrameResult, LiveSettings], None],
        on_event: Callable[[LiveEvent], None],
        on_error: Callable[[Exception], None],
        *,
        is_shown: bool,
    ) -> None:
        self.feed, self.session, self.is_shown, self.is_paused = feed, session, is_shown, False
        self._owner, self._sink, self._on_event = owner, sink, on_event
        self._lock = threading.Lock()
        self._unshown: list[LiveEvent] = []
        session.on_stall = lambda: self._hand_over(Stalled())
        self._task = BackgroundTask(owner, self._run, lambda _: None, on_error)
        # A paused feed would otherwise wait for ever.
        self._on_destroyed = owner.destroyed.connect(lambda: feed.close())

    def cancel(self) -> None:
        self._owner.destroyed.disconnect(self._on_destroyed)
        self._task.cancel()
        self.feed.close()
        self.session.close()

    def _run(self, on_progress: OnProgress) -> None:
        # However it ends, receivers must hear that the last verdict no longer holds.
        with closing(self.session):
            self.session.ready.wait()
            on_progress("Watching", 0, 0)
            for event in self.feed:
                on_progress("Watching", 0, 0)
                self._take(event)

    def _take(self, event: Event) -> None:
        watcher = self.session.watcher
        match event:
            case Frame():
                result = watcher.process(event, is_paused=self.is_paused)
                if self.is_paused and watcher.is_live:  # The scene moves on without us.
                    result = watcher.interrupt(PAUSED) or result
                self._deliver(result)
                self._sink(result, watcher.pipeline.settings)
            case Interrupted(reason):
                watcher.interrupt(reason)
                self._hand_over(event)
            case FeedEnded(fault):
                last = watcher.finish()
                if fault:  # No PASS for half a video.
                    last = watcher.interrupt(_without_folder(fault))
                if last:
                    self._deliver(last)
                self._hand_over(event)

    def _deliver(self, result: FrameResult) -> None:
        if not self.is_shown:
            self._hand_over(result)
            return
        settings = self.session.watcher.pipeline.settings
        result.shown(settings)  # Traces the masks here, and not on the window's thread.
        self._hand_over(PaintableFrame.of(result, settings))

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


def _without_folder(fault: DarkloomError) -> str:
    return f"{fault.path.name} {fault.problem}" if isinstance(fault, FileError) else str(fault)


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
