"""Choosing what to watch, and what to watch it with."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFileDialog, QWidget

from darkloom.errors import DarkloomError, FileError
from darkloom.models.files import find_model
from darkloom.progress import OnProgress
from darkloom.vision.video import VIDEO_SUFFIXES, Camera, Source, list_cameras
from darkloom_app.log import log
from darkloom_app.run_watch import RunWatch
from darkloom_app.tasks import Task
from darkloom_app.widgets.controls import Button, Choice
from darkloom_app.widgets.layout import STRETCH, column, row, section

if TYPE_CHECKING:
    from darkloom.inference.detector import Detector


@dataclass(frozen=True)
class Model:
    """A run's folder, or a cfg with its other files."""

    path: Path
    weights: Path | None = None
    names: Path | None = None

    def load(self, on_progress: OnProgress) -> "Detector":
        on_progress("Loading the model", 0, 0)
        # Here, because the engine takes seconds to import.
        from darkloom.inference.detector import Detector
        from darkloom.kernels.devices import prepare

        detector = Detector.load(self.path, self.weights, self.names)
        prepare("auto", on_progress)
        return detector


class _Picker(QWidget):
    chosen = Signal()

    def _lay_out(self, title: str, opener: Button) -> None:
        self._choice = Choice(title, self.chosen.emit)
        self.setLayout(column(row(section(title), STRETCH, opener), self._choice, gap=4))

    def _ask_for_file(self, title: str, kinds: str, near: Path | str = "") -> Path | None:
        name, _ = QFileDialog.getOpenFileName(self, title, str(near), f"{kinds};;All files (*)")
        return Path(name) if name else None


class SourcePicker(_Picker):
    listed = Signal()

    def __init__(self, videos: list[Path]) -> None:
        super().__init__()
        self.cameras: list[Camera] | None = None
        self._videos = videos
        self._looking: Task[list[Camera]] | None = None
        self._lay_out("Source", Button("Open video…", self.ask_for_video, look="link"))
        self._offer()

    @property
    def source(self) -> Source | None:
        source: Source | None = self._choice.value
        return source

    def look_for_cameras(self) -> None:
        if not (self._looking and self._looking.running):
            self._looking = Task(self, lambda _: list_cameras(), self._take_cameras, self._fail)

    def ask_for_video(self) -> None:
        patterns = " ".join(f"*{suffix}" for suffix in VIDEO_SUFFIXES)
        if path := self._ask_for_file("Open a video", f"Videos ({patterns})"):
            self.open_video(path)

    def open_video(self, path: Path) -> None:
        self._videos = list(dict.fromkeys([*self._videos, path]))
        self._offer()
        self._choice.choose(path)
        self.chosen.emit()

    def _take_cameras(self, cameras: list[Camera]) -> None:
        if cameras != self.cameras:
            self.cameras = cameras
            self._offer()
            self.listed.emit()

    def _fail(self, error: Exception) -> None:
        if self.cameras is None:
            log.warning("The cameras could not be listed.", exc_info=error)
        self._take_cameras([])

    def _offer(self) -> None:
        sources: list[Source] = [*(self.cameras or ()), *self._videos]
        self._choice.offer([(source.name, source) for source in sources] or [("No camera", None)])


class ModelPicker(_Picker):
    """A run that is new becomes the choice."""

    def __init__(self, runs: RunWatch) -> None:
        super().__init__()
        self._runs = runs
        self._opened: list[Model] = []
        self._newest: Model | None = None
        self._lay_out("Model", Button("Open model…", self._ask_for_model, look="link"))
        runs.changed.connect(self._offer)
        self._offer()

    @property
    def model(self) -> Model | None:
        model: Model | None = self._choice.value
        return model

    def choose(self, model: Model) -> None:
        self._choice.choose(model)

    def _ask_for_model(self) -> None:
        if not (cfg := self._ask_for_file("Choose the model’s cfg", "Darknet cfg (*.cfg)")):
            return
        likely = cfg.with_suffix(".weights")
        near = likely if likely.is_file() else cfg.parent
        if not (weights := self._ask_for_file("Choose its weights", "Weights (*.weights)", near)):
            return
        names = None
        if _has_several_lists_of_names(cfg, weights):
            names = self._ask_for_file("Choose its class names", "Names (*.names)", cfg.parent)
        model = Model(cfg, weights, names)
        self._opened = list(dict.fromkeys([*self._opened, model]))
        self._offer()
        self._choice.choose(model)
        self.chosen.emit()

    def _offer(self) -> None:
        runs = [(view.title, Model(view.run.folder)) for view in self._runs.usable]
        opened = [((model.weights or model.path).name, model) for model in self._opened]
        self._choice.offer([*runs, *opened, ("No model", None)])
        if runs and runs[0][1] != self._newest:
            self._newest = runs[0][1]
            self._choice.choose(self._newest)
            self.chosen.emit()


def _has_several_lists_of_names(cfg: Path, weights: Path) -> bool:
    try:
        find_model(cfg, weights)
    except DarkloomError as error:
        return isinstance(error, FileError) and error.path == cfg and cfg != weights
    return False
