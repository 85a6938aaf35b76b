"""Drawing corner by corner, or freehand: a polygon, or an area or a line that changes a shape."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QPainter, QPolygonF

from darkloom.vision.shapes import Polygon, Ring
from darkloom_app.widgets import marks
from darkloom_app.widgets.grips import REACH, clamped
from darkloom_app.widgets.painting import faded
from darkloom_app.widgets.tools import Pointer, Tool

if TYPE_CHECKING:
    from darkloom_app.widgets.canvas import Canvas

TRACE_STEP = 14
"""Screen pixels between the corners that a drag leaves."""
HOW = "Enter finishes, Backspace takes one back, Esc cancels."


class PolygonTool(Tool):
    def __init__(self, canvas: "Canvas") -> None:
        super().__init__(canvas)
        self.corners: list[QPointF] = []
        self._pointer: QPointF | None = None
        self._is_tracing = False

    @property
    def is_busy(self) -> bool:
        return bool(self.corners)

    @property
    def takes_undo(self) -> bool:
        return self.is_busy

    @property
    def hint(self) -> str:
        return f"Click each corner, or drag to trace. {HOW}" if self.corners else ""

    def press(self, pointer: Pointer) -> None:
        if not self.is_busy:
            self.canvas.select([])
        at = self._pointer = self.placed(pointer.at)
        if not pointer.is_left:
            del self.corners[-1:]
        elif self.closes_at(at):
            self.finish()
        elif not (self.corners and self.is_near(at, self.corners[-1])):
            self.corners.append(at)
            self._is_tracing = True

    def move(self, pointer: Pointer | None) -> None:
        at = self._pointer = self.placed(pointer.at) if pointer else None
        is_tracing = self._is_tracing and self.corners
        if is_tracing and at is not None and not self.is_near(at, self.corners[-1], TRACE_STEP):
            self.corners.append(at)

    def release(self, pointer: Pointer) -> None:
        """A trace that comes back to its start is complete."""
        was_tracing, self._is_tracing = self._is_tracing, False
        at, corners = self.placed(pointer.at), self.corners
        if was_tracing and len(corners) > 3 and self.is_near(at, corners[0], REACH):
            self.finish()

    def key(self, name: str) -> bool:
        if not self.is_busy or name not in ("Del", "Ctrl+Z", "Enter"):
            return False
        if name == "Enter":
            self.finish()
        else:
            del self.corners[-1:]
        return True

    def paint(self, painter: QPainter) -> None:
        if not self.corners:
            return
        to_screen, closes = self.canvas.to_screen, False
        line = list(self.corners)
        if self._pointer is not None:
            closes = len(line) > 2 and self.is_near(self._pointer, line[0], REACH)
            line.append(line[0] if closes else self._pointer)
        self.paint_sketch(painter, line)
        marks.paint_dots(painter, map(to_screen.map, self.corners[1:]), 3)
        marks.paint_dots(painter, [to_screen.map(line[0])], 7 if closes else marks.DOT_RADIUS)

    def paint_sketch(self, painter: QPainter, line: list[QPointF]) -> None:
        colour, to_screen = self.canvas.pen[0], self.canvas.to_screen
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(faded(colour, 50))
        painter.drawPolygon(to_screen.map(QPolygonF(line)))
        marks.paint_line(painter, line, to_screen, colour)

    def reset(self) -> None:
        self.corners, self._is_tracing = [], False

    def settle(self) -> None:
        polygon = self.polygon()
        self.reset()
        if polygon:
            self.canvas.deliver(polygon)

    def interrupt(self) -> None:
        self._is_tracing = False

    def finish(self) -> None:
        if self.polygon():
            self.settle()
        else:
            self.canvas.refused.emit("A polygon needs three corners that are not in a line.")

    def placed(self, at: QPointF) -> QPointF:
        return clamped(at, self.canvas.bounds)

    def closes_at(self, at: QPointF) -> bool:
        """On the first corner or, as in a double-click, on the last."""
        corners = self.corners
        return len(corners) > 2 and (
            self.is_near(at, corners[0], REACH) or self.is_near(at, corners[-1])
        )

    def polygon(self) -> Polygon | None:
        return Polygon.from_parts([[[corner.toTuple() for corner in self.corners]]])


class AreaTool(PolygonTool):
    """For `Canvas.borrow_tool`: one polygon, which is no label of its own."""

    def __init__(self, canvas: "Canvas", purpose: str, take: Callable[[Polygon], object]) -> None:
        super().__init__(canvas)
        self._purpose, self._take = purpose, take

    @property
    def is_busy(self) -> bool:
        return True

    @property
    def hint(self) -> str:
        return f"Click the corners of {self._purpose}. {HOW}"

    def paint_sketch(self, painter: QPainter, line: list[QPointF]) -> None:
        marks.paint_line(painter, [*line, line[0]], self.canvas.to_screen, marks.WHITE)

    def settle(self) -> None:
        polygon = self.polygon()
        self.canvas.borrow_tool(None)
        if polygon:
            self._take(polygon)


class LineTool(PolygonTool):
    """For `Canvas.borrow_tool`: one line. It ends with a drag, or else as a polygon does."""

    def __init__(self, canvas: "Canvas", take: Callable[[Ring], object]) -> None:
        super().__init__(canvas)
        self._take = take
        self._first_press: QPointF | None = None

    @property
    def is_busy(self) -> bool:
        return True

    @property
    def hint(self) -> str:
        return f"Drag right across the shape, or click corners. {HOW}"

    def press(self, pointer: Pointer) -> None:
        self._first_press = pointer.at if pointer.is_left and not self.corners else None
        super().press(pointer)

    def release(self, pointer: Pointer) -> None:
        start, self._is_tracing = self._first_press, False
        if start is not None and not self.is_near(pointer.at, start, TRACE_STEP):
            self.corners.append(pointer.at)
            self.finish()

    def paint_sketch(self, painter: QPainter, line: list[QPointF]) -> None:
        marks.paint_line(painter, line, self.canvas.to_screen, marks.WHITE)

    def settle(self) -> None:
        self.canvas.borrow_tool(None)

    def finish(self) -> None:
        line = np.array([corner.toTuple() for corner in self.corners])
        self.settle()
        if len(line) > 1:
            self._take(line)

    def placed(self, at: QPointF) -> QPointF:
        return at

    def closes_at(self, at: QPointF) -> bool:
        return len(self.corners) > 1 and self.is_near(at, self.corners[-1])
