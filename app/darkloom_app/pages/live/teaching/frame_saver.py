"""Frames that go to the project: those that the user saves, and those that a station collects."""

from datetime import datetime
from functools import partial
from pathlib import PurePath

from PySide6.QtCore import QObject, Signal

from darkloom.live.frame_results import FrameResult, LiveSettings
from darkloom.project.captures import StoredCapture, add_frame
from darkloom.project.edits import Touched
from darkloom.project.edits.bulk_edits import RemovePictures
from darkloom.stations.labelling import add_to_project
from darkloom.vision.video import Frame
from darkloom.wording import counted
from darkloom_app.background import BackgroundTask, post
from darkloom_app.open_project.document import Document
from darkloom_app.pages.live.station.open_station import OpenStation
from darkloom_app.widgets.messages import Offer, Toasts


class FrameSaver(QObject):
    saved = Signal(int)
    """With the id of a picture that waits to be labelled."""
    labelling_wanted = Signal()
    page_wanted = Signal(str)

    def __init__(self, document: Document, station: OpenStation, toasts: Toasts) -> None:
        super().__init__(document)
        self._document, self._station, self._toasts = document, station, toasts
        self._group, self._count, self._is_closed = "", 0, False
        self._last: Frame | None = None

    def begin_group(self) -> None:
        """The frames of one start stay together when splits are made."""
        source, filmed = self._station.source, f"camera {datetime.now():%Y-%m-%d %H.%M.%S}"
        self._group = PurePath(source.name).stem if source and source.is_file else filmed

    def save(self, result: FrameResult, settings: LiveSettings, *, is_empty: bool) -> None:
        if result.frame is self._last:
            offer = Offer("Label", partial(self.page_wanted.emit, "Label"))
            self._toasts.tell("This frame is in the project already.", offer)
            return
        frame = self._last = result.frame
        project, group = self._document.project, self._group
        if is_empty:
            add = partial(add_frame, project, frame.pixels, group, frame.number, is_negative=True)
            BackgroundTask(self, lambda _: add(), self._note_empty, self._lose)
        else:
            suggest = partial(add_to_project, project, result, settings, group, self._model_name)
            BackgroundTask(self, lambda _: suggest(), self._note_saved, self._lose)

    def collect(self, result: FrameResult, settings: LiveSettings) -> None:
        """For the thread of a station's outputs, which may outlast the project."""
        if not self._is_closed:
            project = self._document.project
            stored = add_to_project(project, result, settings, self._group, self._model_name)
            post(self, partial(self._take_in, stored))

    def close(self) -> None:
        self._is_closed = True

    @property
    def _model_name(self) -> str:
        return model.name if (model := self._station.model) else ""

    def _take_in(self, stored: StoredCapture) -> None:
        if not self._is_closed:
            self._document.take_in(stored.touched)
            self.saved.emit(stored.picture_id)

    def _note_saved(self, stored: StoredCapture) -> None:
        self._count += 1
        self._take_in(stored)
        words = f"Saved {counted(self._count, 'frame')} in the project."
        if stored.unknown_classes:
            words += f" It has no class for: {', '.join(stored.unknown_classes)}."
        self._toasts.tell(words, Offer("Label them", self.labelling_wanted.emit))

    def _note_empty(self, picture_id: int) -> None:
        def undo() -> None:
            self._last = None
            self._document.apply(RemovePictures([picture_id]))

        self._document.take_in(Touched({picture_id}, listing=True))
        self._toasts.tell("Saved the frame as one with no objects in it.", Offer("Undo", undo))

    def _lose(self, error: Exception) -> None:
        self._last = None
        self._toasts.warn(error)
