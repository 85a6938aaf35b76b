"""Choosing what to watch, and what to watch it with. The station's own choice is always listed."""

import os
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from darkloom.errors import DarkloomError, FileError
from darkloom.models import zoo
from darkloom.models.files import find_model, is_onnx
from darkloom.stations.keychain import Keychain
from darkloom.stations.remotes import Remote
from darkloom.vision.video import VIDEO_SUFFIXES, Camera, Size, list_cameras
from darkloom_app.background import TaskSlot
from darkloom_app.log import log
from darkloom_app.pages.live.outputs.remote_dialogs import ask_stream
from darkloom_app.pages.live.station.choices import ModelChoice, SourceChoice
from darkloom_app.pages.live.station.open_station import OpenStation
from darkloom_app.pages.onnx_files import titled
from darkloom_app.widgets.controls import Button, Choice, Text, Tick
from darkloom_app.widgets.file_dialogs import ask_for_file
from darkloom_app.widgets.layout import STRETCH, column, row, section
from darkloom_app.widgets.messages import Toasts


def ask_for_video_file(parent: QWidget, title: str) -> Path | None:
    patterns = " ".join(f"*{suffix}" for suffix in VIDEO_SUFFIXES)
    return ask_for_file(parent, title, f"Videos ({patterns});;All files (*)")


class _Picker(QWidget):
    def _lay_out(
        self, title: str, on_choose: Callable[[], object], openers: list[Button], *below: QWidget
    ) -> None:
        self._choice = Choice(title, on_choose)
        top = row(section(title), STRETCH, *openers, gap=4)
        self.setLayout(column(top, self._choice, row(*below), gap=4))

    def _ask_for_file(self, title: str, kinds: str, near: Path | None = None) -> Path | None:
        return ask_for_file(self, title, f"{kinds};;All files (*)", near)


class SourcePicker(_Picker):
    chosen = Signal(object)
    """With the `SourceChoice`, which the station does not have yet."""
    listed = Signal()

    def __init__(
        self, station: OpenStation, videos: list[Path], toasts: Toasts, keychain: Keychain
    ) -> None:
        super().__init__()
        self.cameras: list[Camera] | None = None
        self._station, self._toasts, self._keychain = station, toasts, keychain
        self._videos = [SourceChoice(station.saved.stored(it)) for it in videos]
        self._opened: list[SourceChoice] = []
        self._missing: SourceChoice | None = None
        self._looking, self._checking = TaskSlot(self, self._fail), TaskSlot(self, toasts.warn)
        self._mirror = Tick("Mirror", lambda: station.change(mirror=self._mirror.isChecked()))
        self._size = Choice("Resolution", lambda: station.change(camera_size=self._size.value))
        video = Button("Open video…", self.ask_for_video, look="link")
        stream = Button("Stream…", self._ask_for_stream, look="link")
        self._lay_out("Source", self._take_choice, [video, stream], self._mirror, self._size)
        self.show_sizes((), (0, 0))

    @property
    def source(self) -> SourceChoice | None:
        """The station's, or else the likeliest, which becomes the station's once it is started."""
        cameras = map(SourceChoice.of_camera, self.cameras or ())
        return self._station.source or next(iter([*self._videos, *cameras]), None)

    @property
    def is_missing(self) -> bool:
        source = self._station.source
        if source and source.is_camera:
            return self.cameras is not None and not source.camera_among(self.cameras)
        return source is not None and source == self._missing

    def refresh(self) -> None:
        own, cameras = self._station.source, self.cameras or []
        in_use = own.camera_among(cameras) if own else None
        listed = [own if it == in_use else SourceChoice.of_camera(it) for it in cameras]
        sources = [it for it in dict.fromkeys([*listed, *self._videos, *self._opened, own]) if it]
        names, options = [it.name for it in sources], []
        for place, (name, source) in enumerate(zip(names, sources, strict=True)):
            title = f"{name} ({names[:place].count(name) + 1})" if name in names[:place] else name
            is_missing = source == own and self.is_missing
            options.append((f"{title} (missing)" if is_missing else title, source))
        self._choice.offer(options or [("No camera", None)])
        self._choice.choose(self.source)
        self._mirror.setChecked(self._station.station.mirror)

    def show_sizes(self, sizes: tuple[Size, ...], present: Size) -> None:
        """Only a camera that is on tells which it has."""
        self._size.offer([(f"{width} × {height}", (width, height)) for width, height in sizes])
        self._size.choose(present)
        self._size.setVisible(bool(sizes))

    def look_for_cameras(self) -> None:
        if not self._looking.running:
            self._looking.start(lambda _: list_cameras(), self._take_cameras)

    def look_for_video(self) -> None:
        """Whether the station's is still there. One on another machine is not touched."""
        saved, source = self._station.saved, self._station.source
        if source and source.is_file and not (saved.source_contacts or self._checking.running):
            self._checking.start(
                lambda _: None if os.path.exists(saved.located(source.source)) else source,  # noqa: PTH110
                self._take_missing,
            )

    def ask_for_video(self) -> None:
        if path := ask_for_video_file(self, "Open a video"):
            self.open_video(path)

    def open_video(self, path: Path) -> None:
        self._open(SourceChoice(self._station.saved.stored(path)))

    def _ask_for_stream(self) -> None:
        def take(remote: Remote) -> None:
            self._open(SourceChoice(remote.address, remote.password_variable))

        ask_stream(self, self._toasts, self._keychain, self._station.saved, take)

    def _take_choice(self) -> None:
        if source := self._choice.value:
            self._open(source)

    def _open(self, source: SourceChoice) -> None:
        """The one that it replaces stays in the list, as the way back."""
        both = filter(None, (self._station.source, source))
        self._opened = [*dict.fromkeys([*self._opened, *(it for it in both if not it.is_camera)])]
        self._missing = None
        self.chosen.emit(source)
        self.refresh()

    def _take_cameras(self, cameras: list[Camera]) -> None:
        if cameras != self.cameras:
            self.cameras = cameras
            self.refresh()
            self.listed.emit()

    def _take_missing(self, source: SourceChoice | None) -> None:
        if source != self._missing:
            self._missing = source
            self.refresh()
            self.listed.emit()

    def _fail(self, error: Exception) -> None:
        if self.cameras is None:
            log.warning("The cameras could not be listed.", exc_info=error)
        self._take_cameras([])


