"""The columns that hold a picture's class and the class that a model suggests for it.

Its status follows from them: done with a class, suggested with only a suggestion.
"""

from collections.abc import Mapping
from typing import TypeAlias

from sqlalchemy import case, select, update
from sqlalchemy.orm import Session

from darkloom.datasets.records import Status
from darkloom.project.records import ClassSuggestion
from darkloom.project.rows import Ids, among, assign
from darkloom.project.schema import PictureRow

ClassSuggestions: TypeAlias = Mapping[int, ClassSuggestion | None]
"""By picture id."""

HAS_CLASS = PictureRow.class_id.is_not(None)
HAS_SUGGESTED_CLASS = PictureRow.suggested_class_id.is_not(None)
IS_LIKELY_ERROR = PictureRow.class_id != PictureRow.suggested_class_id
"""It has a class, and a model gives it another."""
SUGGESTION_COLUMNS = (
    PictureRow.suggested_class_id,
    PictureRow.suggested_score,
    PictureRow.suggested_run,
)
_STATUS = case(
    (HAS_CLASS, Status.DONE.value),
    (HAS_SUGGESTED_CLASS, Status.SUGGESTED.value),
    else_=Status.UNLABELLED.value,
)


def update_statuses(session: Session, picture_ids: Ids) -> None:
    assign(session, PictureRow, picture_ids, status=_STATUS)


def swap_suggestions(session: Session, new: ClassSuggestions) -> ClassSuggestions:
    """Store them, and return what they replace on the pictures that this changes."""
    query = select(PictureRow.id, *SUGGESTION_COLUMNS).where(among(PictureRow.id, new))
    old = {
        id: None if class_id is None or score is None else ClassSuggestion(class_id, score, run)
        for id, class_id, score, run in session.execute(query)
    }
    old = {id: suggestion for id, suggestion in old.items() if suggestion != new[id]}
    keys = [column.key for column in SUGGESTION_COLUMNS]
    changes = [{"id": id, **dict(zip(keys, new[id] or (None,) * 3, strict=True))} for id in old]
    session.execute(update(PictureRow), changes)
    update_statuses(session, old)
    return old
