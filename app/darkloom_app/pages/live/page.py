"""The Live page of a project: watches with its runs, and feeds frames back into its training."""

from datetime import datetime
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QKeyEvent, QShowEvent

from darkloom.datasets.records import LabelKind
from darkloom.inference.prediction import Prediction
from darkloom.inference.predictor import Predictor
from darkloom.models.files import is_onnx
from darkloom.progress import OnProgress
from darkloom.project.captures import (
    StoredCapture,
    add_frame,
    add_frame_with_suggested_class,
    add_frame_with_suggestions,
)
from darkloom.project.edits import Touched
from darkloom.project.edits.bulk_edits import RemovePictures
from darkloom.project.evaluating import load_run
from darkloom.project.library import own_videos
from darkloom.project.onnx_models import kept_threshold, load_onnx, onnx_models
from darkloom.runs.folder import Run
from darkloom.runs.threshold import run_threshold
from darkloom.vision.video import Frame
from darkloom.wording import counted
from darkloom_app.background import BackgroundTask, TaskSlot
from darkloom_app.open_project.document import Document
from darkloom_app.open_project.run_watch import RunView, RunWatch
from darkloom_app.pages.export_button import ExportButton
from darkloom_app.pages.live.improving import Improver
from darkloom_app.pages.live.pickers import ModelChoice
from darkloom_app.pages.live.teaching import TeachingPanel
from darkloom_app.pages.live.view import Banner
from darkloom_app.pages.live.viewer import Viewer
from darkloom_app.widgets import theme
from darkloom_app.widgets.controls import Button
from darkloom_app.widgets.key_names import CLASS_KEYS
from darkloom_app.widgets.messages import Offer, Toasts

SAVE_TIP = "Add the frame to the project, with the model’s answer to correct. Key: S"
EMPTY_TIP = "Add the frame to the project as an example with no objects in it. Key: N"


NO_MODEL = (
    "With no model there are no boxes. Press S to save twenty or so different views of your "
    "objects, label them, and train."
)


