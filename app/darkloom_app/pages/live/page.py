"""The Live page of a project: its stations and its runs, and feeding frames back into training."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QKeyEvent, QShowEvent

from darkloom.datasets.records import LabelKind
from darkloom.project.library import own_videos
from darkloom.project.onnx_models import onnx_models
from darkloom.runs.folder import Run
from darkloom.stations.station import Station
from darkloom_app.open_project.document import Document
from darkloom_app.open_project.run_watch import RunWatch
from darkloom_app.pages.export_button import ExportButton
from darkloom_app.pages.live.history import History
from darkloom_app.pages.live.station.choices import ModelChoice
from darkloom_app.pages.live.station.run_follower import RunFollower
from darkloom_app.pages.live.station.runner import MODEL_FIELDS, SOURCE_FIELDS
from darkloom_app.pages.live.station.station_keeper import StationKeeper
from darkloom_app.pages.live.station.station_picker import StationPicker
from darkloom_app.pages.live.teaching.frame_saver import FrameSaver
from darkloom_app.pages.live.teaching.improving import Improver
from darkloom_app.pages.live.teaching.panel import TeachingPanel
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
        project = document.project
        keeper = StationKeeper(project.folder, is_read_only=project.database.is_read_only)
        super().__init__(toasts, keeper, project.folder / "live", own_videos(project), project)
        self._document, self._keeper = document, keeper
        self._saver = FrameSaver(document, keeper, toasts)
        self.runner.collect = None if keeper.is_read_only else self._saver.collect
        self._follower = RunFollower(document, runs, keeper, self.runner, self.models, toasts)
        self._save = Button("Save frame", partial(self._store, False), tip=SAVE_TIP)
        self._save_empty = Button("Nothing here", partial(self._store, True), tip=EMPTY_TIP)
        self._export = ExportButton(toasts, self._exported)
        savers = self._save, self._save_empty
        self._improver = Improver(document, runs, toasts, savers, self._export)
        self._teaching = TeachingPanel(document, toasts)
        self._classes = self._teaching.classes
        picker = StationPicker(keeper, self.runner, toasts)
        self.sidebar.extend(picker, self._teaching, self._improver)
        self.history = History(self, document, toasts)
        self._connect_project()
        self.begin()
        self._follower.refresh()
        self._take_totals()

    def watch(self, model: Run | Path) -> None:
        """A path is that of an ONNX file."""
        choice = self._follower.model_of(model) if isinstance(model, Run) else ModelChoice(model)
        station = self.station.station
        if choice == self.station.model:
            would_disturb = station.is_relied_on and not self.runner.is_on
        else:
            would_disturb = station.is_set_up
        action = partial(self._watch_with, choice)
        self._in_spare_station(action) if would_disturb else action()

    def watch_dropped(self, video: Path) -> None:
        action = partial(self.sources.open_video, video)
        self._in_spare_station(action) if self.station.station.is_relied_on else action()

    def leave(self) -> None:
        """The project is being closed."""
        self.stop()
        self._saver.close()
        self._keeper.close()

    def showEvent(self, event: QShowEvent) -> None:
        self.models.offer_files(onnx_models(self._document.project))
        super().showEvent(event)
        self.runner.read_threshold()  # Another may have been kept on Results.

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

    def _watch_with(self, model: ModelChoice) -> None:
        self.models.open_model(model)
        if not self.runner.is_on:
            self.start_camera()
            self.start()

    def _in_spare_station(self, action: Callable[[], None]) -> None:
        """It gets this one's source and model. One that is running is not stopped unasked."""
        keeper, name = self._keeper, self._keeper.name

        def arrive(left: Station) -> None:
            fields = *SOURCE_FIELDS, *MODEL_FIELDS, "threshold", "mirror"
            keeper.change(**{it: getattr(left, it) for it in fields})
            action()
            self._toasts.tell(f"Watching in “{keeper.name}”, so that “{name}” stays as it is.")

        if self.runner.is_on:
            words = f"“{name}” is running. To watch this in another station, it has to stop."
            self._toasts.tell(words, Offer("Stop it and watch", partial(keeper.open_spare, arrive)))
        else:
            keeper.open_spare(arrive)

    def _hold_class_key(self, event: QKeyEvent, *, is_down: bool) -> bool:
        key = next((it for it in CLASS_KEYS if ord(it) == event.key()), None)
        if key and not event.isAutoRepeat():
            self._classes.hold_key(key, is_down=is_down)
        return key is not None

    def _connect_project(self) -> None:
        self._classes.field.escaped.connect(self.setFocus)
        self._classes.recorder.changed.connect(self._show_all)
        self._document.totals_changed.connect(self._take_totals)
        self._follower.changed.connect(self._show_controls)
        self._improver.started.connect(self._follower.await_run)
        self._improver.page_wanted.connect(self.page_wanted)
        self._improver.picture_wanted.connect(self.picture_wanted)
        self._saver.saved.connect(self._improver.await_label)
        self._saver.labelling_wanted.connect(self._improver.label_saved)
        self._saver.page_wanted.connect(self.page_wanted)
        self.runner.started.connect(self._saver.begin_group)

    def _take_totals(self) -> None:
        self.stage.colours = self._document.colours_by_name()
        self._show_controls()

    @property
    def _has_class_labels(self) -> bool:
        return self._document.label_kind == LabelKind.CLASSES

    @property
    def _has_frame(self) -> bool:
        return self.stage.result is not None and not self.stage.lost

    def _advice(self) -> str:
        return "" if self._has_class_labels else NO_MODEL

    def _expects_boxes(self) -> bool:
        return not self._has_class_labels

    def _banner(self) -> Banner | None:
        info = self._classes.recorder.recording
        return Banner(f"Recording {info.name}", QColor(theme.DARK.bad)) if info else None

    def _show_scene(self) -> None:
        result = self.stage.result
        self._classes.take_frame(result.frame if result and self._has_frame else None)
        super()._show_scene()

    def _exported(self) -> Path | None:
        return view.run.folder if (view := self._follower.chosen) else None

    def _show_controls(self) -> None:
        super()._show_controls()
        run, has_model = self._follower.chosen, self.station.model is not None
        self.models.follow.setVisible(bool(run and run.state.is_active))
        self._improver.use(run, is_recording=self._classes.recorder.is_busy)
        self._export.setVisible(run is not None)
        self._teaching.refresh(has_model=has_model, has_room=not (has_model and self._has_boxes))
        has_classes = self._has_class_labels
        if self._player.has_ended or not self.runner.is_on:
            self._classes.recorder.stop()
        self._save.setEnabled(self._has_frame)
        self._save.setVisible(not has_classes or has_model)
        self._save.set_primary(self.runner.is_on and not has_classes)
        self._save_empty.setEnabled(self._has_frame and not has_classes)
        self._save_empty.setVisible(not has_classes)

    def _store(self, is_empty: bool) -> None:
        if result := self.stage.result:
            self._saver.save(result, self.settings, is_empty=is_empty)
