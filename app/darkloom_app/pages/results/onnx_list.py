"""The project's ONNX files, as Results lists them beside its runs."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from darkloom.project.onnx_models import adopt_onnx, forget_onnx, listed_path, onnx_models
from darkloom.project.project import Project
from darkloom_app.background import BackgroundTask
from darkloom_app.pages.onnx_files import ask_for_onnx, titled
from darkloom_app.widgets.messages import Toasts


class Stamp(NamedTuple):
    """A file that is exported again gets another."""

    bytes: int
    modified_ns: int


class OnnxList(QObject):
    changed = Signal()
    opened = Signal(object)
    """With the path of a file that the user has just chosen, once it is listed."""

    def __init__(self, page: QWidget, project: Project, toasts: Toasts) -> None:
        super().__init__(page)
        self._page, self._project, self._toasts = page, project, toasts
        self._stamps: dict[Path, Stamp | None] = {}

    @property
    def titled(self) -> list[tuple[str, Path]]:
        return titled([*self._stamps])

    def stamp(self, path: Path) -> Stamp | None:
        """None for a file that is missing."""
        return self._stamps.get(path)

    def refresh(self) -> None:
        stamps = {path: _stamp(path) for path in onnx_models(self._project)}
        if stamps != self._stamps:
            self._stamps = stamps
            self.changed.emit()

    def ask(self) -> None:
        if path := ask_for_onnx(self._page):
            adopt = partial(adopt_onnx, self._project, path)
            self._toasts.run("Loading the model", adopt, lambda _: self._show(path))

    def remove(self, path: Path) -> None:
        """The file itself stays."""
        forget = partial(forget_onnx, self._project, path)
        BackgroundTask(self, lambda _: forget(), lambda _: self.refresh(), self._toasts.warn)

    def _show(self, path: Path) -> None:
        self.refresh()
        self.opened.emit(listed_path(self._project, path))


def _stamp(path: Path) -> Stamp | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return Stamp(status.st_size, status.st_mtime_ns)
