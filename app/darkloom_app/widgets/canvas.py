"""The box editor's surface. It previews a gesture, and announces the result on release."""

from dataclasses import dataclass, field, replace

from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QFocusEvent, QKeyEvent, QMouseEvent, QPainter, QWheelEvent

from darkloom_app.widgets import marks
from darkloom_app.widgets.box_view import BoxView
from darkloom_app.widgets.boxes import Figure, paint_shapes
from darkloom_app.widgets.grips import BODY, Grip, dragged, grip_within, handle_at
from darkloom_app.widgets.painting import faded
from darkloom_app.widgets.pyramid import Pyramid

NEW = -1
"""The key of a box that is being drawn."""
LASSO = -2
"""The key of the rectangle that selects what it touches."""
CLICK_SLACK = 4
"""A press that moves fewer screen pixels than this is a click."""
ZOOM_PER_NOTCH = 1.25


@dataclass
class Drag:
    held: Figure
    grip: Grip
    start: QPointF
    shapes: list[Figure]
    """The held one, and any that move with it."""
    is_second_click: bool
    preview: list[Figure] = field(default_factory=list)


class Canvas(BoxView):
    drawn = Signal(QRectF)
    reshaped = Signal(object)
    """With the list of shapes as they now are."""
    stamped = Signal(QPointF)
    menu_wanted = Signal(QPoint)

    def __init__(self) -> None:
        super().__init__("Canvas")
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self._pen = QColor(), ""
        self._drag: Drag | None = None
        self._pointer: QPointF | None = None
        self._panning = self._draw_next = False
        self._held_keys: set[int] = set()

    @property
    def is_dragging(self) -> bool:
        return self._drag is not None

    @property
    def hovered(self) -> Figure | None:
        held = self._held()
        return held[0] if held else None

    def show_picture(self, picture: Pyramid | None) -> None:
        self._drag = None
        super().show_picture(picture)

    def set_pen(self, colour: QColor, name: str) -> None:
        """How the next box looks, or the one that is being drawn."""
        self._pen = colour, name
        if (drag := self._drag) and drag.held.key == NEW:
            drag.shapes = [replace(drag.held, colour=colour, caption=name)]
            self._follow(self._pointer or QPointF())
            self.update()

    def draw_next(self) -> None:
        """Make the next drag draw, even if it starts inside a box."""
        self.cancel()
        self._draw_next = True
        self._refresh()

    def cancel(self) -> None:
        self._drag, self._draw_next = None, False
        self.select([])
        self._refresh()

    def zoom_by(self, notches: float) -> None:
        self._zoom_at_pointer(self.zoom * ZOOM_PER_NOTCH**notches)

    def actual_size(self) -> None:
        self._zoom_at_pointer(1.0)

    def nudged(self, by: QPointF) -> list[Figure]:
        """The selection, moved as far that way as the picture allows."""
        return dragged(self.selection, BODY, by, self.picture.bounds) if self.picture else []

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pointer = event.position()
        left = event.button() == Qt.MouseButton.LeftButton
        if event.button() == Qt.MouseButton.MiddleButton or (left and self._space_held):
            self._panning = True
        elif left and self.picture:
            self._begin(event)
        elif event.button() == Qt.MouseButton.RightButton and self.picture and not self._drag:
            self._take_hold(self.shape_at(event.position()))
            self.menu_wanted.emit(event.globalPosition().toPoint())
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
            (self._end_drag if drag.preview else self._end_click)(drag)
        self._refresh()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._pointer = event.position()
        self.zoom_by(event.angleDelta().y() / 120)

    def leaveEvent(self, event: QEvent) -> None:
        self._pointer = None
        self.update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Space, Qt.Key.Key_H):
            self._held_keys.add(event.key())
            self._refresh()
        elif event.key() in (Qt.Key.Key_Tab, Qt.Key.Key_Backtab) and not self._drag:
            self.select_next(-1 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1)
        else:
            event.ignore()

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if not event.isAutoRepeat():
            self._held_keys.discard(event.key())
            self._refresh()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        """Whatever took the keyboard may take the release of a key or button too."""
        self._held_keys.clear()
        self._drag, self._panning = None, False
        self._refresh()

    def focusNextPrevChild(self, forward: bool) -> bool:
        """Tab steps through the boxes, if there are any."""
        return False if self.shapes else super().focusNextPrevChild(forward)

    def paint_overlay(self, painter: QPainter) -> None:
        preview, to_screen = self._drag.preview if self._drag else [], self.to_screen
        if not self._boxes_hidden:
            if (hovered := self.hovered) and not self._drag:
                painter.fillRect(to_screen.mapRect(hovered.rect), faded(hovered.colour, 50))
            self.paint_resting(painter, {shape.key for shape in preview if shape.key >= 0})
            if hovered and not self._drag:
                paint_shapes(painter, [hovered], to_screen)
        paint_shapes(painter, preview, to_screen)
        active = preview or self.selection
        if len(active) == 1 and active[0].key >= 0 and not self._boxes_hidden:
            marks.paint_handles(painter, to_screen.mapRect(active[0].rect))
        drawing = self.cursor().shape() == Qt.CursorShape.CrossCursor
        if self._pointer is not None and drawing and not self._boxes_hidden:
            marks.paint_crosshair(painter, self._pointer)
        if self.picture and not self.in_sight.contains(self.picture.bounds):
            marks.paint_overview(painter, self.picture.bounds, self.in_sight)

    @property
    def _space_held(self) -> bool:
        return Qt.Key.Key_Space in self._held_keys

    @property
    def _boxes_hidden(self) -> bool:
        return Qt.Key.Key_H in self._held_keys

    def _zoom_at_pointer(self, zoom: float) -> None:
        self.zoom_at(zoom, self._pointer or QRectF(self.rect()).center())

    def _held(self) -> tuple[Figure, Grip] | None:
        """What a press would take hold of, or has: a handle, or else the smallest box."""
        if self._drag:
            return (self._drag.held, self._drag.grip) if self._drag.held.key >= 0 else None
        if (pointer := self._pointer) is None or self._draw_next or self._boxes_hidden:
            return None
        selected = self.selected
        if selected and (grip := handle_at(self.to_screen.mapRect(selected.rect), pointer)):
            return selected, grip
        shape = self.shape_at(pointer)
        return (shape, grip_within(self.to_screen.mapRect(shape.rect), pointer)) if shape else None

    def _take_hold(self, shape: Figure | None) -> None:
        if shape not in self.selection:
            self.select([shape.key] if shape else [])

    def _begin(self, event: QMouseEvent) -> None:
        self._drag, start = None, self.to_picture(event.position())
        again = event.type() == QEvent.Type.MouseButtonDblClick
        if event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            shape, grip = Figure(LASSO, QRectF(start, start), marks.WHITE, "", True), Grip(1, 1)
        else:
            shape, grip = self._held() or (
                Figure(NEW, QRectF(start, start), *self._pen),
                Grip(1, 1),
            )
            self._take_hold(shape)
        self._drag = Drag(shape, grip, start, self.selection if grip == BODY else [shape], again)

    def _follow(self, pointer: QPointF) -> None:
        if (drag := self._drag) and self.picture:
            by = self.to_picture(pointer) - drag.start
            if drag.preview or by.manhattanLength() * self.zoom >= CLICK_SLACK:
                drag.preview = dragged(drag.shapes, drag.grip, by, self.picture.bounds)

    def _end_click(self, drag: Drag) -> None:
        if drag.held.key == LASSO:
            if shape := self.shape_at(self.to_screen.map(drag.start)):
                self.select(self.selected_keys ^ {shape.key})
        elif drag.is_second_click:
            self.stamped.emit(drag.start)
        elif len(self.selection) > 1:
            self.select([drag.held.key])

    def _end_drag(self, drag: Drag) -> None:
        rect = drag.preview[0].rect
        side = min(rect.width(), rect.height())
        if drag.held.key == LASSO:
            touched = {shape.key for shape in self.shapes if shape.rect.intersects(rect)}
            self.select(self.selected_keys | touched)
        elif drag.held.key == NEW:
            if side >= 1 and side * self.zoom >= CLICK_SLACK:
                self._draw_next = False
                self.drawn.emit(rect)
        elif (side >= 1 or drag.grip == BODY) and drag.preview != drag.shapes:
            self.reshaped.emit(drag.preview)

    def _refresh(self) -> None:
        cursor = Qt.CursorShape
        if self._panning or self._space_held:
            self.setCursor(cursor.ClosedHandCursor if self._panning else cursor.OpenHandCursor)
        else:
            held = self._held()
            self.setCursor(held[1].cursor if held else cursor.CrossCursor)
        self.update()
