"""The box editor's surface. It previews a gesture, and announces the result on release."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from PySide6.QtCore import QEvent, QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFocusEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPen,
    QWheelEvent,
)

from darkloom.vision.boxes import Box, pairwise_iou
from darkloom_app.widgets.boxes import HALO, Shape, paint_shapes, rect_of
from darkloom_app.widgets.grips import BODY, Grip, handle_at, handles
from darkloom_app.widgets.picture_view import PictureView, Pyramid

NEW = -1
"""The key of a box that is being drawn, or is not stored yet."""
CLICK_SLACK = 4
"""A press that moves fewer screen pixels than this is a click."""
ZOOM_PER_NOTCH = 1.25
SAME_PLACE_IOU = 0.1


@dataclass
class Drag:
    shape: Shape
    grip: Grip
    start: QPointF
    preview: Shape | None = None


class Canvas(PictureView):
    drawn = Signal(QRectF)
    reshaped = Signal(int, QRectF)
    selection_changed = Signal()

    def __init__(self) -> None:
        super().__init__("Canvas")
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.pen_colour = QColor()
        self._selected_key: int | None = None
        self._drag: Drag | None = None
        self._pointer: QPointF | None = None
        self._panning = self._draw_next = False
        self._held: set[int] = set()

    @property
    def selected(self) -> Shape | None:
        return next((shape for shape in self.shapes if shape.key == self._selected_key), None)

    def select(self, key: int | None) -> None:
        self._selected_key = key
        self.selection_changed.emit()
        self._refresh()

    def show_picture(self, picture: Pyramid | None) -> None:
        self._drag = None
        super().show_picture(picture)

    def show_shapes(self, shapes: Sequence[Shape]) -> None:
        super().show_shapes(shapes)
        self.selection_changed.emit()

    def draw_next(self) -> None:
        """Make the next drag draw, even if it starts inside a box."""
        self._draw_next = True
        self.select(None)

    def cancel(self) -> None:
        self._drag, self._draw_next = None, False
        self.select(None)

    def zoom_to_selection(self) -> None:
        if shape := self.selected:
            self._zoom_around(shape.rect)

    def focus_on(self, place: Box) -> None:
        """Zoom to a place, and select the box that is there, if there is one."""
        overlaps = pairwise_iou(place, [shape.rect.getCoords() for shape in self.shapes])[0]
        found = overlaps.max(initial=0) >= SAME_PLACE_IOU
        self.select(self.shapes[int(overlaps.argmax())].key if found else None)
        self._zoom_around(rect_of(place))

    def _zoom_around(self, rect: QRectF) -> None:
        around = max(rect.width() / 3, rect.height() / 3, 4)
        self.zoom_to(rect.adjusted(-around, -around, around, around))

    def actual_size(self) -> None:
        self.zoom_at(1.0, self._pointer or QRectF(self.rect()).center())

    def nudge(self, by: QPointF) -> None:
        if self.picture and (shape := self.selected):
            self._commit(shape, BODY.dragged(shape.rect, by, self.picture.bounds))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pointer = event.position()
        left = event.button() == Qt.MouseButton.LeftButton
        if event.button() == Qt.MouseButton.MiddleButton or (left and self._space_held):
            self._panning = True
        elif left and self.picture:
            start = self.to_picture(event.position())
            held = self._grip_at(event.position())
            fresh = Shape(NEW, QRectF(start, start), self.pen_colour, ""), Grip(1, 1)
            self._drag = Drag(*(held or fresh), start)
            self.select(held[0].key if held else None)
        self._refresh()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._panning and self._pointer is not None:
            self.pan(event.position() - self._pointer)
        self._pointer = event.position()
        self._follow(event.position())
        self._refresh()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._panning = False
        if self._drag and event.button() == Qt.MouseButton.LeftButton:
            self._follow(event.position())
            drag, self._drag = self._drag, None
            if drag.preview:
                self._draw_next = False
                self._commit(drag.shape, drag.preview.rect)
        self._refresh()

    def wheelEvent(self, event: QWheelEvent) -> None:
        notches = event.angleDelta().y() / 120
        self.zoom_at(self.zoom * ZOOM_PER_NOTCH**notches, event.position())

    def leaveEvent(self, event: QEvent) -> None:
        self._pointer = None
        self.update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Space, Qt.Key.Key_H):
            self._held.add(event.key())
            self._refresh()
        elif event.key() in (Qt.Key.Key_Tab, Qt.Key.Key_Backtab):
            self._select_next(-1 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1)
        else:
            event.ignore()

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if not event.isAutoRepeat():
            self._held.discard(event.key())
            self._refresh()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._held.clear()
        self._refresh()

    def focusNextPrevChild(self, forward: bool) -> bool:
        """Tab steps through the boxes, if there are any."""
        return False if self.shapes else super().focusNextPrevChild(forward)

    def paint_overlay(self, painter: QPainter) -> None:
        if Qt.Key.Key_H in self._held:
            return
        preview = self._drag.preview if self._drag else None
        shapes = [shape for shape in self.shapes if not preview or shape.key != preview.key]
        selected = preview or self.selected
        held = self._held_shape()
        if held and not self._drag:
            wash = QColor(held[0].colour)
            wash.setAlpha(50)
            painter.fillRect(self.to_screen.mapRect(held[0].rect), wash)
        if self._pointer is not None and self.cursor().shape() == Qt.CursorShape.CrossCursor:
            self._paint_crosshair(painter, self._pointer)
        first = selected or (held[0] if held else None)
        paint_shapes(painter, [*shapes, preview] if preview else shapes, self.to_screen, first)
        if selected and selected.key != NEW:
            self._paint_handles(painter, self.to_screen.mapRect(selected.rect))

    @property
    def _space_held(self) -> bool:
        return Qt.Key.Key_Space in self._held

    def _select_next(self, step: int) -> None:
        if self.shapes:
            selected = self.selected
            place = self.shapes.index(selected) + step if selected else min(step, 0)
            self.select(self.shapes[place % len(self.shapes)].key)

    def _held_shape(self) -> tuple[Shape, Grip] | None:
        if self._drag:
            return None if self._drag.shape.key == NEW else (self._drag.shape, self._drag.grip)
        return None if self._pointer is None else self._grip_at(self._pointer)

    def _grip_at(self, pointer: QPointF) -> tuple[Shape, Grip] | None:
        """A handle of the selection, or else the smallest box under the pointer."""
        if self._draw_next:
            return None
        selected = self.selected
        if selected and (grip := handle_at(self.to_screen.mapRect(selected.rect), pointer)):
            return selected, grip
        point = self.to_picture(pointer)
        under = [shape for shape in self.shapes if shape.rect.contains(point)]
        if not under:
            return None
        return min(under, key=lambda shape: shape.rect.width() * shape.rect.height()), BODY

    def _follow(self, pointer: QPointF) -> None:
        if (drag := self._drag) and self.picture:
            by = self.to_picture(pointer) - drag.start
            if drag.preview or by.manhattanLength() * self.zoom >= CLICK_SLACK:
                rect = drag.grip.dragged(drag.shape.rect, by, self.picture.bounds)
                drag.preview = replace(drag.shape, rect=rect)

    def _commit(self, shape: Shape, rect: QRectF) -> None:
        """The result stays on screen until new shapes are shown, even if storing it fails."""
        side = min(rect.width(), rect.height())
        slip = shape.key == NEW and side * self.zoom < CLICK_SLACK
        if side < 1 or slip or rect == shape.rect:
            return
        others = [other for other in self.shapes if other.key != shape.key]
        self.shapes = [*others, replace(shape, rect=rect)]
        if shape.key == NEW:
            self.drawn.emit(rect)
        else:
            self.reshaped.emit(shape.key, rect)

    def _refresh(self) -> None:
        cursor = Qt.CursorShape
        if self._panning or self._space_held:
            self.setCursor(cursor.ClosedHandCursor if self._panning else cursor.OpenHandCursor)
        else:
            held = self._held_shape()
            self.setCursor(held[1].cursor if held else cursor.CrossCursor)
        self.update()

    def _paint_crosshair(self, painter: QPainter, at: QPointF) -> None:
        lines = [QLineF(0, at.y(), self.width(), at.y()), QLineF(at.x(), 0, at.x(), self.height())]
        for pen in (QPen(HALO), QPen(QColor(255, 255, 255, 170), 1, Qt.PenStyle.DashLine)):
            painter.setPen(pen)
            painter.drawLines(lines)

    def _paint_handles(self, painter: QPainter, on_screen: QRectF) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(QColor("black"), 1))
        painter.setBrush(QColor("white"))
        for grip in handles(on_screen):
            painter.drawEllipse(grip.on(on_screen), 4.5, 4.5)
