"""Shows frames with their detections, and keeps the ones that the user wants to label."""

from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QHideEvent, QKeyEvent, QShowEvent
from PySide6.QtWidgets import QSlider, QStackedWidget

from darkloom.project.captures import add_frame
from darkloom.project.sample import sample_video
from darkloom.runs.folder import Run
from darkloom.vision.video import Camera, Source
from darkloom_app.document import Document
from darkloom_app.log import explain
from darkloom_app.pages.live.pickers import Model, ModelPicker, SourcePicker
from darkloom_app.pages.live.pipeline import LOWEST_THRESHOLD, Pipeline, Sight
from darkloom_app.pages.page import Page
from darkloom_app.run_watch import RunWatch
from darkloom_app.tasks import Task
from darkloom_app.widgets.boxes import Shape, rect_of
from darkloom_app.widgets.controls import Button, Text
from darkloom_app.widgets.layout import STRETCH, column, inspector, panel, row, section
from darkloom_app.widgets.messages import EmptyState, Offer, Toasts
from darkloom_app.widgets.picture_view import PictureView
from darkloom_app.widgets.tally import Entry, Tally
from darkloom_app.widgets.theme import class_colour
from darkloom_app.wording import counted

if TYPE_CHECKING:
    from darkloom.inference.detector import Detector

USUAL_THRESHOLD_PERCENT = 25
CAMERA_SEARCH_INTERVAL_MS = 3000


