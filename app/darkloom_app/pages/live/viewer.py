"""Brings a source and a model together on screen: all of the Live page that needs no project."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QColor, QHideEvent, QKeyEvent, QShowEvent
from PySide6.QtWidgets import QWidget

from darkloom.inference.prediction import Prediction
from darkloom.inference.predictor import Predictor
from darkloom.live.frame_results import LiveSettings
from darkloom.live.pipeline import Pipeline, has_heat_map, warm_up
from darkloom.progress import OnProgress
from darkloom.runs.loading import load_model
from darkloom.vision.feeds import FeedEnded, Interrupted
from darkloom.vision.video import Camera
from darkloom_app.background import TaskSlot
from darkloom_app.log import explain
from darkloom_app.pages.live.frame_thread import LiveEvent, PaintableFrame
from darkloom_app.pages.live.panels import CountPanel
from darkloom_app.pages.live.pickers import ModelChoice, ModelPicker, SourcePicker
from darkloom_app.pages.live.player import Player
from darkloom_app.pages.live.sidebar import Sidebar
from darkloom_app.pages.live.sinks import Sinks
from darkloom_app.pages.live.top_classes import TopClassesStrip, row_colours
from darkloom_app.pages.live.view import Banner, VideoView
from darkloom_app.pages.page import Page
from darkloom_app.preferences import Preferences
from darkloom_app.widgets.layout import column, row, stack
from darkloom_app.widgets.messages import EmptyState, Offer, Toasts

CAMERA_SEARCH_INTERVAL_MS = 3000


class Viewer(Page):
    escaped = Signal()
    """Esc was pressed with nothing to cancel."""

    def __init__(
        self,
        toasts: Toasts,
        folder: Path,
        videos: list[Path],
        middle: Sequence[QWidget] = (),
        foot: Sequence[QWidget] = (),
    ) -> None:
        """`folder` takes snapshots and recordings. `middle` and `foot` join the inspector."""
        super().__init__()
        self.sources, self.models, self.view = SourcePicker(videos), ModelPicker(), VideoView()
        self.scene: PaintableFrame | None = None
        self._toasts, self._sinks = toasts, Sinks(self, folder, toasts)
        self._player = Player(self, self._sinks)
        self._loading = TaskSlot(self, self._refuse_model)
        self._resume: Callable[[], None] | None = None
        self._is_on = self._wants_camera = False
        self._status = ""
        self._colours: Mapping[str, QColor] = {}
        self._lay_out(middle, foot)
        self._connect()
        self._invite()

    @property
    def settings(self) -> LiveSettings:
        return replace(self._sidebar.settings, heat_map=self._top_classes.heat_map.isChecked())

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
            self._player.play(source, Pipeline(None, self.settings))
        self.load_model()

    def stop(self) -> None:
        """The last frame stays, so that it can be studied or saved."""
        self._halt()
        if self.scene is None:
            self._invite()

    def load_model(self) -> None:
        """The one in use goes on working until this one is ready."""
        self._loading.cancel()
        if not self._is_on or self._resume:
            return
        if (model := self.models.model) is None:
            self._use(None)
            return

        def load(on_progress: OnProgress) -> tuple[Predictor, bool]:
            return (predictor := self._load(model, on_progress)), has_heat_map(predictor)

        self._loading.start(load, lambda loaded: self._use(*loaded), self._show_loading)

    def showEvent(self, event: QShowEvent) -> None:
        self._look_for_cameras()
        self._search.start()
        self.setFocus()
        resume, self._resume = self._resume, None
        if resume:
            resume()

    def hideEvent(self, event: QHideEvent) -> None:
        """The camera is never on behind another page. A video keeps its place."""
        self._search.stop()
        if event.spontaneous():
            return
        self._wants_camera = False
        if self.scene and self._player.file:
            self._resume = self.load_model  # Its classes may be renamed meanwhile.
            self._player.pause(True)
            self._sinks.end_recording()
        else:
            self._resume = self.start if self._is_on else None
            self.stop()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        match event.key():
            case Qt.Key.Key_Space if not event.isAutoRepeat():
                self._player.transport.pause.click()
            case Qt.Key.Key_Left | Qt.Key.Key_Right:
                self._step(1 if event.key() == Qt.Key.Key_Right else -1)
            case Qt.Key.Key_Escape if self.view.tool:
                self._counts.disarm()
            case Qt.Key.Key_Escape:
                self.escaped.emit()
            case _:
                event.ignore()

    def _load(self, model: ModelChoice, on_progress: OnProgress) -> Predictor:
        predictor = self._read(model, Preferences.load().device, on_progress)
        warm_up(predictor, on_progress)
        return predictor

    def _read(self, model: ModelChoice, device: str, on_progress: OnProgress) -> Predictor:
        return load_model(model.path, model.weights, model.names, device, on_progress)

    def _lay_out(self, middle: Sequence[QWidget], foot: Sequence[QWidget]) -> None:
        self._message, self._top_classes = EmptyState(), TopClassesStrip()
        self._stage = stage = stack(self._message, self.view)
        self._counts = CountPanel(self.view)
        self._sidebar = Sidebar(self.sources, self.models, self._counts, middle, foot)
        self.objects = self._sidebar.objects
        main = column(stage, self._top_classes, self._player.transport, gap=0, grow=stage)
        self.setLayout(row(main, self._sidebar, gap=0, grow=main))
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)

    def _connect(self) -> None:
        self.sources.chosen.connect(self.start)
        self.sources.listed.connect(self._take_cameras)
        self.models.chosen.connect(self.load_model)
        self.models.chosen.connect(self._show_controls)
        self._sidebar.settings_changed.connect(self._show_scene)
        self._top_classes.heat_map.toggled.connect(self._toggle_heat_map)
        self._counts.restart_wanted.connect(self._restart_counts)
        self._player.transport.switch.clicked.connect(self._switch)
        self._player.arrived.connect(self._take_event)
        self._player.failed.connect(self._fail)
        self._player.changed.connect(self._show_controls)
        self._player.restart_wanted.connect(self.start)
        self.view.painted.connect(self._player.meter.note)
        self._search = QTimer(self, interval=CAMERA_SEARCH_INTERVAL_MS)
        self._search.timeout.connect(self._look_for_cameras)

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
        if self._player.pipeline is None:
            self._message.show_progress(activity, done, total)
        else:
            self._say(f"{activity}… {done / total:.0%}" if total else f"{activity}…")

    def _use(self, predictor: Predictor | None, has_heat_map: bool = False) -> None:
        self._top_classes.heat_map.setVisible(has_heat_map)
        self.objects.use_classes(predictor.names if predictor and predictor.gives_boxes else ())
        if predictor:
            self.objects.propose_threshold(predictor.manifest.threshold)
        if self._player.pipeline:
            self._player.use(predictor)
        elif source := self.sources.source:
            self._player.play(source, Pipeline(predictor, self.settings))
        self._say("")

    def _refuse_model(self, error: Exception) -> None:
        if self._player.pipeline:
            self._use(None)
            self._toasts.warn(error)
        else:
            self._fail(error)

    def _switch(self) -> None:
        self.stop() if self._is_on else self.start()

    def _halt(self) -> None:
        self._loading.cancel()
        self._is_on, self._status = False, ""
        self._player.stop()

    def _fail(self, error: Exception) -> None:
        self._halt()
        self._message.say("warning", explain(error))
        self._show_message()

    def _step(self, frames: int) -> None:
        if self.scene and self._player.file:
            self._player.pause(True)
            self._player.seek(self.scene.result.frame.number + frames)

    def _toggle_heat_map(self) -> None:
        self._show_scene()
        if self._player.feed:
            self._player.feed.repeat()

    def _restart_counts(self) -> None:
        if self._player.pipeline:
            self._player.pipeline.restart_counts()
        if self.scene:
            self.scene = self.scene._replace(result=replace(self.scene.result, totals={}))
            self._show_scene()

    def _take_event(self, event: LiveEvent) -> None:
        match event:
            case PaintableFrame():
                self._take_scene(event)
            case Interrupted(reason):
                self._message.say("warning", reason, detail="Trying again until you press Stop.")
                self._show_message()
            case FeedEnded(fault) if fault:
                self._toasts.warn(fault)

    def _take_scene(self, scene: PaintableFrame) -> None:
        assert self._player.feed
        before, self.scene = self.scene, scene
        self._show_scene()
        if before is None or before.result.prediction.names != scene.result.prediction.names:
            self._stage.setCurrentWidget(self.view)
            self.sources.show_sizes(self._player.feed.details.sizes, scene.result.size)
            self._show_controls()

    def _show_message(self) -> None:
        self.scene = None
        self._stage.setCurrentWidget(self._message)
        self.sources.show_sizes((), (0, 0))
        self._show_scene()
        self._show_controls()

    def _show_scene(self) -> None:
        settings, result = self.settings, self.scene.result if self.scene else None
        if self._player.pipeline:
            self._player.pipeline.settings = settings
        if self.scene:
            self.scene = self.scene.under(settings)
            self.view.show_scene(self.scene, settings)
        best = result.top_classes if result else Prediction()
        self.view.banner = self._banner(best)
        self.objects.show_result(result)
        self._top_classes.show_classes(best, self._colours)
        self._sinks.note_shown(result, settings)

    def _banner(self, best: Prediction) -> Banner | None:
        return Banner(best.labels[0], row_colours(best, self._colours)[0]) if best else None

    def _advice(self) -> str:
        """For when there is no model."""
        return "With no model there are no boxes."

    def _expects_boxes(self) -> bool:
        """Of the chosen model, before it has seen a frame."""
        return True

    def _say(self, status: str) -> None:
        self._status = status
        self._show_controls()

    def _show_controls(self) -> None:
        player, transport = self._player, self._player.transport
        is_flowing = bool(player.pipeline and self.scene)
        transport.show_state(is_on=self._is_on, is_paused=player.is_paused, can_pause=is_flowing)
        transport.switch.setEnabled(self._is_on or self.sources.source is not None)
        self._sinks.allow(is_flowing)
        result, has_model = self.scene.result if self.scene else None, bool(self.models.model)
        status = self._status or (self._advice() if self._is_on and not has_model else "")
        has_answered = result is not None and bool(result.prediction.names)
        has_boxes = not result.top_classes if result and has_answered else self._expects_boxes()
        if not has_boxes and self.view.tool:
            self._counts.disarm()
        status = "The video has ended." if player.has_ended else status
        self._sidebar.show_state(result, status, has_boxes=has_model and has_boxes)
