"""Storing frames as pictures of one class, for as long as the user holds its button."""

import math
from collections import deque
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from PySide6.QtCore import QObject, Signal

from darkloom.project.captures import add_class_frame
from darkloom.project.edits import Change, Edit, Touched
from darkloom.project.edits.bulk_edits import RemovePictures
from darkloom.project.records import ClassInfo
from darkloom.vision.video import Frame
from darkloom.wording import counted
from darkloom_app.background import BackgroundTask, TaskHandle
from darkloom_app.open_project.document import Document
from darkloom_app.widgets.messages import Offer, Toasts

INTERVAL_S = 0.12
MOST_WAITING = 8
"""With a slow disk, frames are skipped rather than piled up in memory."""


@dataclass
class _Burst:
    """The frames of one press. Their source group keeps them together when splits are made."""

    info: ClassInfo
    group: str
    last_seconds: float = -math.inf
    picture_ids: list[int] = field(default_factory=list)
    has_failed: bool = False


class ClassRecorder(QObject):
    """Lives on the window's thread, and stores one frame at a time on another."""

    changed = Signal()

    def __init__(self, document: Document, toasts: Toasts) -> None:
        super().__init__(document)
        self._document, self._toasts = document, toasts
        self._burst: _Burst | None = None
        self._queue: deque[tuple[_Burst, Frame | None]] = deque()
        """None marks the end of a burst."""
        self._storing = TaskHandle()

    @property
    def recording(self) -> ClassInfo | None:
        return self._burst.info if self._burst else None

    @property
    def is_busy(self) -> bool:
        return bool(self._burst or self._storing.running)

    def start(self, info: ClassInfo, frame: Frame) -> None:
        """The frame on show is the first, so that a click is enough for one picture."""
        self.stop()
        when = f"{datetime.now():%Y-%m-%d %H.%M.%S.%f}"[:-3]
        self._burst = _Burst(info, f"camera {when}", frame.seconds)
        self._enqueue(self._burst, frame)
        self.changed.emit()

    def offer(self, frame: Frame) -> None:
        burst, has_room = self._burst, len(self._queue) < MOST_WAITING
        if burst and has_room and abs(frame.seconds - burst.last_seconds) >= INTERVAL_S:
            burst.last_seconds = frame.seconds
            self._enqueue(burst, frame)

    def stop(self) -> None:
        burst, self._burst = self._burst, None
        if burst:
            self._enqueue(burst, None)
            self.changed.emit()

    def _enqueue(self, burst: _Burst, frame: Frame | None) -> None:
        self._queue.append((burst, frame))
        self._work()

    def _work(self) -> None:
        while self._queue and not self._storing.running:
            burst, frame = self._queue.popleft()
            if frame is None:
                self._finish(burst)
            elif not burst.has_failed:
                self._store(burst, frame)

    def _store(self, burst: _Burst, frame: Frame) -> None:
        def note(picture_id: int | None) -> None:
            if picture_id is not None:
                burst.picture_ids.append(picture_id)
                self._document.take_in(Touched())  # The totals follow. The listing waits.
            self._work()

        def fail(error: Exception) -> None:
            burst.has_failed = True
            self._toasts.warn(error)
            self.stop() if burst is self._burst else self._work()

        place = self._document.project, frame.pixels, burst.group, len(burst.picture_ids)
        self._storing = BackgroundTask(
            self, lambda _: add_class_frame(*place, burst.info.id), note, fail
        )

    def _finish(self, burst: _Burst) -> None:
        if ids := burst.picture_ids:
            undo = RemovePictures(ids)
            self._document.adopt(Change(undo, Touched(set(ids), listing=True)))
            words = f"Recorded {counted(len(ids), 'picture')} of “{burst.info.name}”."
            self._toasts.tell(words, Offer("Undo", partial(self._undo, undo)))
        elif not burst.has_failed:
            self._toasts.tell("That very picture has a class already. Show something new.")
        self.changed.emit()

    def _undo(self, edit: Edit) -> None:
        if self._document.last_undo is edit:
            self._document.undo()
        else:
            self._document.apply(edit)
