"""Boxes made from other boxes: copy and paste, duplicate, repeat and stamp."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QPointF

from darkloom.project.duplicate_boxes import SAME_OBJECT_IOU, are_duplicates, overlaps
from darkloom.project.records import BoxInfo, NewBox, PictureInfo, origin_of_copy
from darkloom.vision.boxes import Box, pairwise_iou
from darkloom_app.pages.label.editor import BoxEditor
from darkloom_app.widgets.messages import Toasts

COPY_IOU = 0.9
"""Boxes that overlap this much look like one."""
OFFSET = 16
"""How far a copy lands from its original, in screen pixels."""


class Copied(NamedTuple):
    picture: PictureInfo
    boxes: Sequence[BoxInfo]


class Copier:
    def __init__(self, editor: BoxEditor, toasts: Toasts) -> None:
        self._editor, self._toasts = editor, toasts
        self.copied: Copied | None = None
        self._stamp: tuple[float, float] | None = None
        editor.sized.connect(self._cut_stamp)
        editor.canvas.stamped.connect(self._stamp_at)

    def copy(self) -> None:
        self.copied = self._selected() or self.copied

    def cut(self) -> None:
        self.copy()
        self._editor.delete()

    def paste(self) -> None:
        """In the same place, or beside it if that is taken."""
        self._add_beside(self._fitted(self.copied))

    def duplicate(self) -> None:
        # A suggestion is accepted first, or it would yield to its own copy.
        self._editor.keep([box for box in self._editor.selection if box.score is not None])
        self._add_beside(self._fitted(self._selected()))

    def repeat(self, sources: Sequence[PictureInfo]) -> None:
        """The person's boxes of the first of these pictures that has any."""
        project = self._editor.document.project
        owns = (Copied(p, [b for b in project.boxes(p.id) if b.score is None]) for p in sources)
        boxes = self._fitted(next((copied for copied in owns if copied.boxes), None))
        taken = are_duplicates(boxes, self._editor.own)
        if not boxes:
            self._toasts.tell("The last picture has no boxes to repeat.")
        elif all(taken):
            self._toasts.tell("The last picture’s boxes are here already.")
        self._editor.add([box for box, is_taken in zip(boxes, taken, strict=True) if not is_taken])

    def _selected(self) -> Copied | None:
        picture, selection = self._editor.picture, self._editor.selection
        return Copied(picture, selection) if picture and selection else None

    def _fitted(self, copied: Copied | None) -> list[NewBox]:
        """Stretched to this picture's size, and without those whose class has gone since."""
        if not (copied and (picture := self._editor.picture)):
            return []
        scales = picture.width / copied.picture.width, picture.height / copied.picture.height
        known = self._editor.document.class_styles()
        return [
            NewBox.of(
                picture.id,
                box.class_id,
                box.shape if scales == (1, 1) else box.shape.scaled(*scales),
                crowd=box.crowd,
                difficult=box.difficult,
                origin=origin_of_copy(box),
            )
            for box in copied.boxes
            if box.class_id in known
        ]

    def _add_beside(self, boxes: list[NewBox]) -> None:
        """Towards the middle of the picture, so that copies do not fall off its edge."""
        if not (boxes and (picture := self._editor.picture)):
            return
        step, (x, y) = OFFSET / self._editor.canvas.zoom, boxes[0].box.centre
        by = step if x < picture.width / 2 else -step, step if y < picture.height / 2 else -step
        while (overlaps(boxes, self._editor.own) >= COPY_IOU).any(axis=1).all():
            boxes = [new.with_shape(new.shape.moved(*by)) for new in boxes]
        self._editor.add(boxes)

    def _cut_stamp(self, width: float, height: float) -> None:
        self._stamp = width, height

    def _stamp_at(self, point: QPointF) -> None:
        picture, own = self._editor.picture, [box.box for box in self._editor.own]
        if not (picture and Box(0, 0, picture.width, picture.height).contains(*point.toTuple())):
            return
        if self._stamp is None:
            self._toasts.tell("Draw one box first. A double-click then stamps one of its size.")
            return
        box = Box.around(*point.toTuple(), *self._stamp).clipped(picture.width, picture.height)
        # A double-click on an object that has its box is a habit from other programs.
        if pairwise_iou(box, own).max(initial=0) < SAME_OBJECT_IOU:
            self._editor.draw(box)