class LivePage(Page):
    def __init__(self, document: Document, runs: RunWatch, toasts: Toasts) -> None:
        super().__init__()
        self._document, self._toasts = document, toasts
        video = sample_video(document.project)
        self.sources, self._models = SourcePicker([video] if video else []), ModelPicker(runs)
        self._pipeline: Pipeline | None = None
        self._loading: Task[Detector] | None = None
        self._sight: Sight | None = None
        self._watching = self._wants_camera = False
        self._group, self._saved = "", 0
        self._lay_out()
        self.sources.chosen.connect(self._start)
        self.sources.listed.connect(self._take_cameras)
        self._models.chosen.connect(self._change_model)
        self._search = QTimer(self, interval=CAMERA_SEARCH_INTERVAL_MS)
        self._search.timeout.connect(self._look_for_cameras)
        self._invite()

    def start_camera(self) -> None:
        """As soon as one is found."""
        self._wants_camera = True

    def watch(self, run: Run) -> None:
        self._models.choose(Model(run.folder))
        self.start_camera()
        self._start()

    def showEvent(self, event: QShowEvent) -> None:
        self.sources.look_for_cameras()
        self._search.start()
        self.setFocus()

    def hideEvent(self, event: QHideEvent) -> None:
        """The camera is never on behind another page."""
        self._search.stop()
        if not event.spontaneous():
            self._wants_camera = False
            self._stop()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_S and not event.isAutoRepeat():
            self._save_frame()
        else:
            event.ignore()

    def _lay_out(self) -> None:
        self.view, self._message, self._stage = PictureView("Video"), EmptyState(), QStackedWidget()
        self._stage.addWidget(self._message)
        self._stage.addWidget(self.view)
        self._percent, self._rate = Text(), Text(look="note")
        self._threshold = QSlider(Qt.Orientation.Horizontal)
        self._threshold.setAccessibleName("Threshold")
        self._threshold.setRange(round(100 * LOWEST_THRESHOLD), 95)
        self._threshold.setValue(USUAL_THRESHOLD_PERCENT)
        self._threshold.valueChanged.connect(self._show_detections)
        self._counts, self._status = Tally("In view"), Text(look="note", wrap=True)
        self._switch = Button("", lambda: self._stop() if self._watching else self._start())
        self._save = Button("Save frame", self._save_frame, icon="camera", tip="Key: S")
        threshold = column(row(section("Threshold"), STRETCH, self._percent), self._threshold)
        self._in_view = panel(column(row(section("In view"), STRETCH, self._rate), self._counts))
        parts = self.sources, 4, self._models, 8, threshold, 8, self._in_view, self._status, STRETCH
        side = inspector(*parts, self._save, self._switch)
        self.setLayout(row(self._stage, side, gap=0, grow=self._stage))
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)

    def _look_for_cameras(self) -> None:
        if not self._watching:
            self.sources.look_for_cameras()

    def _take_cameras(self) -> None:
        if self._wants_camera and self.isVisible() and isinstance(self.sources.source, Camera):
            self._start()
        elif not self._watching and self._sight is None:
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

    def _start(self) -> None:
        self._halt()
        if (source := self.sources.source) is None:
            self._invite()
            return
        self._watching, self._wants_camera = True, False
        self._message.show_progress(f"Opening {source.name}", 0, 0)
        self._show_message()
        # A camera shows itself while the model loads. A video waits, so that none of it is missed.
        if isinstance(source, Camera):
            self._watch(source, None)
        self._change_model()

    def _change_model(self) -> None:
        if self._loading:
            self._loading.cancel()
        if not self._watching:
            return
        self._status.setText("")
        if model := self._models.model:
            self._loading = Task(self, model.load, self._use, self._fail, self._show_loading)
        else:
            self._use(None)

    def _show_loading(self, activity: str, done: int, total: int) -> None:
        self._message.show_progress(activity, done, total)
        if self._pipeline:  # Its frames hide the message.
            self._status.setText(f"{activity}… {done / total:.0%}" if total else f"{activity}…")

    def _use(self, detector: "Detector | None") -> None:
        hint = "With no model there are no boxes. Press S to save a frame for labelling."
        self._status.setText("" if detector else hint)
        if self._pipeline:
            self._pipeline.detector = detector
        elif source := self.sources.source:
            self._watch(source, detector)

    def _watch(self, source: Source, detector: "Detector | None") -> None:
        filmed = f"camera {datetime.now():%Y-%m-%d %H.%M.%S}"
        self._group = source.stem if isinstance(source, Path) else filmed
        self._pipeline = Pipeline(self, source, detector, self._take_sight, self._end, self._fail)

    def _halt(self) -> None:
        for work in (self._pipeline, self._loading):
            if work:
                work.cancel()
        self._pipeline, self._watching = None, False
        self._rate.setText("")
        self._status.setText("")
        self._show_controls()

    def _stop(self) -> None:
        """The last frame stays, so that it can be studied or saved."""
        self._halt()
        if self._sight is None:
            self._invite()

    def _end(self) -> None:
        self._stop()
        self._status.setText("The video has ended.")

    def _fail(self, error: Exception) -> None:
        self._halt()
        self._message.say("warning", explain(error))
        self._show_message()

    def _show_message(self) -> None:
        self._sight = None
        self._stage.setCurrentWidget(self._message)
        self._show_detections()
        self._show_controls()

    def _take_sight(self, sight: Sight) -> None:
        first, self._sight = self._sight is None, sight
        self.view.show_picture(sight.picture)
        self._rate.setText(f"{sight.fps:.0f} frames a second" if sight.fps else "")
        self._show_detections()
        if first:
            self._stage.setCurrentWidget(self.view)
            self._show_controls()

    def _show_detections(self) -> None:
        threshold = self._threshold.value() / 100
        found = [d for d in (self._sight.detections if self._sight else ()) if d.score >= threshold]
        self._percent.setText(f"{threshold:.0%}")
        self.view.show_shapes(
            [
                Shape(n, rect_of(d.xyxy), class_colour(d.class_id), f"{d.label} {d.score:.0%}")
                for n, d in enumerate(found)
            ]
        )
        counts = sorted(Counter((d.class_id, d.label) for d in found).items())
        self._counts.show_entries(
            [Entry(id, label, count, class_colour(id)) for (id, label), count in counts]
        )

    def _show_controls(self) -> None:
        self._switch.relabel(*(("Stop", "stop") if self._watching else ("Start", "play-fill")))
        self._switch.setEnabled(self._watching or self.sources.source is not None)
        self._in_view.setVisible(self._sight is not None)
        self._save.setEnabled(self._sight is not None)
        self._switch.set_primary(not self._watching)
        self._save.set_primary(self._watching)

    def _save_frame(self) -> None:
        if self._sight:
            project, frame, group = self._document.project, self._sight.frame, self._group
            Task(
                self,
                lambda _: add_frame(project, frame.pixels, group, frame.number),
                lambda _: self._note_saved(),
                self._toasts.warn,
            )

    def _note_saved(self) -> None:
        self._saved += 1
        self._document.reload()
        offer = self.link("Label them", "Label")
        self._toasts.tell(f"Saved {counted(self._saved, 'frame')} in the project.", offer)
