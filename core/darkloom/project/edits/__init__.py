"""Every change that a user makes, as a small value that returns its inverse when applied.

To redo, apply the inverse of the inverse, not the first edit again: that keeps the ids.

Status follows the boxes. Drawing one marks its picture done, so it is trained on. Deleting the
last one makes the picture unlabelled again, so only `SetStatus` ever makes a negative.
Edits of boxes or of many pictures are in `bulk_edits`, the box editor's in `label_edits`, and the
class editor's in `class_edits`. Where labels are whole pictures' classes, status follows the class
alone, and the edits are in `picture_class_edits`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from sqlalchemy import ColumnElement, delete, exists, func, select
from sqlalchemy.orm import Session

from darkloom.datasets.records import Split, Status, clean_class_name
from darkloom.errors import DarkloomError
from darkloom.project.copies import moves_with
from darkloom.project.label_kinds import holds_classes
from darkloom.project.picture_classes import ClassSuggestions, swap_suggestions
from darkloom.project.rows import (
    IdArray,
    Ids,
    TakenRows,
    among,
    assign,
    has_box,
    picture_ids_where,
    read_ids,
    read_ids_by,
    take_rows,
)
from darkloom.project.schema import BoxRow, ClassRow, PictureRow

AnyRow = TypeVar("AnyRow", BoxRow, ClassRow, PictureRow)


@dataclass
class Touched:
    """What an edit changed, so that views can refresh no more than that."""

    pictures: set[int] = field(default_factory=set)
    """The ids of pictures whose labels, suggestions, status or split changed."""
    classes: bool = False
    """Whether a class was added, changed, moved or removed, or the kind of label changed."""
    listing: bool = False
    """Whether pictures left the project or came back. Their ids are in `pictures`."""
    created: list[int] = field(default_factory=list)
    """The ids of the boxes or classes that were added, in order."""


class Edit(Protocol):
    def apply(self, session: Session, touched: Touched) -> "Edit":
        """Make the change, record it in `touched`, and return the edit that undoes it."""


@dataclass(frozen=True)
class Change:
    undo: Edit
    touched: Touched


@dataclass(frozen=True)
class Compound:
    """Several edits that are made, and undone, as one."""

    edits: Sequence[Edit]

    def apply(self, session: Session, touched: Touched) -> Edit:
        return Compound([edit.apply(session, touched) for edit in self.edits][::-1])


@dataclass(frozen=True)
class SetStatus:
    """It changes nothing where labels are classes, as a picture is then done if it has one."""

    picture_ids: Ids
    status: Status

    def apply(self, session: Session, touched: Touched) -> Edit:
        if holds_classes(session):
            return Compound([])
        chosen, undos = among(PictureRow.id, self.picture_ids), []
        for status in (status for status in Status if status != self.status):
            ids = picture_ids_where(session, chosen, PictureRow.status == status)
            if len(ids):
                assign(session, PictureRow, ids, status=self.status)
                touched.pictures.update(ids.tolist())
                undos.append(SetStatus(ids, status))
        return Compound(undos)


@dataclass(frozen=True)
class ReviewDonePictures:
    """For after a class is added, when done pictures would teach that it is absent from them.

    They keep their boxes, and are left out of training until they are marked done again.
    """

    def apply(self, session: Session, touched: Touched) -> Edit:
        done = select(PictureRow.id).where(PictureRow.status == Status.DONE)
        with_boxes = SetStatus(read_ids(session, done.where(has_box())), Status.SUGGESTED)
        negatives = SetStatus(read_ids(session, done.where(~has_box())), Status.UNLABELLED)
        return Compound([with_boxes, negatives]).apply(session, touched)


@dataclass(frozen=True)
class SetSplit:
    """Copies of the pictures go with them."""

    picture_ids: Ids
    split: Split

    def apply(self, session: Session, touched: Touched) -> Edit:
        ids = picture_ids_where(session, moves_with(session, self.picture_ids))
        return _RestoreSplits(ids, self.split, self.split).apply(session, touched)


@dataclass(frozen=True)
class _RestoreSplits:
    picture_ids: Ids
    split: Split
    given: Split | None

    def apply(self, session: Session, touched: Touched) -> Edit:
        columns = PictureRow.split, PictureRow.given_split
        before = read_ids_by(session, PictureRow, self.picture_ids, *columns)
        assign(session, PictureRow, self.picture_ids, split=self.split, given_split=self.given)
        for ids in before.values():
            touched.pictures.update(ids.tolist())
        return Compound([_RestoreSplits(ids, *splits) for splits, ids in before.items()])


@dataclass(frozen=True)
class AddClass:
    name: str

    def apply(self, session: Session, touched: Touched) -> Edit:
        position = session.scalar(select(func.max(ClassRow.position) + 1)) or 0
        row = ClassRow(name=_free_name(session, self.name), position=position)
        return _insert_class(session, touched, row)


@dataclass(frozen=True)
class RenameClass:
    class_id: int
    name: str

    def apply(self, session: Session, touched: Touched) -> Edit:
        row = existing(session, ClassRow, self.class_id)
        undo = RenameClass(row.id, row.name)
        row.name = _free_name(session, self.name, own_id=row.id)
        touched.classes = True
        return undo


@dataclass(frozen=True)
class RemoveClass:
    """Only a class that no label uses can be removed. Suggestions of it go too."""

    class_id: int

    def apply(self, session: Session, touched: Touched) -> Edit:
        row = existing(session, ClassRow, self.class_id)
        if _any(session, BoxRow.class_id == row.id, BoxRow.score.is_(None)):
            raise DarkloomError(f'"{row.name}" is in use. Delete or reclass its boxes first.')
        if _any(session, PictureRow.class_id == row.id):
            raise DarkloomError(f'"{row.name}" is in use. Give its pictures another class first.')
        columns = {key: getattr(row, key) for key in row.__table__.columns.keys()}  # noqa: SIM118
        of_class = BoxRow.class_id == self.class_id
        pictures = read_ids(session, select(BoxRow.picture_id).where(of_class).distinct())
        suggested = select(PictureRow.id).where(PictureRow.suggested_class_id == self.class_id)
        classes = swap_suggestions(session, dict.fromkeys(session.scalars(suggested)))
        restore = _RestoreClass(columns, take_rows(session, BoxRow, of_class), pictures, classes)
        session.execute(delete(ClassRow).where(ClassRow.id == self.class_id))
        touched.classes = True
        touched.pictures.update(pictures.tolist(), classes)
        waiting = among(PictureRow.id, pictures), PictureRow.status == Status.SUGGESTED
        bare = picture_ids_where(session, *waiting, ~has_box())
        return Compound([SetStatus(bare, Status.UNLABELLED).apply(session, touched), restore])


@dataclass(frozen=True)
class _RestoreClass:
    columns: dict[str, object]
    suggestions: TakenRows
    picture_ids: IdArray
    class_suggestions: ClassSuggestions

    def apply(self, session: Session, touched: Touched) -> Edit:
        row = ClassRow(**self.columns)
        _free_name(session, row.name)
        undo = _insert_class(session, touched, row)
        self.suggestions.put_back(session)
        swap_suggestions(session, self.class_suggestions)
        touched.pictures.update(self.picture_ids.tolist(), self.class_suggestions)
        return undo


def _insert_class(session: Session, touched: Touched, row: ClassRow) -> Edit:
    session.add(row)
    session.flush()
    touched.classes = True
    touched.created.append(row.id)
    return RemoveClass(row.id)


def existing(session: Session, table: type[AnyRow], id: int) -> AnyRow:
    session.flush()  # Or a row deleted earlier in a compound edit would still be found.
    row = session.get(table, id)
    if row is None:
        kind = table.__name__.removesuffix("Row").lower()
        raise DarkloomError(f"That {kind} is no longer in the project.")
    return row


def _any(session: Session, *conditions: ColumnElement[bool]) -> bool:
    return bool(session.scalar(select(exists().where(*conditions))))


def _free_name(session: Session, typed: str, own_id: int | None = None) -> str:
    name = clean_class_name(typed)
    if not name:
        raise DarkloomError("A class needs a name.")
    if _any(session, ClassRow.name == name, ClassRow.id != own_id):
        raise DarkloomError(f'There is already a class called "{name}".')
    return name
