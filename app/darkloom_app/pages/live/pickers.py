"""Choosing what to watch, and what to watch it with."""

from dataclasses import dataclass, replace
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QInputDialog, QWidget

from darkloom.errors import DarkloomError, FileError
from darkloom.models import zoo
from darkloom.models.files import find_model, is_onnx
from darkloom.vision.video import (
    USUAL_CAMERA_SIZE,
    VIDEO_SUFFIXES,
    Camera,
    Size,
    Source,
    Stream,
    list_cameras,
)
from darkloom_app.background import TaskSlot
from darkloom_app.log import log
from darkloom_app.pages.onnx_files import titled
from darkloom_app.widgets.controls import Button, Choice, Tick
from darkloom_app.widgets.file_dialogs import ask_for_file
from darkloom_app.widgets.layout import STRETCH, column, row, section

ADDRESS_REQUEST = (
    "The address of a network camera, such as rtsp://user:password@host/path.\n"
    "It is forgotten when the project is closed."
)


@dataclass(frozen=True)
class ModelChoice:
    """A run's folder, an ONNX file, a pretrained model's name, or a cfg with its other files."""

    path: Path
    weights: Path | None = None
    names: Path | None = None
    is_run: bool = False

    @property
    def name(self) -> str:
        return (self.weights or self.path).name


class _Picker(QWidget):
    chosen = Signal()

    def _lay_out(self, title: str, openers: list[Button], *below: QWidget) -> None:
        self._choice = Choice(title, self.chosen.emit)
        top = row(section(title), STRETCH, *openers, gap=4)
        self.setLayout(column(top, self._choice, row(*below), gap=4))

    def _ask_for_file(self, title: str, kinds: str, near: Path | None = None) -> Path | None:
        return ask_for_file(self, title, f"{kinds};;All files (*)", near)


class SourcePicker(_Picker):
    listed = Signal()

    def __init__(self, videos: list[Path]) -> None:
        super().__init__()
        self.cameras: list[Camera] | None = None
        self._others: list[Source] = [*videos]
        self._sizes: dict[Camera, Size] = {}
        self._looking = TaskSlot(self, self._fail)
        self.mirror, self._size = Tick("Mirror"), Choice("Resolution", self._take_size)
        video = Button("Open video…", self.ask_for_video, look="link")
        stream = Button("Stream…", self._ask_for_stream, look="link")
        self._lay_out("Source", [video, stream], self.mirror, self._size)
        self.show_sizes((), USUAL_CAMERA_SIZE)
        self._offer()

    @property
    def source(self) -> Source | None:
        source: Source | None = self._choice.value
        if isinstance(source, Camera):
            return replace(source, size=self._sizes.get(source, source.size))
        return source

    def show_sizes(self, sizes: tuple[Size, ...], present: Size) -> None:
        """Only a camera that is on tells which it has."""
        self._size.offer([(f"{width} × {height}", (width, height)) for width, height in sizes])
        self._size.choose(present)
        self._size.setVisible(bool(sizes))

    def look_for_cameras(self) -> None:
        if not self._looking.running:
            self._looking.start(lambda _: list_cameras(), self._take_cameras)

    def ask_for_video(self) -> None:
        patterns = " ".join(f"*{suffix}" for suffix in VIDEO_SUFFIXES)
        if path := self._ask_for_file("Open a video", f"Videos ({patterns})"):
            self.open_video(path)

    def open_video(self, source: Source) -> None:
        self._others = list(dict.fromkeys([*self._others, source]))
        self._offer()
        self._choice.choose(source)
        self.chosen.emit()

    def _ask_for_stream(self, request: str = ADDRESS_REQUEST, typed: str = "") -> None:
        address, accepted = QInputDialog.getText(self, "Open a stream", request, text=typed)
        if accepted:
            try:
                self.open_video(Stream.at(address))
            except DarkloomError as error:
                self._ask_for_stream(str(error), address)

    def _take_size(self) -> None:
        self._sizes[self._choice.value] = self._size.value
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
        sources = list(dict.fromkeys([*(self.cameras or ()), *self._others]))
        names = [source.name for source in sources]
        titles = [
            f"{name} ({names[:place].count(name) + 1})" if name in names[:place] else name
            for place, name in enumerate(names)
        ]
        self._choice.offer([*zip(titles, sources, strict=True)] or [("No camera", None)])


class ModelPicker(_Picker):
    def __init__(self) -> None:
        super().__init__()
        self._runs: list[tuple[str, ModelChoice]] = []
        self._opened: list[ModelChoice] = []
        self._files: list[Path] = []
        self.follow = Tick("Follow its training", ticked=True)
        self.follow.setToolTip("Swap in the run’s best weights each time that they get better.")
        opener = Button("Open model…", self._ask_for_model, look="link")
        self._lay_out("Model", [opener], self.follow)
        self.follow.hide()
        self._offer()

    @property
    def model(self) -> ModelChoice | None:
        model: ModelChoice | None = self._choice.value
        return model

    def choose(self, model: ModelChoice) -> None:
        self._choice.choose(model)
        self.chosen.emit()

    def open_model(self, model: ModelChoice) -> None:
        self._opened = list(dict.fromkeys([*self._opened, model]))
        self._offer()
        self.choose(model)

    def offer_runs(self, runs: list[tuple[str, ModelChoice]]) -> None:
        """Newest first. One that is new becomes the choice."""
        before, known, self._runs = self.model, [model for _, model in self._runs], runs
        self._offer()
        if runs and runs[0][1] not in known:
            self.choose(runs[0][1])
        elif self.model != before:
            self.chosen.emit()

    def offer_files(self, files: list[Path]) -> None:
        """The project's ONNX files. The one in use stays, even if the project has forgotten it."""
        self._files = files
        if (model := self.model) and is_onnx(model.path) and model.path not in files:
            self._opened = list(dict.fromkeys([*self._opened, model]))
        self._offer()

    def _ask_for_model(self) -> None:
        path = self._ask_for_file("Choose a model", "ONNX model or Darknet cfg (*.onnx *.cfg)")
        if path and is_onnx(path):
            self.open_model(ModelChoice(path))
        elif path:
            self._ask_for_weights(path)

    def _ask_for_weights(self, cfg: Path) -> None:
        likely = cfg.with_suffix(".weights")
        near = likely if likely.is_file() else cfg.parent
        if not (weights := self._ask_for_file("Choose its weights", "Weights (*.weights)", near)):
            return
        names = None
        if _has_several_lists_of_names(cfg, weights):
            names = self._ask_for_file("Choose its class names", "Names (*.names)", cfg.parent)
        self.open_model(ModelChoice(cfg, weights, names))

    def _offer(self) -> None:
        paths = dict.fromkeys([*self._files, *(it.path for it in self._opened if is_onnx(it.path))])
        opened = [(title, ModelChoice(path)) for title, path in titled([*paths])]
        opened += [(model.name, model) for model in self._opened if not is_onnx(model.path)]
        ready = [(f"Pretrained: {name}", ModelChoice(Path(name))) for name in zoo.index().models]
        self._choice.offer([*self._runs, *opened, ("No model", None), *ready])


def _has_several_lists_of_names(cfg: Path, weights: Path) -> bool:
    try:
        find_model(cfg, weights)
    except DarkloomError as error:
        return isinstance(error, FileError) and error.path == cfg and cfg != weights
    return False