class LivePage(Viewer):
    def __init__(self, document: Document, runs: RunWatch, toasts: Toasts) -> None:
        self._document, self._runs = document, runs
        self._save = Button("Save frame", partial(self._store, False), tip=SAVE_TIP)
        self._save_empty = Button("Nothing here", partial(self._store, True), tip=EMPTY_TIP)
        self._export = ExportButton(toasts, self._exported)
        savers = self._save, self._save_empty
        self._improver = Improver(document, runs, toasts, savers, self._export)
        self._weights_stamp, self._reading_threshold = 0, TaskSlot(self, toasts.warn)
        self._group, self._saved = "", 0
        self._last_saved: Frame | None = None
        self._teaching = TeachingPanel(document, toasts)
        self._classes = self._teaching.classes
        folder, videos = document.project.folder / "live", own_videos(document.project)
        super().__init__(toasts, folder, videos, [self._teaching], [self._improver])
        self._classes.field.escaped.connect(self.setFocus)
        self._classes.recorder.changed.connect(self._show_scene)
        self._classes.recorder.changed.connect(self._show_controls)
        document.totals_changed.connect(self._take_totals)
        self._improver.page_wanted.connect(self.page_wanted)
        self._improver.picture_wanted.connect(self.picture_wanted)
        self.models.follow.toggled.connect(self._follow_training)
        runs.changed.connect(self._take_runs)
        self._take_runs()
        self._take_totals()

    def watch(self, model: Run | Path) -> None:
        """A path is that of an ONNX file."""
        if isinstance(model, Run):
            self.models.choose(_model_of(model))
        else:
            self.models.open_model(ModelChoice(model))
        self.start_camera()
        self.start()

    def start(self) -> None:
        source, filmed = self.sources.source, f"camera {datetime.now():%Y-%m-%d %H.%M.%S}"
        self._group = source.stem if isinstance(source, Path) else filmed
        super().start()

    def load_model(self) -> None:
        self._weights_stamp = _stamp(self._chosen_run)
        super().load_model()
        self._read_threshold()

    def showEvent(self, event: QShowEvent) -> None:
        self.models.offer_files(onnx_models(self._document.project))
        super().showEvent(event)
        self._read_threshold()  # Another may have been kept on Results.

    def _read_threshold(self) -> None:
        self._reading_threshold.cancel()
        if self._is_on:
            return
        # Nothing is loaded until Start, but the slider can be set before that.
        propose, model = self.objects.propose_threshold, self.models.model
        if view := self._chosen_run:
            self._reading_threshold.start(lambda _: run_threshold(view.run), propose)
        elif model and (kept := kept_threshold(self._document.project, model.path)):
            propose(kept)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        button = {Qt.Key.Key_S: self._save, Qt.Key.Key_N: self._save_empty}.get(Qt.Key(event.key()))
        is_plain = not event.modifiers() & ~Qt.KeyboardModifier.ShiftModifier
        if button and is_plain and not event.isAutoRepeat():
            button.click()
        elif not (is_plain and self._hold_class_key(event, is_down=True)):
            super().keyPressEvent(event)

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if not self._hold_class_key(event, is_down=False):
            super().keyReleaseEvent(event)

    def _hold_class_key(self, event: QKeyEvent, *, is_down: bool) -> bool:
        key = next((it for it in CLASS_KEYS if ord(it) == event.key()), None)
        if key and not event.isAutoRepeat():
            self._classes.hold_key(key, is_down=is_down)
        return key is not None

    def _take_totals(self) -> None:
        before, self._colours = self._colours, self._document.colours_by_name()
        if before.keys() - self._colours.keys() and self._chosen_run:
            self.load_model()  # A class may have been renamed.
        self._show_controls()

    @property
    def _has_class_labels(self) -> bool:
        return self._document.label_kind == LabelKind.CLASSES

    def _advice(self) -> str:
        return "" if self._has_class_labels else NO_MODEL

    def _expects_boxes(self) -> bool:
        return not self._has_class_labels

    def _banner(self, best: Prediction) -> Banner | None:
        if info := self._classes.recorder.recording:
            return Banner(f"Recording {info.name}", QColor(theme.DARK.bad))
        return super()._banner(best)

    def _show_scene(self) -> None:
        self._classes.take_frame(self.scene.result.frame if self.scene else None)
        super()._show_scene()

    @property
    def _chosen_run(self) -> RunView | None:
        model = self.models.model
        return next((view for view in self._runs.usable if _model_of(view.run) == model), None)

    def _exported(self) -> Path | None:
        return run.run.folder if (run := self._chosen_run) else None

    def _read(self, model: ModelChoice, device: str, on_progress: OnProgress) -> Predictor:
        if model.is_run:
            return load_run(self._document.project, Run(model.path), on_progress, device)
        if is_onnx(model.path):
            return load_onnx(self._document.project, model.path, on_progress)
        return super()._read(model, device, on_progress)

    def _take_runs(self) -> None:
        self.models.offer_runs([(view.title, _model_of(view.run)) for view in self._runs.usable])
        self._follow_training()
        self._show_controls()

    def _follow_training(self) -> None:
        is_stale = _stamp(self._chosen_run) != self._weights_stamp
        if is_stale and self.models.follow.isChecked():
            self.load_model()

    def _show_controls(self) -> None:
        super()._show_controls()
        run = self._chosen_run
        self.models.follow.setVisible(bool(run and run.state.is_active))
        self._improver.use(run, is_recording=self._classes.recorder.is_busy)
        self._export.setVisible(run is not None)
        self._teaching.refresh(has_model=bool(self.models.model), has_room=self.objects.isHidden())
        has_classes = self._has_class_labels
        if self._player.has_ended or not self._is_on:
            self._classes.recorder.stop()
        self._save.setEnabled(self.scene is not None)
        self._save.setVisible(not has_classes or bool(self.models.model))
        self._save.set_primary(self._is_on and not has_classes)
        self._save_empty.setEnabled(self.scene is not None and not has_classes)
        self._save_empty.setVisible(not has_classes)

    def _store(self, is_empty: bool) -> None:
        if self.scene is None:
            return
        result, project, model = self.scene.result, self._document.project, self.models.model
        if result.frame is self._last_saved:
            self._toasts.tell("This frame is in the project already.", self.link("Label", "Label"))
            return
        self._last_saved, name = result.frame, model.name if model else ""
        place = project, result.frame.pixels, self._group, result.frame.number
        if is_empty:
            negative = partial(add_frame, *place, is_negative=True)
            BackgroundTask(self, lambda _: negative(), self._note_empty, self._lose)
            return
        if self._has_class_labels:
            add = partial(add_frame_with_suggested_class, *place, result.top_classes, name)
        else:
            add = partial(add_frame_with_suggestions, *place, result.shown(self.settings), name)
        BackgroundTask(self, lambda _: add(), self._note_saved, self._lose)

    def _note_saved(self, stored: StoredCapture) -> None:
        self._saved += 1
        self._document.take_in(stored.touched)
        words = f"Saved {counted(self._saved, 'frame')} in the project."
        if stored.unknown_classes:
            words += f" It has no class for: {', '.join(stored.unknown_classes)}."
        self._improver.await_label(stored.picture_id)
        self._toasts.tell(words, Offer("Label them", self._improver.label_saved))

    def _note_empty(self, picture_id: int) -> None:
        def undo() -> None:
            self._last_saved = None
            self._document.apply(RemovePictures([picture_id]))

        self._document.take_in(Touched({picture_id}, listing=True))
        self._toasts.tell("Saved the frame as one with no objects in it.", Offer("Undo", undo))

    def _lose(self, error: Exception) -> None:
        self._last_saved = None
        self._toasts.warn(error)


def _model_of(run: Run) -> ModelChoice:
    return ModelChoice(run.folder, is_run=True)


def _stamp(view: RunView | None) -> int:
    try:
        return view.run.best_weights.stat().st_mtime_ns if view else 0
    except OSError:
        return 0
