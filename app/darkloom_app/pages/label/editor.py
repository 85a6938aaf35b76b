"""Turns gestures into stored edits, and stored boxes into the canvas's figures."""

from collections.abc import Hashable, Sequence
from typing import Literal

from msgspec.structs import replace
from PySide6.QtCore import QObject, QPointF, Signal

from darkloom.errors import FileError
from darkloom.project.duplicate_boxes import distinct
from darkloom.project.edits import Compound, Edit, Touched
from darkloom.project.edits.bulk_edits import AddBoxes, DeleteBoxes, PlaceBoxes
from darkloom.project.edits.label_edits import FinishPicture, KeepBoxes, as_label
from darkloom.project.edits.outline_edits import AcceptOutlines, without_waiting
from darkloom.project.records import FROM_A_VIDEO, BoxInfo, NewBox, PictureInfo
from darkloom.project.suggestions import boxes_to_edit
from darkloom.vision.boxes import Box
from darkloom.vision.shapes import Shape
from darkloom_app.open_project.document import Document
from darkloom_app.pages.label.classes import ClassPanel
from darkloom_app.widgets.boxes import Figure, rect_of
from darkloom_app.widgets.canvas import Canvas
from darkloom_app.widgets.theme import class_colour

Flag = Literal["crowd", "difficult"]
UNSTORED = -10
"""The ids of boxes that are on their way to the disk count down from here."""


