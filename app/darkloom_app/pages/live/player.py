"""Playing one source: pausing it, moving about in a video, and knowing when it has ended."""

from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from darkloom.inference.pipeline import Pipeline
from darkloom.vision.feeds import FeedEnded, FileFeed, Interrupted
from darkloom_app.pages.live.frame_thread import FrameThread, LiveEvent, Meter, PaintableFrame
from darkloom_app.pages.live.sinks import Sinks
from darkloom_app.pages.live.transport import Transport

RATE_INTERVAL_MS = 500


class Player(QObject):
    arrived = Signal(object)
    """With the `LiveEvent`, once the player has taken it into account."""
    failed = Signal(Exception)
    changed = Signal()
    """It has paused, gone on or stopped."""
    restart_wanted = Signal()
    """Play was pressed on a stream that has ended, which has to be opened again."""

    def __init__(self, owner: QObject, sinks: Sinks) -> None:
        super().__init__(owner)
        self.transport, self.meter = Transport(sinks.snapshot, sinks.record), Meter()
        self.is_paused = self.has_ended = False
        self._sinks = sinks
        self._pipeline: FrameThread | None = None
        self._clock = QTimer(self, interval=RATE_INTERVAL_MS)
        self._clock.timeout.connect(self._show_rate)
        self.transport.pause.clicked.connect(self._toggle_pause)
        self.transport.sought.connect(self.seek)

    @property
    def watch(self) -> Pipeline | None:
        return self._pipeline.watch if self._pipeline else None

    @property
    def file(self) -> FileFeed | None:
        """None for a camera or a stream, which cannot be wound."""
        feed = self.watch.feed if self.watch else None
        return feed if isinstance(feed, FileFeed) else None

    def play(self, watch: Pipeline) -> None:
        self._sinks.follow(watch.source.name, None)
        self._pipeline = FrameThread(self, watch, self._sinks.keep, self._take, self.failed.emit)
        self._clock.start()

    def stop(self) -> None:
        if self._pipeline:
            self._pipeline.cancel()
        self._sinks.end_recording()
        self._pipeline, self.has_ended = None, False
        self._clock.stop()
        self.pause(False)

    def pause(self, paused: bool) -> None:
        self.is_paused = paused
        if self.watch:
            self.watch.feed.pause(paused)
        self.meter.clear()
        self._show_rate()
        self.changed.emit()

    def seek(self, number: int) -> None:
        if self.file:
            self.has_ended = False
            self.file.seek(max(number, 0))
            self.changed.emit()

    @property
    def _is_live(self) -> bool:
        return not (self.watch and isinstance(self.watch.source, Path))

    def _toggle_pause(self) -> None:
        if self.has_ended and self._is_live:
            self.restart_wanted.emit()
            return
        if self.has_ended:
            self.seek(0)
        self.pause(not self.is_paused)

    def _take(self, news: LiveEvent) -> None:
        match news:
            case PaintableFrame(result) if self.file:
                self.transport.show_position(result.frame, self.file.details)
            case Interrupted():
                self.meter.clear()
            case FeedEnded():
                self.has_ended = True
                self.pause(True)
                self._sinks.end_recording()
        self.arrived.emit(news)

    def _show_rate(self) -> None:
        self.transport.rate.setText("" if self.is_paused else self.meter.describe(self._is_live))
