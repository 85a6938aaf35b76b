"""Watching a source with a model: all of the Live page that needs no project."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QHideEvent, QKeyEvent, QShowEvent
from PySide6.QtWidgets import QStackedWidget, QWidget

from darkloom.inference.observers import Observer, load_observer
from darkloom.inference.sights import Viewing
from darkloom.inference.watching import Watch
from darkloom.progress import OnProgress
from darkloom.vision.feeds import Ended, FileFeed, Interrupted
from darkloom.vision.video import Camera, Source
from darkloom_app.log import explain
from darkloom_app.pages.live.keeping import Keeper
from darkloom_app.pages.live.panels import CountPanel, GuessesPanel, ObjectsPanel
from darkloom_app.pages.live.pickers import Model, ModelPicker, SourcePicker
from darkloom_app.pages.live.pipeline import Meter, News, Pipeline, Scene
from darkloom_app.pages.live.transport import Transport
from darkloom_app.pages.live.view import VideoView
from darkloom_app.pages.page import Page
from darkloom_app.tasks import Task
from darkloom_app.widgets.controls import Text
from darkloom_app.widgets.layout import STRETCH, column, inspector, row
from darkloom_app.widgets.messages import EmptyState, Offer, Toasts

CAMERA_SEARCH_INTERVAL_MS = 3000
RATE_INTERVAL_MS = 500


class Loaded(NamedTuple):
    observer: Observer
    threshold: float | None = None


class Viewer(Page):
    NO_MODEL = "With no model there are no boxes."
    escaped = Signal()
    """Esc was pressed with nothing to cancel."""

    def __init__(self, toasts: Toasts, folder: Path, videos: list[Path], *extras: QWidget) -> None:
        """`folder` takes snapshots and recordings, and `extras` the foot of the inspector."""
        super().__init__()
        self.sources, self.models, self.view = SourcePicker(videos), ModelPicker(), VideoView()
        self.scene: Scene | None = None
        self._toasts, self._keeper, self._meter = toasts, Keeper(self, folder, toasts), Meter()
        self._pipeline: Pipeline | None = None
        self._loading: Task[Loaded] | None = None
        self._resume: Callable[[], None] | None = None
        self._is_on = self._is_paused = self._has_ended = self._wants_camera = False
        self._lay_out(extras)
        self._connect()
        self._invite()

    @property
    def viewing(self) -> Viewing:
        objects, counts, mirror = self.objects, self._counts, self.sources.mirror.isChecked()
        return Viewing(
            objects.threshold, objects.hidden, mirror, counts.ids.isChecked(), counts.regions
        )

    def start_camera(self) -> None:
        """As soon as one is found."""
        self._wants_camera = True

    def start(self) -> None:
        self._halt()
        if (source := self.sources.source) is None:
            self._invite()
            return
        self._is_on, self._wants_camera = True, False
        self._message.show_progress(f"Opening {source.name}", 0, 0)
        self._show_message()
        # A camera shows itself while the model loads. A video waits, so that none of it is missed.
        if not isinstance(source, Path):
            self._watch(source, Observer())
        self.load_model()

    def stop(self) -> None:
        """The last frame stays, so that it can be studied or saved."""
        self._halt()
        if self.scene is None:
            self._invite()

    def load_model(self) -> None:
        """The one in use goes on working until this one is ready."""
        if self._loading:
            self._loading.cancel()
        if not self._is_on or self._resume:
            return
        if model := self.models.model:
            load = partial(self._load, model)
            self._loading = Task(self, load, self._use, self._refuse_model, self._show_loading)
        else:
            self._use(Loaded(Observer()))
            self._say(self.NO_MODEL)

    def showEvent(self, event: QShowEvent) -> None:
        self._look_for_cameras()
        self._search.start()
        self._clock.start()
        self.setFocus()
        resume, self._resume = self._resume, None
        if resume:
            resume()

    def hideEvent(self, event: QHideEvent) -> None:
        """The camera is never on behind another page. A video keeps its place."""
        self._search.stop()
        self._clock.stop()
        if event.spontaneous():
            return
        self._wants_camera = False
        if self.scene and self._pipeline and isinstance(self._pipeline.watch.feed, FileFeed):
            self._resume = self.load_model  # Its classes may be renamed meanwhile.
            self._pause(True)
            self._keeper.end_recording()
        else:
            self._resume = self.start if self._is_on else None
            self.stop()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        match event.key():
            case Qt.Key.Key_Space if not event.isAutoRepeat():
                self._transport.pause.click()
            case Qt.Key.Key_Left | Qt.Key.Key_Right:
                self._step(1 if event.key() == Qt.Key.Key_Right else -1)
            case Qt.Key.Key_Escape if self.view.tool:
                self._counts.disarm()
            case Qt.Key.Key_Escape:
                self.escaped.emit()
            case _:
                event.ignore()

    def _load(self, model: Model, on_progress: OnProgress) -> Loaded:
        return Loaded(load_observer(model.path, model.weights, model.names, on_progress))

    def _lay_out(self, extras: tuple[QWidget, ...]) -> None:
        self._message, self._stage = EmptyState(), QStackedWidget()
        self._stage.addWidget(self._message)
        self._stage.addWidget(self.view)
        self._transport = Transport(self._keeper.snapshot, self._keeper.record)
        self.objects, self._guesses = ObjectsPanel(), GuessesPanel()
        self._counts = CountPanel(self.view, self._keeper.log)
        self._status = Text(look="note", wrap=True)
        found = self.objects, self._guesses, self._status
        side = inspector(self.sources, self.models, 4, *found, STRETCH, self._counts, 4, *extras)
        main = column(self._stage, self._transport, gap=0, grow=self._stage)
        self.setLayout(row(main, side, gap=0, grow=main))
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self._say("")

    def _connect(self) -> None:
        self.sources.chosen.connect(self.start)
        self.sources.listed.connect(self._take_cameras)
        self.models.chosen.connect(self.objects.release_threshold)
        self.models.chosen.connect(self.load_model)
        self.models.chosen.connect(self._show_controls)
        for changed in (self.sources.mirror.toggled, self.objects.changed, self._counts.changed):
            changed.connect(self._show_scene)
        self._counts.restart_wanted.connect(self._restart_counts)
        self._transport.switch.clicked.connect(self._switch)
        self._transport.pause.clicked.connect(self._toggle_pause)
        self._transport.sought.connect(self._seek)
        self.view.painted.connect(self._meter.note)
        self._search = QTimer(self, interval=CAMERA_SEARCH_INTERVAL_MS)
        self._search.timeout.connect(self._look_for_cameras)
        self._clock = QTimer(self, interval=RATE_INTERVAL_MS)
        self._clock.timeout.connect(self._show_rate)

    def _look_for_cameras(self) -> None:
        if not (self._is_on and isinstance(self.sources.source, Camera)):
            self.sources.look_for_cameras()

    def _take_cameras(self) -> None:
        if self._wants_camera and self.isVisible() and isinstance(self.sources.source, Camera):
            self.start()
        elif not self._is_on and self.scene is None:
            self._invite()
        self._show_controls()

    def _invite(self) -> None:
        if self.sources.source:
            self._message.say("video-camera", f"Press Start to watch {self.sources.source.name}.")
        elif self.sources.cameras is None:
            self._message.show_progress("Looking for cameras", 0, 0)
        else:
            offer = Offer("Open a video", self.sources.ask_for_video)
            sentence = "No camera was found. Plug one in, or watch a video file."
            self._message.say("video-camera-slash", sentence, offer)
        self._show_message()

    def _show_loading(self, activity: str, done: int, total: int) -> None:
        if self._pipeline is None:
            self._message.show_progress(activity, done, total)
        elif not self._has_ended:
            self._say(f"{activity}… {done / total:.0%}" if total else f"{activity}…")

    def _use(self, loaded: Loaded) -> None:
        if not self._has_ended:
            self._say("")
        self.objects.use_classes(loaded.observer.classes)
        if loaded.threshold is not None:
            self.objects.propose_threshold(loaded.threshold)
        if self._pipeline:
            self._pipeline.watch.use(loaded.observer)
        elif source := self.sources.source:
            self._watch(source, loaded.observer)
        self._show_controls()

    def _refuse_model(self, error: Exception) -> None:
        if self._pipeline:
            self._use(Loaded(Observer()))
            self._toasts.warn(error)
        else:
            self._fail(error)

    def _watch(self, source: Source, observer: Observer) -> None:
        watch = Watch(source, observer, self.viewing)
        self._keeper.follow(source.name, None)
        self._pipeline = Pipeline(self, watch, self._keeper.keep, self._take_news, self._fail)

    def _switch(self) -> None:
        self.stop() if self._is_on else self.start()

    def _halt(self) -> None:
        for work in (self._pipeline, self._loading):
            if work:
                work.cancel()
        self._keeper.end_recording()
        self._pipeline, self._is_on, self._has_ended = None, False, False
        self._say("")
        self._pause(False)

    def _fail(self, error: Exception) -> None:
        self._halt()
        self._message.say("warning", explain(error))
        self._show_message()

    def _toggle_pause(self) -> None:
        if self._has_ended and not isinstance(self.sources.source, Path):
            self.start()
            return
        if self._has_ended:
            self._seek(0)
        self._pause(not self._is_paused)

    def _pause(self, paused: bool) -> None:
        self._is_paused = paused
        if self._pipeline:
            self._pipeline.watch.feed.pause(paused)
        self._meter.clear()
        self._show_rate()
        self._show_controls()

    def _seek(self, number: int) -> None:
        if self._pipeline and isinstance(feed := self._pipeline.watch.feed, FileFeed):
            if self._has_ended:
                self._has_ended = False
                self._say("")
            feed.seek(max(number, 0))

    def _step(self, frames: int) -> None:
        if self.scene and self._pipeline and isinstance(self._pipeline.watch.feed, FileFeed):
            self._pause(True)
            self._seek(self.scene.sight.frame.number + frames)

    def _restart_counts(self) -> None:
        if self._pipeline:
            self._pipeline.watch.restart_counts()
        if self.scene:
            self.scene = self.scene._replace(sight=replace(self.scene.sight, totals={}))
            self._show_scene()

    def _take_news(self, news: News) -> None:
        match news:
            case Scene():
                self._take_scene(news)
            case Interrupted(reason):
                self._message.say("warning", reason, detail="Trying again until you press Stop.")
                self._meter.clear()
                self._show_message()
            case Ended(fault):
                self._has_ended = True
                self._pause(True)
                self._keeper.end_recording()
                self._say("The video has ended.")
                if fault:
                    self._toasts.warn(fault)

    def _take_scene(self, scene: Scene) -> None:
        assert self._pipeline
        feed, before, self.scene = self._pipeline.watch.feed, self.scene, scene
        self._show_scene()
        if isinstance(feed, FileFeed):
            self._transport.show_position(scene.sight.frame, feed.details)
        if before is None or bool(before.sight.guesses) != bool(scene.sight.guesses):
            self._stage.setCurrentWidget(self.view)
            self.sources.show_sizes(feed.details.sizes, scene.sight.size)
            file_fps = feed.details.fps if isinstance(feed, FileFeed) else None
            self._keeper.follow(self._pipeline.watch.source.name, file_fps)
            self._show_controls()

    def _show_message(self) -> None:
        self.scene = None
        self._stage.setCurrentWidget(self._message)
        self.sources.show_sizes((), (0, 0))
        self._show_scene()
        self._show_controls()

    def _show_scene(self) -> None:
        viewing, sight = self.viewing, self.scene.sight if self.scene else None
        if self._pipeline:
            self._pipeline.watch.viewing = viewing
        if self.scene:
            if self.scene.is_mirrored != viewing.mirror:
                self.scene = Scene.of(self.scene.sight, viewing)
            self.view.show_scene(self.scene, viewing)
        self.objects.show_sight(sight)
        self._guesses.show_sight(sight)
        self._keeper.note_shown(sight, viewing)

    def _show_rate(self) -> None:
        is_live = not isinstance(self.sources.source, Path)
        self._transport.rate.setText("" if self._is_paused else self._meter.describe(is_live))

    def _say(self, status: str) -> None:
        self._status.setText(status)
        self._status.setVisible(bool(status))

    def _show_controls(self) -> None:
        is_flowing = bool(self._pipeline and self.scene)
        self._transport.show_state(
            is_on=self._is_on, is_paused=self._is_paused, can_pause=is_flowing
        )
        self._transport.switch.setEnabled(self._is_on or self.sources.source is not None)
        self._keeper.allow(is_flowing)
        is_classifying = bool(self.scene and self.scene.sight.guesses)
        self.objects.setVisible(self.models.model is not None and not is_classifying)
        self._counts.setVisible(self.models.model is not None and not is_classifying)
        self._counts.setEnabled(self.scene is not None)
