"""Gestures on the shapes that are there. Each previews itself, and has its effect on release."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QTransform

from darkloom.vision.boxes import Box
from darkloom.vision.reshaping import Refusal, rebuilt, with_vertex
from darkloom.vision.shapes import Part, RotatedBox
from darkloom_app.widgets import marks
from darkloom_app.widgets.boxes import Figure, box_of, paint_path, paint_shapes, path_through
from darkloom_app.widgets.grips import Grip, VertexGrip, clamped, leeway
from darkloom_app.widgets.tools import CLICK_SLACK, Pointer

if TYPE_CHECKING:
    from darkloom_app.widgets.canvas import Canvas

DELETING = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier
"""With either, a click on a vertex deletes it."""


class Drag:
    def __init__(self, canvas: "Canvas", start: Pointer, figures: list[Figure]) -> None:
        self.canvas, self.start, self.figures = canvas, start, figures
        self.has_moved = False
        self._keys = {figure.key for figure in figures}

    @property
    def moving(self) -> Collection[int]:
        """The keys of the figures that it paints itself."""
        return self._keys if self.has_moved else ()

    def follow(self, pointer: Pointer) -> None:
        by = pointer.at - self.start.at
        self.has_moved |= by.manhattanLength() * self.canvas.zoom >= CLICK_SLACK
        if self.has_moved:
            self.pull(by, pointer.is_shifted)

    def pull(self, by: QPointF, is_shifted: bool) -> None:
        raise NotImplementedError

    def paint(self, painter: QPainter) -> None:
        raise NotImplementedError

    def end(self) -> None:
        raise NotImplementedError

    def click(self) -> None:
        """In place of `end`, if it never moved."""
        if self.start.is_second_click:
            self.canvas.tool.double_click(self.start.at)
        elif len(self.canvas.selection) > 1 and (figure := self.canvas.figure_at(self.start.at)):
            self.canvas.select([figure.key])


class Lasso(Drag):
    """Adds what it touches to the selection."""

    def pull(self, by: QPointF, is_shifted: bool) -> None:
        self._rect = QRectF(self.start.at, self.start.at + by).normalized()

    def paint(self, painter: QPainter) -> None:
        paint_shapes(painter, [Figure(0, self._rect, marks.WHITE, "", True)], self.canvas.to_screen)

    def end(self) -> None:
        touched = self.canvas.figures_touching(box_of(self._rect))
        self.canvas.select(self.canvas.selected_keys | {figure.key for figure in touched})

    def click(self) -> None:
        if figure := self.canvas.figure_at(self.start.at):
            self.canvas.select(self.canvas.selected_keys ^ {figure.key})


class Move(Drag):
    """Several shapes move as one, and all stop when the first meets the picture's edge."""

    def __init__(self, canvas: "Canvas", start: Pointer, figures: list[Figure]) -> None:
        super().__init__(canvas, start, figures)
        self._leeway, self._by = leeway(figures, canvas.bounds), QPointF()

    def pull(self, by: QPointF, is_shifted: bool) -> None:
        self._by = clamped(by, self._leeway)

    def paint(self, painter: QPainter) -> None:
        to_screen = QTransform.fromTranslate(*self._by.toTuple()) * self.canvas.to_screen
        paint_shapes(painter, self.figures, to_screen)
        if len(self.figures) == 1:
            marks.paint_handles(painter, self.figures[0], to_screen)

    def end(self) -> None:
        if not self._by.isNull():
            self.canvas.change([figure.moved(self._by) for figure in self.figures])


class Reshape(Drag):
    def __init__(self, canvas: "Canvas", start: Pointer, figure: Figure, grip: Grip) -> None:
        super().__init__(canvas, start, [figure])
        self._figure, self._grip = figure, grip
        self._result: Box | RotatedBox | list[Part] = figure.parts

    def pull(self, by: QPointF, is_shifted: bool) -> None:
        self._result = self._grip.pulled(by, self.canvas.bounds, is_shifted)

    def paint(self, painter: QPainter) -> None:
        to_screen = self.canvas.to_screen
        if isinstance(self._result, list):
            paint_path(painter, to_screen.map(path_through(self._result)), self._figure.colour)
            marks.paint_vertices(painter, self._result, to_screen)
        else:
            preview = self._figure.with_shape(self._result)
            paint_shapes(painter, [preview], to_screen)
            marks.paint_handles(painter, preview, to_screen)

    def end(self) -> None:
        if isinstance(result := self._result, list):
            self._end_with(result)
        elif result != self._figure.editable and min(result.width, result.height) >= 1:
            self.canvas.change([self._figure.with_shape(result)])

    def click(self) -> None:
        if not isinstance(grip := self._grip, VertexGrip):
            super().click()
        elif not grip.is_new and self.start.modifiers & DELETING:
            self._end_with(with_vertex(grip.parts, grip.vertex, None))

    def _end_with(self, parts: list[Part]) -> None:
        try:
            self.canvas.change([self._figure.with_shape(rebuilt(parts))])
        except Refusal as refusal:
            self.canvas.refused.emit(str(refusal))
