"""Drawing a rotated box: one side, and then its width."""

import math

from PySide6.QtCore import QLineF, QPointF
from PySide6.QtGui import QPainter

from darkloom.vision.shapes import RotatedBox
from darkloom_app.widgets import marks
from darkloom_app.widgets.tools import Pointer, Tool


class RotatedBoxTool(Tool):
    _corners: tuple[QPointF, ...] = ()
    _pointer = QPointF()

    @property
    def is_busy(self) -> bool:
        return bool(self._corners)

    @property
    def takes_undo(self) -> bool:
        return self.is_busy

    @property
    def hint(self) -> str:
        steps = "Go along one side, to the next corner.", "Click on the opposite side."
        return f"{steps[len(self._corners) - 1]} Esc cancels." if self._corners else ""

    def press(self, pointer: Pointer) -> None:
        self.move(pointer)
        if not pointer.is_left:
            self._corners = self._corners[:-1]
        elif not self._corners:
            self.canvas.select([])
            self._corners = (pointer.at,)

    def move(self, pointer: Pointer | None) -> None:
        self._pointer = pointer.at if pointer else self._pointer

    def release(self, pointer: Pointer) -> None:
        self.move(pointer)
        if pointer.is_left and self._corners:
            self._place()

    def key(self, name: str) -> bool:
        if not self._corners or name not in ("Del", "Ctrl+Z", "Enter"):
            return False
        if name == "Enter":
            self._place()
        else:
            self._corners = self._corners[:-1]
        return True

    def paint(self, painter: QPainter) -> None:
        if self._corners:
            if box := self._box():
                self.paint_preview(painter, box)
            else:
                line = [*self._corners, self._pointer][:2]
                marks.paint_line(painter, line, self.canvas.to_screen, self.canvas.pen[0])
            marks.paint_dots(painter, map(self.canvas.to_screen.map, self._corners))

    def reset(self) -> None:
        self._corners = ()

    def _place(self) -> None:
        if box := self._box():
            self.reset()
            self.canvas.deliver(box)
        elif len(self._corners) == 1 and not self.is_near(self._corners[0], self._pointer):
            self._corners += (self._pointer,)

    def _box(self) -> RotatedBox | None:
        if len(self._corners) < 2:
            return None
        side = QLineF(self._corners[0], self._corners[1])
        across = QPointF(-side.dy(), side.dx()) / side.length()
        depth = QPointF.dotProduct(self._pointer - side.p1(), across)
        x, y = (side.center() + across * (depth / 2)).toTuple()
        angle = math.remainder(math.degrees(math.atan2(side.dy(), side.dx())), 180)
        box = RotatedBox(x, y, side.length(), abs(depth), angle)
        return box if self.is_sizeable(box.width, box.height) else None
