"""The editor's surface. It previews a gesture, and announces the result on release."""

from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFocusEvent,
    QKeyEvent,
    QKeySequence,
    QMouseEvent,
    QPainter,
    QWheelEvent,
)

from darkloom.vision.reshaping import Vertex, ring_around
from darkloom.vision.shapes import Polygon, Shape, ShapeKind, within
from darkloom_app.widgets import marks
from darkloom_app.widgets.box_view import BoxView
from darkloom_app.widgets.boxes import Figure, paint_shapes
from darkloom_app.widgets.drags import Drag, Lasso, Move, Reshape
from darkloom_app.widgets.grips import (
    Grip,
    TurnGrip,
    VertexGrip,
    clamped,
    grip_within,
    handle_at,
    leeway,
)
from darkloom_app.widgets.key_names import key_name
from darkloom_app.widgets.pyramid import Pyramid
from darkloom_app.widgets.tools import Pointer, Tool
from darkloom_app.widgets.tools.box import BoxTool
from darkloom_app.widgets.tools.polygon import PolygonTool
from darkloom_app.widgets.tools.rotated_box import RotatedBoxTool

ZOOM_PER_NOTCH = 1.25
TOOLS: dict[ShapeKind, type[Tool]] = {
    ShapeKind.BOX: BoxTool,
    ShapeKind.ROTATED: RotatedBoxTool,
    ShapeKind.POLYGON: PolygonTool,
}


