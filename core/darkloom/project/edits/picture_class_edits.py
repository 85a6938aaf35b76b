"""Edits of the class that a whole picture has. Ids that are no longer there are passed over."""

from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from darkloom.datasets.records import LabelKind, Origin
from darkloom.project.edits import Compound, Edit, Touched, existing
from darkloom.project.held_out import SHOWS_SUGGESTED_CLASS
from darkloom.project.label_kinds import require_label_kind
from darkloom.project.picture_classes import (
    HAS_CLASS,
    HAS_SUGGESTED_CLASS,
    SUGGESTION_COLUMNS,
    ClassSuggestions,
    swap_suggestions,
    update_statuses,
)
from darkloom.project.records import ClassSuggestion
from darkloom.project.rows import IdArray, Ids, among, assign, picture_ids_where, read_ids_by
from darkloom.project.schema import ClassRow, PictureRow


@dataclass(frozen=True)
class SetPictureClass:
    """Suggestions stay. A picture that has this class already keeps its origin."""

    picture_ids: Ids
    class_id: int | None
    """None takes their class away."""
    origin: Origin = Origin.PERSON

    def apply(self, session: Session, touched: Touched) -> Edit:
        differs = PictureRow.class_id.is_distinct_from(self.class_id)
        ids = picture_ids_where(session, among(PictureRow.id, self.picture_ids), differs)
        origin = None if self.class_id is None else self.origin
        return _WriteClass(ids, self.class_id, origin).apply(session, touched)


@dataclass(frozen=True)
class _WriteClass:
    picture_ids: Ids
    class_id: int | None
    origin: Origin | None

    def apply(self, session: Session, touched: Touched) -> Edit:
        if self.class_id is not None:
            require_label_kind(session, LabelKind.CLASSES)
            existing(session, ClassRow, self.class_id)
        columns = PictureRow.class_id, PictureRow.class_origin
        before = read_ids_by(session, PictureRow, self.picture_ids, *columns)
        for ids in before.values():
            assign(session, PictureRow, ids, class_id=self.class_id, class_origin=self.origin)
            update_statuses(session, ids)
            touched.pictures.update(ids.tolist())
        return Compound([_WriteClass(ids, *label) for label, ids in before.items()])


@dataclass(frozen=True)
class SuggestClasses:
    """Replaces these pictures' suggestions, whether or not they have a class. None removes one."""

    suggestions: ClassSuggestions

    def apply(self, session: Session, touched: Touched) -> Edit:
        for class_id in {it.class_id for it in self.suggestions.values() if it}:
            require_label_kind(session, LabelKind.CLASSES)
            existing(session, ClassRow, class_id)
        before = swap_suggestions(session, self.suggestions)
        touched.pictures.update(before)
        return SuggestClasses(before)


@dataclass(frozen=True)
class AcceptClassSuggestions:
    """Those that reach the threshold become classes of a model's origin. None that is withheld."""

    picture_ids: Ids
    threshold: float = 0.0
    overrule: bool = False
    """Whether they also replace the class that a picture has."""

    def apply(self, session: Session, touched: Touched) -> Edit:
        is_strong = SHOWS_SUGGESTED_CLASS & (PictureRow.suggested_score >= self.threshold)
        chosen = among(PictureRow.id, self.picture_ids) & is_strong
        ids = picture_ids_where(session, chosen if self.overrule else chosen & ~HAS_CLASS)
        by_class = read_ids_by(session, PictureRow, ids, PictureRow.suggested_class_id)
        steps = [SetPictureClass(some, id, Origin.MODEL) for (id,), some in by_class.items()]
        return Compound(steps).apply(session, touched)


@dataclass(frozen=True)
class DiscardClassSuggestions:
    picture_ids: Ids

    def apply(self, session: Session, touched: Touched) -> Edit:
        chosen = among(PictureRow.id, self.picture_ids)
        ids = picture_ids_where(session, HAS_SUGGESTED_CLASS, chosen)
        return SuggestClasses(dict.fromkeys(ids.tolist())).apply(session, touched)


@dataclass(frozen=True)
class ReclassPictures:
    """All labels and suggestions of one class become another's, and keep their origins."""

    class_id: int
    into: int

    def apply(self, session: Session, touched: Touched) -> Edit:
        ids = pictures_of_class(session, self.class_id)
        by_origin = read_ids_by(session, PictureRow, ids, PictureRow.class_origin)
        steps: list[Edit] = [_WriteClass(some, self.into, *it) for it, some in by_origin.items()]
        query = select(PictureRow.id, *SUGGESTION_COLUMNS[1:])
        rows = session.execute(query.where(PictureRow.suggested_class_id == self.class_id))
        steps.append(SuggestClasses({id: ClassSuggestion(self.into, *it) for id, *it in rows}))
        return Compound(steps).apply(session, touched)


def pictures_of_class(session: Session, class_id: int) -> IdArray:
    return picture_ids_where(session, PictureRow.class_id == class_id)
