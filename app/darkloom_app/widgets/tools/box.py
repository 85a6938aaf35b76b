"""Drawing an upright box, with one drag."""

from PySide6.QtCore import QPointF
from PySide6.QtGui import QPainter

from darkloom.vision.boxes import Box
from darkloom_app.widgets.tools import Pointer, Tool


class BoxTool(Tool):
    _start: Pointer | None = None
    _box: Box | None = None

    @property
    def is_busy(self) -> bool:
        return self._start is not None

    def press(self, pointer: Pointer) -> None:
        if pointer.is_left:
            self.canvas.select([])
            self._start, self._box = pointer, None

    def move(self, pointer: Pointer | None) -> None:
        if self._start and pointer and (self._box or not self.is_near(self._start.at, pointer.at)):
            corners = *self._start.at.toTuple(), *pointer.at.toTuple()
            self._box = Box.between(*corners).clipped(*self.canvas.bounds.size().toTuple())

    def release(self, pointer: Pointer) -> None:
        if not (pointer.is_left and (start := self._start)):
            return
        self.move(pointer)
        box = self._box
        self.reset()
        if box and self.is_sizeable(box.width, box.height):
            self.canvas.deliver(box)
        elif box is None and start.is_second_click:
            self.double_click(start.at)

    def double_click(self, at: QPointF) -> None:
        self.canvas.stamped.emit(at)

    def paint(self, painter: QPainter) -> None:
        if self._box:
            self.paint_preview(painter, self._box)

    def reset(self) -> None:
        self._start = self._box = None

    def interrupt(self) -> None:
        self.reset()