class ModelPicker(_Picker):
    def __init__(self, station: OpenStation) -> None:
        super().__init__()
        self._station = station
        self._runs: list[tuple[str, ModelChoice]] = []
        self._opened: list[ModelChoice] = []
        self._files: list[Path] = []
        self.follow = Tick("Follow its training", ticked=True)
        self.follow.setToolTip("Swap in the run’s best weights each time that they get better.")
        self.problem = Text(look="warning", wrap=True)
        opener = Button("Open model…", self._ask_for_model, look="link")
        self._lay_out("Model", self._take_choice, [opener], self.follow, self.problem)
        self.follow.hide()
        self.problem.hide()

    @property
    def model(self) -> ModelChoice | None:
        return self._station.model

    def open_model(self, model: ModelChoice | None) -> None:
        """The one that it replaces stays in the list, unless it is on another machine."""
        before = None if self._station.saved.model_contacts else self.model
        self._station.choose_model(model)
        self._opened = [*dict.fromkeys(filter(None, [*self._opened, before, self.model]))]
        self.refresh()

    def offer_runs(self, runs: list[tuple[str, ModelChoice]]) -> None:
        """Newest first."""
        gone = {it for _, it in self._runs} - {it for _, it in runs}
        self._runs, self._opened = runs, [it for it in self._opened if it not in gone]
        self.refresh()

    def offer_files(self, files: list[Path]) -> None:
        """The project's ONNX files."""
        self._files = files
        self.refresh()

    def refresh(self) -> None:
        ready = [(f"Pretrained: {name}", ModelChoice(Path(name))) for name in zoo.index().models]
        known = {None, *(model for _, model in (*self._runs, *ready))}
        every = dict.fromkeys([*map(ModelChoice, self._files), *self._opened, self.model])
        others = [it for it in every if it and it not in known]
        titles = {path: title for title, path in titled([it.path for it in others if it.is_onnx])}
        opened = [(titles.get(it.path, it.name), it) for it in others]
        self._choice.offer([*self._runs, *opened, ("No model", None), *ready])
        self._choice.choose(self.model)

    def _take_choice(self) -> None:
        self.open_model(self._choice.value)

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


def _has_several_lists_of_names(cfg: Path, weights: Path) -> bool:
    try:
        find_model(cfg, weights)
    except DarkloomError as error:
        return isinstance(error, FileError) and error.path == cfg and cfg != weights
    return False
