"""Having SAM encode what is in sight, and the next picture, before anything is clicked."""

from contextlib import suppress
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QObject, QTimer, Signal

from darkloom.assist.assistant import Assistant, view_in_sight
from darkloom.assist.sam import FULL_SIDE, QUICK_SIDE, Encoding
from darkloom.errors import FileError
from darkloom.progress import OnProgress
from darkloom.project.records import PictureInfo
from darkloom.vision.boxes import Box, View
from darkloom.vision.pictures import PictureKey, Pixels
from darkloom_app.background import TaskSlot, give_way
from darkloom_app.pages.label.page import LabelPage
from darkloom_app.widgets.boxes import box_of

SETTLING_MS = 200
_LOOSEST_VIEW = 3
"""A view is kept until its area is so many times that of the one wanted."""


class Sight(NamedTuple):
    key: PictureKey
    view: View
    pixels: Pixels

    @property
    def whole(self) -> "Sight":
        return self._replace(view=self.key.whole)

    def holds(self, box: Box) -> bool:
        return Box(*self.view).contains(*box[:2]) and Box(*self.view).contains(*box[2:])

    def encoding(self, assistant: Assistant) -> Encoding:
        """The best that there is. If there is none, this waits for the quick one."""
        best = assistant.kept(self.key, self.view, FULL_SIDE)
        return best or assistant.encoding(self.key, self.view, QUICK_SIDE, self.pixels)


class ViewEncoder(QObject):
    failed = Signal(Exception)

    def __init__(self, page: LabelPage, assistant: Assistant) -> None:
        super().__init__(page)
        self._page, self._assistant = page, assistant
        self._sight: Sight | None = None
        self._encoding = TaskSlot(self, self.failed.emit)
        self._settling = QTimer(self, singleShot=True, interval=SETTLING_MS)
        self._settling.timeout.connect(self._encode)

    @property
    def sight(self) -> Sight | None:
        canvas, picture = self._page.canvas, self._page.picture
        if not (picture and canvas.picture):
            return None
        key, pixels, last = picture.key, canvas.picture.pixels, self._sight
        shown = box_of(canvas.in_sight).clipped(*key.size)
        view = view_in_sight(shown, key.size)
        if not (last and last.key == key and last.pixels is pixels and _serves(last, shown, view)):
            self._sight = Sight(key, view, pixels)
        return self._sight

    @property
    def is_settling(self) -> bool:
        """The user is still zooming, panning or leafing through the pictures."""
        return self._settling.isActive()

    @property
    def is_ready(self) -> bool:
        it, sides = self.sight, (FULL_SIDE, QUICK_SIDE)
        return it is not None and any(self._assistant.kept(it.key, it.view, side) for side in sides)

    def follow(self) -> None:
        self._encoding.cancel()
        self._settling.start()

    def stop(self) -> None:
        self._encoding.cancel()
        self._settling.stop()

    def _encode(self) -> None:
        if (sight := self.sight) and self._page.isVisible():
            work = partial(self._work, sight, self._page.upcoming())
            self._encoding.start(work, lambda _: None, lambda *_: self._page.canvas.update())

    def _work(self, sight: Sight, upcoming: PictureInfo | None, on_progress: OnProgress) -> None:
        give_way()
        sight.encoding(self._assistant)
        on_progress("Refining", 0, 0)
        self._assistant.encoding(sight.key, sight.view, FULL_SIDE, sight.pixels)
        on_progress("Encoding ahead", 0, 0)
        with suppress(FileError):  # The editor says so once that picture is reached.
            if upcoming:
                self._assistant.encoding(upcoming.key, upcoming.key.whole, FULL_SIDE)


def _serves(sight: Sight, shown: Box, wanted: View) -> bool:
    return sight.holds(shown) and Box(*sight.view).area <= _LOOSEST_VIEW * Box(*wanted).area
