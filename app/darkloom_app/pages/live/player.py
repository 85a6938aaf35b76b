"""Playing one source: pausing it, moving about in a video, and knowing when it has ended."""

from PySide6.QtCore import QObject, QTimer, Signal

from darkloom.inference.predictor import Predictor
from darkloom.live.frame_results import FrameResult
from darkloom.live.pipeline import Pipeline
from darkloom.vision.feeds import Feed, FeedEnded, FileFeed, Interrupted, open_feed
from darkloom.vision.video import Source
from darkloom_app.pages.live.frame_thread import FrameThread, LiveEvent, Meter, PaintableFrame
from darkloom_app.pages.live.sinks import Sinks
from darkloom_app.pages.live.station.session import Session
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
        self.is_paused = self.has_ended = self.is_shown = False
        self._sinks = sinks
        self._thread: FrameThread | None = None
        self._clock = QTimer(self, interval=RATE_INTERVAL_MS)
        self._clock.timeout.connect(self._show_rate)
        self.transport.pause.clicked.connect(self._toggle_pause)
        self.transport.sought.connect(self.seek)

    @property
    def session(self) -> Session | None:
        return self._thread.session if self._thread else None

    @property
    def pipeline(self) -> Pipeline | None:
        return self.session.watcher.pipeline if self.session else None

    @property
    def feed(self) -> Feed | None:
        return self._thread.feed if self._thread else None

    @property
    def file(self) -> FileFeed | None:
        """None for a camera or a stream, which cannot be wound."""
        return self.feed if isinstance(self.feed, FileFeed) else None

    def play(self, source: Source, session: Session) -> None:
        feed = open_feed(source)
        self._sinks.follow(feed)
        hearers = self._sinks.write, self._take, self.failed.emit
        self._thread = FrameThread(self, feed, session, *hearers, is_shown=self.is_shown)
        self._clock.start()

    def set_shown(self, is_shown: bool) -> None:
        """Frames that nobody sees are not made ready to paint."""
        self.is_shown = is_shown
        self.meter.clear()
        if self._thread:
            self._thread.is_shown = is_shown

    def use(self, predictor: Predictor | None) -> None:
        """Change the model. The source stays open, and a still frame is processed again."""
        if self._thread:
            self._thread.session.watcher.pipeline.predictor = predictor
            self._thread.feed.repeat()

    def repeat_if_still(self) -> None:
        """Process the last frame again, if no other is on its way to show a change."""
        if self._thread and (self.is_paused or self._thread.session.watcher.fault):
            self._thread.feed.repeat()

    def stop(self) -> None:
        if self._thread:
            self._thread.cancel()
        self._sinks.end_recording()
        self._thread, self.has_ended = None, False
        self._clock.stop()
        self.pause(False)

    def pause(self, paused: bool) -> None:
        self.is_paused = paused
        if self._thread:
            self._thread.is_paused = paused
            self._thread.feed.pause(paused)
            if self.file:
                self._thread.session.note_still(paused)
            elif paused:
                self._thread.feed.repeat()  # Without its verdict.
        self.meter.clear()
        self._show_rate()
        self.changed.emit()

    def seek(self, number: int) -> None:
        if self.file:
            self.has_ended = False
            self.file.seek(max(number, 0))
            self.changed.emit()

    def step(self) -> None:
        """The next frame is counted and judged as in play."""
        if self.file:
            self.file.step()

    def _toggle_pause(self) -> None:
        if self.has_ended and not self.file:
            self.restart_wanted.emit()
            return
        if self.has_ended:
            self.seek(0)
        self.pause(not self.is_paused)

    def _take(self, event: LiveEvent) -> None:
        match event:
            case PaintableFrame(result) | (FrameResult() as result) if self.file:
                self.transport.show_position(result.frame, self.file.details)
            case Interrupted():
                self.meter.clear()
            case FeedEnded():
                self.has_ended = True
                self.pause(True)
                self._sinks.end_recording()
        self.arrived.emit(event)

    def _show_rate(self) -> None:
        self.transport.rate.setText("" if self.is_paused else self.meter.describe(not self.file))
