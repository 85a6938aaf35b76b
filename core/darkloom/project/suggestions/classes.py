"""Suggested classes of whole pictures: storing a model's, and a person's answers to them."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from darkloom.project.edits import Compound, Edit, Touched
from darkloom.project.edits.picture_class_edits import (
    AcceptClassSuggestions,
    DiscardClassSuggestions,
    SetPictureClass,
    SuggestClasses,
)
from darkloom.project.label_kinds import holds_classes
from darkloom.project.picture_classes import (
    HAS_SUGGESTED_CLASS,
    IS_LIKELY_ERROR,
    ClassSuggestions,
)
from darkloom.project.project import Project
from darkloom.project.queries import class_names, pictures
from darkloom.project.records import ClassSuggestion, PictureInfo
from darkloom.project.rows import Ids, among, picture_ids_where
from darkloom.project.schema import PictureRow

CONFIRMED = "person:"
"""Stands for the run in a suggestion that repeats a label which a person upheld against a model."""

SUGGESTED_BY_A_MODEL = HAS_SUGGESTED_CLASS & PictureRow.suggested_run.is_distinct_from(CONFIRMED)


def store_class_suggestions(
    project: Project,
    suggested: ClassSuggestions,
    may_change: Callable[[PictureInfo], bool] = lambda picture: picture.class_id is None,
) -> tuple[Touched, list[int]]:
    """Also returns the pictures that `may_change` allowed, as they are inside the transaction."""
    touched = Touched()
    with project.database.writing() as session:
        if not holds_classes(session):
            return touched, []
        classes = class_names(session)
        known = {id: it for id, it in suggested.items() if it is None or it.class_id in classes}
        allowed = [it.id for it in pictures(session, among(PictureRow.id, known)) if may_change(it)]
        SuggestClasses({id: known[id] for id in allowed}).apply(session, touched)
    return touched, allowed


@dataclass(frozen=True)
class LabelPictures:
    """A person's choice of class, which answers whatever a model had suggested.

    A picture that was labelled by itself, or as a likely error, is not disputed again. One of a
    large selection may be, since it may have slipped in unseen.
    """

    picture_ids: Ids
    class_id: int

    def apply(self, session: Session, touched: Touched) -> Edit:
        was_seen = HAS_SUGGESTED_CLASS if len(self.picture_ids) == 1 else IS_LIKELY_ERROR
        seen = picture_ids_where(session, among(PictureRow.id, self.picture_ids), was_seen)
        steps: list[Edit] = [
            SetPictureClass(self.picture_ids, self.class_id),
            DiscardClassSuggestions(self.picture_ids),
            _Confirm(seen),
        ]
        return Compound(steps).apply(session, touched)


@dataclass(frozen=True)
class AcceptPictures:
    """Suggested classes become labels, and likely errors keep the labels that they have."""

    picture_ids: Ids

    def apply(self, session: Session, touched: Touched) -> Edit:
        chosen = among(PictureRow.id, self.picture_ids)
        disputed = picture_ids_where(session, chosen, IS_LIKELY_ERROR)
        steps: list[Edit] = [AcceptClassSuggestions(self.picture_ids), _Confirm(disputed)]
        return Compound(steps).apply(session, touched)


@dataclass(frozen=True)
class _Confirm:
    picture_ids: Ids

    def apply(self, session: Session, touched: Touched) -> Edit:
        query = select(PictureRow.id, PictureRow.class_id)
        rows = session.execute(query.where(among(PictureRow.id, self.picture_ids)))
        confirmed = {id: ClassSuggestion(own, 1.0, CONFIRMED) for id, own in rows if own}
        return SuggestClasses(confirmed).apply(session, touched)