class Canvas(BoxView):
    drawn = Signal(object, object)
    """With a new shape, and its class if that is not the current one."""
    reshaped = Signal(object)
    """With the list of figures as they now are."""
    stamped = Signal(QPointF)
    refused = Signal(str)
    """With the reason why a gesture changed nothing."""
    tool_changed = Signal()
    """Also when only `shape_kind` has changed."""
    menu_wanted = Signal(QPoint)

    def __init__(self) -> None:
        super().__init__("Canvas")
        self.shape_kind = ShapeKind.BOX
        self.pen = QColor(), ""
        """The colour and name of the next shape."""
        self.menu_vertex: Vertex | None = None
        """The selected polygon's vertex on which the menu was opened."""
        self.menu_ring: Vertex | None = None
        """One on the ring that it was opened on or in."""
        self._own_tool: Tool = BoxTool(self)
        self._plugged_tool: Tool | None = None
        self._borrowed_tool: Tool | None = None
        self._pressed_tool: Tool | None = None
        self._drag: Drag | None = None
        self._pointer: QPointF | None = None
        self._panning = self._draw_next = False
        self._held_keys: set[int] = set()
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.zoomed.connect(self._tell_of_view)

    @property
    def tool(self) -> Tool:
        return self._borrowed_tool or self._plugged_tool or self._own_tool

    @property
    def is_busy(self) -> bool:
        """With a drag, or with a shape that is being drawn."""
        return self._drag is not None or self.tool.is_busy

    @property
    def bounds(self) -> QRectF:
        return self.picture.bounds if self.picture else QRectF()

    @property
    def hovered(self) -> Figure | None:
        """What a press would take hold of."""
        held = self._held()
        return held[0] if held else None

    def set_shape_kind(self, kind: ShapeKind) -> None:
        if kind != self.shape_kind:
            self._own_tool.settle()
            self.shape_kind, self._own_tool = kind, TOOLS[kind](self)
        self.tool_changed.emit()
        self._refresh()

    def use_tool(self, tool: Tool | None) -> None:
        """In place of the one for `shape_kind`, which None brings back."""
        self.settle()
        self._plugged_tool = tool
        self.tool.picture_changed()
        self.tool_changed.emit()
        self._refresh()

    def borrow_tool(self, tool: Tool | None) -> None:
        """For one job, after which it gives itself back with None."""
        self._borrowed_tool = tool
        self.setFocus()
        self._refresh()

    def deliver(self, shape: Shape, class_id: int | None = None) -> None:
        self._draw_next = False
        self.drawn.emit(shape, class_id)

    def change(self, figures: list[Figure]) -> None:
        if all(within(it.shape, *self.bounds.size().toTuple()) for it in figures):
            self.reshaped.emit(figures)
        else:
            self.refused.emit("That would put it outside the picture.")

    def show_picture(self, picture: Pyramid | None) -> None:
        self.settle()
        super().show_picture(picture)
        self.tool.picture_changed()

    def set_pen(self, colour: QColor, name: str) -> None:
        self.pen = colour, name
        self.update()

    def draw_next(self) -> None:
        """Make the next press draw, even if it is inside a shape."""
        self.cancel()
        self._draw_next = True
        self._refresh()

    def settle(self) -> None:
        """End what is in progress, and keep what the tool can make of it."""
        self._drag = None
        self.tool.settle()
        self._refresh()

    def interrupt(self) -> None:
        """End a drag without effect. Corners that were clicked stay."""
        self._drag, self._panning = None, False
        self.tool.interrupt()
        self._refresh()

    def cancel(self) -> None:
        if self._borrowed_tool is None:
            self.select([])
        self._drag, self._borrowed_tool, self._draw_next = None, None, False
        self.tool.reset()
        self._refresh()

    def zoom_by(self, notches: float) -> None:
        self._zoom_at_pointer(self.zoom * ZOOM_PER_NOTCH**notches)

    def actual_size(self) -> None:
        self._zoom_at_pointer(1.0)

    def nudged(self, by: QPointF) -> list[Figure]:
        """The selection, moved as far that way as the picture allows."""
        by = clamped(by, leeway(self.selection, self.bounds)) if self.selection else by
        return [figure.moved(by) for figure in self.selection]

    def event(self, event: QEvent) -> bool:
        """The tool is offered keys before Qt takes Tab for the focus, or Ctrl+Z for a shortcut."""
        if isinstance(event, QKeyEvent) and self.picture and not self._drag:
            if event.type() == QEvent.Type.KeyPress and self.tool.key(key_name(event)):
                self._refresh()
                return True
            is_undo = event.matches(QKeySequence.StandardKey.Undo)
            if event.type() == QEvent.Type.ShortcutOverride and is_undo and self.tool.takes_undo:
                event.accept()
                return True
        return super().event(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        pointer = self._read(event)
        if pointer.button == Qt.MouseButton.MiddleButton or (pointer.is_left and self._space_held):
            self._panning = True
        elif self.picture and (pointer.is_left or not self._drag):
            self._drag = None
            self._press(pointer, event.globalPosition().toPoint())
        self._refresh()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._panning and self._pointer is not None:
            self.pan(event.position() - self._pointer)
        pointer = self._read(event)
        if self._drag:
            self._drag.follow(pointer)
        elif self.picture and not self._panning:
            self.tool.move(pointer)
        self._refresh()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        was_panning, self._panning, pointer = self._panning, False, self._read(event)
        if (drag := self._drag) and pointer.is_left:
            drag.follow(pointer)
            self._drag = None
            (drag.end if drag.has_moved else drag.click)()
        elif self._pressed_tool is self.tool and (pointer.is_left or not was_panning):
            self.tool.release(pointer)
        if event.buttons() == Qt.MouseButton.NoButton:
            self._pressed_tool = None
        self._refresh()

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._pointer = event.position()
        self.zoom_by(event.angleDelta().y() / 120)

    def leaveEvent(self, event: QEvent) -> None:
        self._pointer = None
        self.tool.move(None)
        self.update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Space, Qt.Key.Key_H):
            self._held_keys.add(event.key())
            self._refresh()
        elif event.key() in (Qt.Key.Key_Tab, Qt.Key.Key_Backtab) and not self.is_busy:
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
        self.interrupt()

    def focusNextPrevChild(self, forward: bool) -> bool:
        """Tab steps through the shapes, if there are any."""
        return False if self.shapes or self.is_busy else super().focusNextPrevChild(forward)

    def paint_overlay(self, painter: QPainter) -> None:
        if not self._shapes_hidden:
            self._paint_shapes(painter)
        if self._drag and self._drag.has_moved:
            self._drag.paint(painter)
        drawing = self.cursor().shape() == Qt.CursorShape.CrossCursor
        if self._pointer is not None and drawing and not self._shapes_hidden:
            marks.paint_crosshair(painter, self._pointer)
        if not self._drag:
            self.tool.paint(painter)
        if not self.in_sight.contains(self.bounds):
            marks.paint_overview(painter, self.bounds, self.in_sight)
        if hint := self.tool.hint:
            marks.paint_hint(painter, hint)

    def _paint_shapes(self, painter: QPainter) -> None:
        to_screen, moving = self.to_screen, self._drag.moving if self._drag else ()
        hovered, grip = self._held() or (None, None)
        if hovered:
            marks.paint_wash(painter, hovered, to_screen)
        self.paint_resting(painter, moving)
        if hovered:
            paint_shapes(painter, [hovered], to_screen)
        if self.selected and not moving and not self._borrowed_tool:
            marks.paint_handles(painter, self.selected, to_screen)
        if hovered and isinstance(grip, VertexGrip):
            fill = hovered.colour if grip.is_new else marks.WHITE
            marks.paint_dots(painter, [to_screen.map(grip.place)], 5.5, fill)

    @property
    def _space_held(self) -> bool:
        return Qt.Key.Key_Space in self._held_keys

    @property
    def _shapes_hidden(self) -> bool:
        return Qt.Key.Key_H in self._held_keys

    def _tell_of_view(self) -> None:
        self.tool.view_changed()

    def _zoom_at_pointer(self, zoom: float) -> None:
        self.zoom_at(zoom, self._pointer or QRectF(self.rect()).center())

    def _read(self, event: QMouseEvent) -> Pointer:
        self._pointer, kind = event.position(), event.type()
        button = event.buttons() if kind == QEvent.Type.MouseMove else event.button()
        again = kind == QEvent.Type.MouseButtonDblClick
        return Pointer(self.to_picture(self._pointer), button, event.modifiers(), again)

    def _held(self) -> tuple[Figure, Grip | None] | None:
        """What a press would take hold of: a handle, or else the smallest shape."""
        if self._pointer is None or self.is_busy or self._draw_next or self._shapes_hidden:
            return None
        at = self.to_picture(self._pointer)
        if self.selected and (grip := handle_at(self.selected, at, self.zoom)):
            return self.selected, grip
        figure = self.figure_at(at)
        return (figure, grip_within(figure, at, self.zoom)) if figure else None

    def _press(self, pointer: Pointer, on_desktop: QPoint) -> None:
        if self.tool.is_busy or self.tool.wants(pointer):
            self._pressed_tool = self.tool
            self.tool.press(pointer)
        elif pointer.button == Qt.MouseButton.RightButton:
            self._aim_menu(pointer.at)
            self.menu_wanted.emit(on_desktop)
        elif pointer.is_left:
            self._drag = self._begin(pointer)

    def _begin(self, pointer: Pointer) -> Drag | None:
        figure, grip = self._held() or (None, None)
        if pointer.is_shifted and not isinstance(grip, TurnGrip):
            return Lasso(self, pointer, [])
        self._take_hold(figure)
        if figure and grip:
            return Reshape(self, pointer, figure, grip)
        return Move(self, pointer, self.selection) if figure else None

    def _take_hold(self, figure: Figure | None) -> None:
        if figure not in self.selection:
            self.select([figure.key] if figure else [])

    def _aim_menu(self, at: QPointF) -> None:
        """A press in a hole of the selected polygon is meant for that hole."""
        figure, grip = self._held() or (self.figure_at(at), None)
        target = figure or self.selected
        self.menu_vertex = self.menu_ring = None
        if isinstance(grip, VertexGrip):
            self.menu_vertex, self.menu_ring = None if grip.is_new else grip.vertex, grip.vertex
        elif target and isinstance(polygon := target.editable, Polygon):
            self.menu_ring = ring_around(polygon, *at.toTuple())
        self._take_hold(target if self.menu_ring else figure)

    def _refresh(self) -> None:
        cursor = Qt.CursorShape
        if self._panning or self._space_held:
            self.setCursor(cursor.ClosedHandCursor if self._panning else cursor.OpenHandCursor)
        elif held := self._held():
            self.setCursor(held[1].cursor if held[1] else cursor.SizeAllCursor)
        elif not self._drag:
            self.setCursor(cursor.CrossCursor)
        self.update()
