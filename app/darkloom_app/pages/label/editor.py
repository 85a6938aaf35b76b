"""Turns the canvas's gestures into stored edits, and stored boxes into the canvas's shapes."""

from PySide6.QtCore import QObject, QPointF, QRectF
from PySide6.QtGui import QColor

from darkloom.datasets.records import Status
from darkloom.project.edits import AddBox, Compound, DeleteBox, MoveBox, ReclassBox, SetStatus
from darkloom.vision.boxes import Box
from darkloom_app.document import Document
from darkloom_app.pages.label.classes import ClassPanel
from darkloom_app.widgets.boxes import Shape, rect_of
from darkloom_app.widgets.canvas import Canvas
from darkloom_app.widgets.theme import class_colour


class BoxEditor(QObject):
    def __init__(self, document: Document, canvas: Canvas, classes: ClassPanel) -> None:
        super().__init__(canvas)
        self._document, self._canvas, self._classes = document, canvas, classes
        self._picture_id: int | None = None
        self._class_ids: dict[int, int] = {}
        self._nudging = False
        canvas.drawn.connect(self._add)
        canvas.reshaped.connect(self._move)
        classes.chosen.connect(self._reclass)
        classes.current_changed.connect(self._dip_pen)
        document.edited.connect(self._show_boxes)
        self._dip_pen()

    def edit(self, picture_id: int | None) -> None:
        """Name the picture that the canvas now shows, if it shows one."""
        if picture_id != self._picture_id:
            self._picture_id = picture_id
            self._canvas.cancel()
        self._show_boxes()

    def delete(self) -> None:
        if shape := self._canvas.selected:
            self._document.apply(DeleteBox(shape.key))

    def nudge(self, by: QPointF) -> None:
        self._nudging = True
        self._canvas.nudge(by)
        self._nudging = False

    def finish(self, *, empty: bool) -> bool:
        """Mark the picture done. If it is `empty`, its boxes go too."""
        if self._picture_id is None:
            return False
        deletions = [DeleteBox(box_id) for box_id in self._class_ids if empty]
        edit = Compound([*deletions, SetStatus([self._picture_id], Status.DONE)])
        return self._document.apply(edit) is not None

    def _add(self, rect: QRectF) -> None:
        preview, class_id = self._canvas.shapes, self._classes.current_or_first()
        if self._picture_id is not None and class_id is not None:
            self._canvas.show_shapes(preview)  # Making the first class has just wiped it.
            if touched := self._document.apply(AddBox(self._picture_id, class_id, _box_of(rect))):
                self._canvas.select(touched.created[0])

    def _move(self, box_id: int, rect: QRectF) -> None:
        gesture = ("nudge", box_id) if self._nudging else None
        self._document.apply(MoveBox(box_id, _box_of(rect)), gesture)

    def _reclass(self, class_id: int) -> None:
        if (shape := self._canvas.selected) and self._class_ids[shape.key] != class_id:
            self._document.apply(ReclassBox(shape.key, class_id))

    def _dip_pen(self) -> None:
        style = self._document.class_styles().get(self._classes.current or 0)
        self._canvas.pen_colour = QColor(style[0] if style else class_colour(0))

    def _show_boxes(self) -> None:
        boxes = [] if self._picture_id is None else self._document.project.boxes(self._picture_id)
        styles = self._document.class_styles()
        if any(info.class_id not in styles for info in boxes):
            self._document.reload()  # Another window or command has added a class.
            boxes = [info for info in boxes if info.class_id in styles]
        self._class_ids = {info.id: info.class_id for info in boxes}
        self._canvas.show_shapes(
            [Shape(info.id, rect_of(info.box), *styles[info.class_id]) for info in boxes]
        )


def _box_of(rect: QRectF) -> Box:
    return Box(rect.left(), rect.top(), rect.right(), rect.bottom())
