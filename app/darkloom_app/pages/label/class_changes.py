"""Changes to the list of classes. None asks for confirmation, since each can be undone."""

from collections.abc import Sequence
from itertools import count

from PySide6.QtGui import QColor

from darkloom.datasets.records import LabelKind, Status, clean_class_name
from darkloom.project.edits import AddClass, Compound, Edit, ReviewDonePictures
from darkloom.project.edits.class_edits import (
    DeleteClass,
    MergeClass,
    RecolourClass,
    ReorderClasses,
)
from darkloom.project.records import ClassInfo
from darkloom.vision.finding import natural_key
from darkloom.wording import agreeing, counted, quoted
from darkloom_app.open_project.document import Document
from darkloom_app.widgets.key_names import UNDO_HINT
from darkloom_app.widgets.messages import Offer, Toasts
from darkloom_app.widgets.theme import class_colour

MOST_NAMED = 4
LABEL_NOUNS = {LabelKind.SHAPES: "box", LabelKind.CLASSES: "label"}


class ClassChanges:
    def __init__(self, document: Document, toasts: Toasts) -> None:
        self._document, self._toasts = document, toasts

    @property
    def ids(self) -> list[int]:
        return [info.id for info in self._document.classes]

    def add(self, *typed: str) -> int | None:
        """Adds those that are new, with one undo. Returns the id of the first of them."""
        names = list(dict.fromkeys(map(clean_class_name, typed)))
        known = {info.name for info in self._document.classes}
        new = [name for name in names if name not in known] or names  # Which is then refused.
        taken = {colour.name() for colour, _ in self._document.class_styles().values()}
        gesture = object()
        if not (touched := self._document.apply(Compound([*map(AddClass, new)]), gesture)):
            return None
        self._document.apply(self._free_colours(touched.created, taken), gesture)
        if self._document.label_kind == LabelKind.SHAPES:
            self._offer_review(new)
        return touched.created[0]

    def recolour(self, class_id: int, colour: QColor) -> None:
        self._document.apply(RecolourClass(class_id, colour.name()))

    def move(self, class_id: int, place: int) -> None:
        order = [id for id in self.ids if id != class_id]
        order.insert(max(place, 0), class_id)
        self._apply(ReorderClasses(order), order)

    def sort(self) -> None:
        classes = sorted(self._document.classes, key=lambda info: natural_key(info.name))
        order = [info.id for info in classes]
        self._apply(ReorderClasses(order), order)

    def merge(self, class_id: int, into: int) -> None:
        news = f"Merged “{self._info(class_id).name}” into “{self._info(into).name}”."
        self._remove(class_id, MergeClass(class_id, into), news)

    def delete(self, class_id: int) -> None:
        info = self._info(class_id)
        labels = counted(info.label_count, LABEL_NOUNS[self._document.label_kind])
        too = f" and its {labels}" if info.label_count else ""
        self._remove(class_id, DeleteClass(class_id), f"Deleted “{info.name}”{too}.")

    def _info(self, class_id: int) -> ClassInfo:
        return self._document.classes[self.ids.index(class_id)]

    def _remove(self, class_id: int, edit: Edit, news: str) -> None:
        if self._apply(edit, [id for id in self.ids if id != class_id]):
            self._toasts.tell(f"{news} {UNDO_HINT}")

    def _apply(self, edit: Edit, order_after: Sequence[int]) -> bool:
        """The palette goes by place in the list, but a class that moves must keep its colour."""
        styles = self._document.class_styles()
        pins = [
            RecolourClass(id, styles[id][0].name())
            for place, id in enumerate(order_after)
            if styles[id][0].name() != class_colour(place).name()
        ]
        return self._document.apply(Compound([*pins, edit])) is not None

    def _free_colours(self, new_ids: Sequence[int], taken: set[str]) -> Edit:
        styles = self._document.class_styles()
        clashing = [id for id in new_ids if styles[id][0].name() in taken]
        in_use = {colour.name() for colour, _ in styles.values()}
        free = (c for c in (class_colour(n).name() for n in count()) if c not in in_use)
        return Compound([RecolourClass(*pair) for pair in zip(clashing, free, strict=False)])

    def _offer_review(self, names: Sequence[str]) -> None:
        # Counted afresh, since the totals on show may not have caught up with the last box.
        if done := self._document.project.summary().statuses[Status.DONE]:
            self._toasts.tell(
                f"The {counted(done, 'picture')} already done will teach that there is no "
                f"{quoted(names, MOST_NAMED, 'or')} in {agreeing(done, 'it', 'them')}.",
                Offer("Review them", lambda: self._document.apply(ReviewDonePictures())),
            )