class BoxEditor(QObject):
    changed = Signal()
    """The boxes on show, or the selection among them."""
    sized = Signal(float, float)
    """The user has drawn or resized a box."""
    finishing = Signal(int)
    """With the picture that the user is declaring done."""
    handled = Signal(object)
    """With the ids of the boxes that the user has just made or changed."""

    def __init__(self, document: Document, canvas: Canvas, classes: ClassPanel) -> None:
        super().__init__(canvas)
        self.document, self.canvas, self._classes = document, canvas, classes
        self.picture: PictureInfo | None = None
        self.stored: list[BoxInfo] = []
        self.shown: list[BoxInfo] = []
        self.is_held_out = False
        """Whether the picture is one of val or test, and so gets no suggestions from a model."""
        self.is_reviewing = False
        """Whether outlines have waited on the picture since the user came to it."""
        self._threshold = 0.0
        # Also those that are gone: a suggestion may be withdrawn while it is being dragged.
        self._seen: dict[int, BoxInfo] = {}
        self._styles = document.class_styles()
        self._figures: dict[BoxInfo, Figure] = {}
        self._is_storing = False
        canvas.drawn.connect(self._take_drawn)
        canvas.reshaped.connect(self._take_reshaped)
        canvas.selection_changed.connect(self.changed)
        classes.chosen.connect(self._reclass)
        classes.current_changed.connect(self._update_pen)
        document.edited.connect(self._take_edit)
        self._update_pen()

    @property
    def selection(self) -> list[BoxInfo]:
        return [self._seen[shape.key] for shape in self.canvas.selection]

    @property
    def current_class(self) -> int | None:
        return self._classes.current

    @property
    def own(self) -> list[BoxInfo]:
        return [box for box in self.stored if box.score is None]

    @property
    def suggested(self) -> list[BoxInfo]:
        """The suggestions on show."""
        return [box for box in self.shown if box.score is not None]

    @property
    def waiting(self) -> list[BoxInfo]:
        """The labels for which an outline waits."""
        return [box for box in self.stored if box.suggested_outline]

    @property
    def selected_waiting(self) -> list[BoxInfo]:
        return [box for box in self.selection if box.suggested_outline]

    def edit(self, picture: PictureInfo | None) -> None:
        """Name the picture that the canvas now shows, if it shows one."""
        if (picture and picture.id) != (self.picture and self.picture.id):
            self._seen = {shape.key: self._seen[shape.key] for shape in self.canvas.shapes}
            self.canvas.cancel()
            self.is_reviewing = False
        self.picture = picture
        self._read()

    def set_threshold(self, threshold: float) -> None:
        self._threshold = threshold
        self._show(self.stored)

    def draw(self, shape: Shape, class_id: int | None = None) -> None:
        """By default, with the current class."""
        class_id = class_id or self._classes.current_or_first()
        if self.picture and class_id is not None:
            self.add([NewBox.of(self.picture.id, class_id, shape)])

    def add(self, boxes: Sequence[NewBox]) -> None:
        """They become the selection."""
        unstored = [new.with_id(UNSTORED - n) for n, new in enumerate(boxes)]
        if boxes and (touched := self._store(AddBoxes(boxes), [*self.stored, *unstored])):
            self.canvas.select(touched.created)
            self.handled.emit(touched.created)

    def keep(self, boxes: Sequence[BoxInfo], gesture: Hashable = None) -> None:
        """Store changed boxes. Suggestions among them are accepted."""
        after = {box.id: box for box in self.stored}
        after |= {box.id: as_label(box) for box in boxes}
        edit = KeepBoxes(boxes, in_passing=gesture is not None)
        if boxes and self._store(edit, list(after.values()), gesture):
            self.handled.emit([box.id for box in boxes])

    def exchange(
        self, kept: BoxInfo, added: Sequence[NewBox] = (), gone: Sequence[int] = ()
    ) -> None:
        """For a split or a join, as one edit. What comes of it becomes the selection."""
        edit = Compound([KeepBoxes([kept]), AddBoxes(added), DeleteBoxes(gone)])
        if touched := self._store(edit, self.stored):
            self.canvas.select([kept.id, *touched.created])
            self.handled.emit([kept.id, *touched.created])

    def accept_outlines(self) -> None:
        """Those of the selection."""
        boxes = self.selected_waiting
        self.keep([box.with_shape(box.suggested_outline or box.shape) for box in boxes])

    def reject_or_delete(self) -> None:
        """While outlines wait in the selection, only they go."""
        if boxes := self.selected_waiting:
            self._store(PlaceBoxes([without_waiting(box) for box in boxes]), self.stored)
        else:
            self.delete()

    def delete(self) -> None:
        if gone := self.canvas.selected_keys:
            self._store(DeleteBoxes(gone), [box for box in self.stored if box.id not in gone])

    def nudge(self, by: QPointF) -> None:
        gesture = "nudge", frozenset(self.canvas.selected_keys)
        self.keep(self._moved(self.canvas.nudged(by)), gesture)

    def has_flag(self, flag: Flag) -> bool:
        return bool(self.selection) and all(getattr(box, flag) for box in self.selection)

    def toggle(self, flag: Flag) -> None:
        change = {flag: not self.has_flag(flag)}
        self.keep([replace(box, **change) for box in self.selection])

    def finish(self, *, empty: bool) -> bool:
        """Mark the picture done, with all that is dashed on it or, if it is `empty`, without."""
        if self.picture is None:
            return False
        self.finishing.emit(self.picture.id)
        edit: Edit = FinishPicture(self.picture.id, [] if empty else self.suggested)
        if self.waiting:
            edit = Compound([edit, AcceptOutlines([self.picture.id])])
        return self._store(edit, self.stored) is not None

    def _store(self, edit: Edit, after: list[BoxInfo], gesture: Hashable = None) -> Touched | None:
        """The result is on screen first, and stays there for as long as storing it takes."""
        self._show(after)
        self._is_storing = True
        try:
            return self.document.apply(edit, gesture)
        finally:
            self._is_storing = False
            self._read()

    def _take_drawn(self, shape: Shape, class_id: int | None) -> None:
        if isinstance(shape, Box):
            self.sized.emit(shape.width, shape.height)
        self.draw(shape, class_id)

    def _take_reshaped(self, shapes: list[Figure]) -> None:
        if len(shapes) == 1 and not shapes[0].outline:
            self.sized.emit(shapes[0].rect.width(), shapes[0].rect.height())
        self.keep(self._moved(shapes))
        self.canvas.select(shape.key for shape in shapes)

    def _moved(self, shapes: Sequence[Figure]) -> list[BoxInfo]:
        return [
            replace(self._seen[it.key].with_shape(it.shape), suggested_outline=it.waiting)
            for it in shapes
        ]

    def _reclass(self, class_id: int) -> None:
        self.keep([replace(box, class_id=class_id) for box in self.selection])

    def _update_pen(self) -> None:
        styles = self.document.class_styles()
        self.canvas.set_pen(*styles.get(self._classes.current or 0, (class_colour(0), "")))

    def _take_edit(self, touched: Touched) -> None:
        if touched.classes:
            self._update_pen()
        concerns_us = touched.classes or (self.picture and self.picture.id in touched.pictures)
        if concerns_us and not self._is_storing:
            self._read()

    def _read(self) -> None:
        project, picture = self.document.project, self.picture
        try:
            boxes, takes_suggestions = boxes_to_edit(project, picture.id) if picture else ([], True)
            self.is_held_out = not takes_suggestions
        except FileError as error:  # A box that was not stored must still leave the screen.
            self.document.failed.emit(error)
            boxes = [it for it in self.stored if picture and it.picture_id == picture.id]
        known = {info.id for info in self.document.classes}
        self.stored = [box for box in boxes if box.class_id in known]
        self.is_reviewing |= bool(self.waiting)
        if len(self.stored) < len(boxes):
            self.document.reload()  # Another window or command has added a class.
        self._show(self.stored)

    def _show(self, boxes: list[BoxInfo]) -> None:
        own = [box for box in boxes if box.score is None]
        likely = [box for box in boxes if box.score is not None and box.score >= self._threshold]
        wanted = {box.id for box in (*own, *distinct(likely, own))}
        self.shown = [box for box in boxes if box.id in wanted]
        self._seen |= {box.id: box for box in self.shown}
        if (styles := self.document.class_styles()) != self._styles:
            self._styles, self._figures = styles, {}
        self._figures = {box: self._figures.get(box) or self._figure_of(box) for box in self.shown}
        self.canvas.show_shapes(list(self._figures.values()))

    def _figure_of(self, box: BoxInfo) -> Figure:
        colour, name = self._styles[box.class_id]
        look = colour, _caption(box, name), box.score is not None
        return Figure(box.id, rect_of(box.box), *look, box.outline, box.suggested_outline)


def _caption(box: BoxInfo, name: str) -> str:
    if box.score is not None and box.run != FROM_A_VIDEO:
        name = f"{name} {box.score:.0%}"
    return name + " · crowd" * box.crowd + " · difficult" * box.difficult
