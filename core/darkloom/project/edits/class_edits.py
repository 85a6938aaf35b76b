"""The class editor's edits, beyond adding and renaming, and the choice of a kind of label."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from darkloom.datasets.records import LabelKind, Status
from darkloom.errors import DarkloomError
from darkloom.project.edits import Compound, Edit, RemoveClass, Touched, existing
from darkloom.project.edits.bulk_edits import ClearPictures, DeleteBoxes, ReclassBoxes
from darkloom.project.edits.picture_class_edits import (
    ReclassPictures,
    SetPictureClass,
    pictures_of_class,
)
from darkloom.project.label_kinds import (
    WrongLabelKind,
    has_labels,
    read_label_kind,
    write_label_kind,
)
from darkloom.project.rows import box_ids_where, has_box, picture_ids_where
from darkloom.project.schema import BoxRow, ClassRow, PictureRow


@dataclass(frozen=True)
class RecolourClass:
    class_id: int
    colour: str | None
    """As #rrggbb, or None for the palette's."""

    def apply(self, session: Session, touched: Touched) -> Edit:
        if self.colour is not None and not re.fullmatch(r"#[0-9a-fA-F]{6}", self.colour):
            raise DarkloomError(f'"{self.colour}" is not a colour. Write it as #rrggbb.')
        colour = self.colour and self.colour.lower()
        return _SetColumn(self.class_id, "colour", colour).apply(session, touched)


@dataclass(frozen=True)
class ReorderClasses:
    """These come first, in this order. Any others follow as they were."""

    class_ids: Sequence[int]

    def apply(self, session: Session, touched: Touched) -> Edit:
        before = session.scalars(select(ClassRow.id).order_by(ClassRow.position, ClassRow.id))
        order = dict.fromkeys([*self.class_ids, *before])
        moves = [_SetColumn(id, "position", position) for position, id in enumerate(order)]
        return Compound(moves).apply(session, touched)


@dataclass(frozen=True)
class MergeClass:
    """Its labels go to the other class, as will those that later imports give its name."""

    class_id: int
    into: int

    def apply(self, session: Session, touched: Touched) -> Edit:
        if self.class_id == self.into:
            raise DarkloomError("A class cannot be merged into itself.")
        old, new = (existing(session, ClassRow, id) for id in (self.class_id, self.into))
        names = {*new.merged_names, *old.merged_names, old.name, old.imported_name or old.name}
        steps: list[Edit] = [
            _SetColumn(new.id, "merged_names", sorted(names)),
            ReclassBoxes(box_ids_where(session, BoxRow.class_id == old.id), new.id),
            ReclassPictures(old.id, new.id),
            RemoveClass(old.id),
        ]
        return Compound(steps).apply(session, touched)


@dataclass(frozen=True)
class DeleteClass:
    """With all its labels."""

    class_id: int

    def apply(self, session: Session, touched: Touched) -> Edit:
        boxes = DeleteBoxes(box_ids_where(session, BoxRow.class_id == self.class_id))
        pictures = SetPictureClass(pictures_of_class(session, self.class_id), None)
        return Compound([boxes, pictures, RemoveClass(self.class_id)]).apply(session, touched)


@dataclass(frozen=True)
class SetLabelKind:
    """Only while the project has no labels. Its classes stay, and its suggestions go."""

    kind: LabelKind

    def apply(self, session: Session, touched: Touched) -> Edit:
        if (before := read_label_kind(session)) == self.kind:
            return Compound([])
        if has_labels(session):
            raise WrongLabelKind(before, self.kind)
        suggested = picture_ids_where(session, (PictureRow.status == Status.SUGGESTED) | has_box())
        put_back = ClearPictures(suggested).apply(session, touched)
        write_label_kind(session, self.kind)
        touched.classes = True
        return Compound([SetLabelKind(before), put_back])


@dataclass(frozen=True)
class _SetColumn:
    class_id: int
    column: str
    value: object

    def apply(self, session: Session, touched: Touched) -> Edit:
        row = existing(session, ClassRow, self.class_id)
        before = getattr(row, self.column)
        setattr(row, self.column, self.value)
        touched.classes |= before != self.value
        return _SetColumn(row.id, self.column, before)
