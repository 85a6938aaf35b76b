"""A picture on which lines and zones are drawn, picked and dragged."""

from collections.abc import Sequence

from PySide6.QtCore import QEvent, QPoint, QPointF, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QHideEvent, QKeyEvent, QMouseEvent, QPainter, QWheelEvent

from darkloom.live.frame_results import RegionMark
from darkloom.vision.drawing import Point
from darkloom_app.pages.live.regions.editor import RegionEditor
from darkloom_app.pages.live.regions.geometry import Hold, Placement, hold_at
from darkloom_app.pages.live.regions.gestures import Drag, Sketch, Tool
from darkloom_app.pages.live.regions.painting import paint_handles, paint_region, paint_sketch
from darkloom_app.widgets import marks
from darkloom_app.widgets.canvas import ZOOM_PER_NOTCH
from darkloom_app.widgets.drags import DELETING
from darkloom_app.widgets.grips import REACH, VertexGrip
from darkloom_app.widgets.key_names import key_name
from darkloom_app.widgets.picture_view import PictureView

_Button, _Cursor = Qt.MouseButton, Qt.CursorShape


class RegionView(PictureView):
    """A drag previews itself, and is one edit on release."""

    sketched = Signal(object)
    """The corners of a new region, or None if it was given up."""
    picked = Signal()
    """A region was pressed."""
    menu_wanted = Signal(object, QPoint)
    """With the `Hold` that was pressed, and its place on the desktop."""
    previewed = Signal()
    """`drag` has changed."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.editor = RegionEditor(self)
        self.is_mirrored = self.has_regions = False
        """A classifier's picture has none."""
        self.drag: Drag | None = None
        self._sketch: Sketch | None = None
        self._hovered: Hold | None = None
        self._pointer: QPointF | None = None
        self._is_panning = False
        self.setMouseTracking(True)
        self.editor.selection_changed.connect(self._refresh)
        self.editor.changed.connect(self._drop_drag)
        self.editor.replaced.connect(self._drop_drag)

    @property
    def tool(self) -> Tool | None:
        return self._sketch.tool if self._sketch else None

    @property
    def is_busy(self) -> bool:
        """With a sketch that is begun, or a drag."""
        return bool((self._sketch and self._sketch.corners) or (self.drag and self.drag.has_moved))

    @property
    def overview_place(self) -> QRect:
        """The corner with the small map, while part of the picture is out of sight."""
        if not self.picture or self.in_sight.contains(self.picture.bounds):
            return QRect()
        place = QRect(QPoint(), marks.OVERVIEW_SIZE.toSize() + QSize(16, 16))
        place.moveBottomRight(self.rect().bottomRight())
        return place

    @property
    def placement(self) -> Placement:
        bounds = self.picture.bounds if self.picture else QRectF(0, 0, 1, 1)
        shown = self.to_screen.mapRect(bounds)
        return Placement(shown.x(), shown.y(), shown.width(), shown.height(), self.is_mirrored)

    def sketch(self, tool: Tool | None) -> None:
        self._sketch = Sketch(tool) if tool else None
        self._drop_drag()

    def step_back(self) -> bool:
        """Give up a drag, or the last corner of a sketch, if there is either."""
        if self.drag:
            self._drop_drag()
        elif self._sketch and self._sketch.corners:
            del self._sketch.corners[-1]
            self.update()
        else:
            return False
        return True

    def take_key(self, event: QKeyEvent) -> bool:
        name, sketch, selected = key_name(event), self._sketch, self.editor.selected
        if name == "Esc" and sketch:
            self._finish(None)
        elif name == "Enter" and sketch and len(sketch.corners) > 2:
            self._finish(sketch.corners)
        elif name in ("Esc", "Del") and self.step_back():
            pass
        elif name == "Esc" and selected is not None:
            self.editor.select(None)
        elif name == "Del" and selected is not None and not event.isAutoRepeat():
            self.editor.delete(selected)
        else:
            return False
        return True

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._follow(event)
        button = event.button()
        if button == _Button.MiddleButton:
            self._is_panning = not self._fitted
        elif button == _Button.RightButton and self._sketch:
            self._finish(None)
        elif button == _Button.RightButton and self.drag:
            self._drop_drag()
        elif button == _Button.LeftButton and self._sketch:
            self._sketch.press()
        elif button in (_Button.LeftButton, _Button.RightButton):
            self._take_hold(event)
        self._refresh()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.drag and not event.buttons() & _Button.LeftButton:
            self._drop_drag()  # Another window has had the release.
        self._is_panning &= bool(event.buttons())
        if self._is_panning and self._pointer is not None:
            self.pan(event.position() - self._pointer)
        self._follow(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._is_panning = False
        self._follow(event)
        if event.button() != _Button.LeftButton:
            return
        if self._sketch and (corners := self._sketch.release(self.placement)):
            self._finish(corners)
        elif drag := self.drag:
            self._drop_drag()
            key, corner, new_place = drag.hold
            if drag.has_moved:
                self.editor.reshape(key, drag.corners)
            elif corner is not None and not new_place and event.modifiers() & DELETING:
                self.editor.delete_corner(key, corner)
        self.update()

    def wheelEvent(self, event: QWheelEvent) -> None:
        """It zooms out no further than the whole picture."""
        zoom = self.zoom * ZOOM_PER_NOTCH ** (event.angleDelta().y() / 120)
        if self.picture and zoom > 1.01 * self._zoom_for(self.picture.bounds):
            self.zoom_at(zoom, event.position())
        else:
            self.fit()
        self._refresh()

    def leaveEvent(self, event: QEvent) -> None:
        self._pointer = None
        self._refresh()

    def hideEvent(self, event: QHideEvent) -> None:
        self._pointer = None
        self._drop_drag()

    def paint_regions(self, painter: QPainter, outlines: Sequence[RegionMark]) -> None:
        names = self._names_of(self.editor.selected, self._hovered.key if self._hovered else None)
        for mark in outlines:
            paint_region(painter, mark, self.to_screen, is_washed=mark.region.name in names)

    def paint_editing(self, painter: QPainter, outlines: Sequence[RegionMark]) -> None:
        """The handles, and what is being drawn."""
        names, placement = self._names_of(self.editor.selected), self.placement
        for mark in outlines:
            if mark.region.name in names:
                paint_handles(painter, mark, self.to_screen)
        if (hold := self._hovered) and hold.corner is not None:
            region = self.editor.by_key[hold.key]
            place = placement.on_screen(hold.new_place or region.corners[hold.corner])
            fill = QColor(region.colour) if hold.new_place else marks.WHITE
            marks.paint_dots(painter, [QPointF(*place)], 6, fill)
        if self._sketch and (corners := self._sketch.preview):
            paint_sketch(painter, [placement.on_screen(it) for it in corners])
        if self.picture and self.overview_place:
            marks.paint_overview(painter, self.picture.bounds, self.in_sight)

    def _names_of(self, *keys: int | None) -> list[str]:
        return [self.editor.by_key[key].name for key in keys if key is not None]

    def _follow(self, event: QMouseEvent) -> None:
        self._pointer, at = event.position(), event.position().toTuple()
        if self._sketch:
            self._sketch.follow(at, self.placement)
            self.update()
        elif self.drag:
            is_shifted = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
            self.drag.follow(at, self.placement, is_shifted=is_shifted)
            self.previewed.emit()
        self._hover()

    def _take_hold(self, event: QMouseEvent) -> None:
        hold, is_left = self._hovered, event.button() == _Button.LeftButton
        self.editor.select(hold.key if hold else None)
        if hold is None:
            self._is_panning = is_left and not self._fitted
            return
        if is_left:
            start = self.placement.in_frame(event.position().toTuple())
            self.drag = Drag(hold, self.editor.by_key[hold.key], start)
        self.picked.emit()
        if not is_left:
            self.menu_wanted.emit(hold, event.globalPosition().toPoint())

    def _finish(self, corners: list[Point] | None) -> None:
        self.sketch(None)
        # Backwards in a mirror, so that a line's arrow points as it would without one.
        self.sketched.emit(corners[::-1] if corners and self.is_mirrored else corners)

    def _drop_drag(self) -> None:
        if self.drag:
            self.drag = None
            self.previewed.emit()
        self._refresh()

    def _refresh(self) -> None:
        self._hover()
        self.update()

    def _hover(self) -> None:
        """Repaints only for a change, since a moving pointer must not take time from the frames."""
        editor, hold = self.editor, None
        is_free = self.has_regions and not (self._sketch or self.drag or self._is_panning)
        if is_free and self._pointer is not None:
            at = self._pointer.toTuple()
            hold = hold_at(editor.by_key, editor.selected, at, self.placement, REACH)
        if hold != self._hovered:
            self._hovered = hold
            self.update()
        self.setCursor(self._cursor_for(self.drag.hold if self.drag else hold))

    def _cursor_for(self, hold: Hold | None) -> Qt.CursorShape:
        if self._is_panning:
            return _Cursor.ClosedHandCursor
        if hold:
            return _Cursor.SizeAllCursor if hold.corner is None else VertexGrip.cursor
        return _Cursor.CrossCursor if self._sketch else _Cursor.ArrowCursor
