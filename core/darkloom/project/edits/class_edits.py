"""The class editor's edits, beyond adding and renaming."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from darkloom.errors import DarkloomError
from darkloom.project.edits import Compound, Edit, RemoveClass, Touched, existing
from darkloom.project.edits.bulk_edits import DeleteBoxes, ReclassBoxes
from darkloom.project.rows import IdArray, read_ids
from darkloom.project.schema import BoxRow, ClassRow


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
    """Its boxes go to the other class, as will those that later imports give its name."""

    class_id: int
    into: int

    def apply(self, session: Session, touched: Touched) -> Edit:
        if self.class_id == self.into:
            raise DarkloomError("A class cannot be merged into itself.")
        old, new = (existing(session, ClassRow, id) for id in (self.class_id, self.into))
        names = {*new.merged_names, *old.merged_names, old.name, old.imported_name or old.name}
        steps: list[Edit] = [
            _SetColumn(new.id, "merged_names", sorted(names)),
            ReclassBoxes(_boxes_of(session, old.id), new.id),
            RemoveClass(old.id),
        ]
        return Compound(steps).apply(session, touched)


@dataclass(frozen=True)
class DeleteClass:
    """With all its boxes."""

    class_id: int

    def apply(self, session: Session, touched: Touched) -> Edit:
        boxes = DeleteBoxes(_boxes_of(session, self.class_id))
        return Compound([boxes, RemoveClass(self.class_id)]).apply(session, touched)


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


def _boxes_of(session: Session, class_id: int) -> IdArray:
    return read_ids(session, select(BoxRow.id).where(BoxRow.class_id == class_id))
