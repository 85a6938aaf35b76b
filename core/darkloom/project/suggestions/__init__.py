"""Storing a model's suggestions, and ranking pictures by them.

Suggestions are not edits, and arrive while a person works. So each rule about what they may
change is checked inside the transaction that stores them.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from darkloom.project import queries
from darkloom.project.doubles import SAME_OBJECT_IOU
from darkloom.project.edits import Edit, Touched
from darkloom.project.edits.bulk_edits import AddBoxes, DeleteBoxes, NewBox
from darkloom.project.project import Project
from darkloom.project.queries import class_names
from darkloom.project.records import BoxInfo
from darkloom.project.rows import among, read_ids
from darkloom.project.schema import BoxRow, PictureRow
from darkloom.project.suggestions.frames import FROM_A_VIDEO
from darkloom.project.unfinished import NEEDS_WORK
from darkloom.vision.boxes import pairwise_iou

_BY_A_MODEL = BoxRow.score.is_not(None) & BoxRow.run.is_distinct_from(FROM_A_VIDEO)


def store_suggestions(
    project: Project,
    suggested: Mapping[int, Sequence[NewBox]],
    may_change: Callable[[int, set[str]], bool] = lambda picture_id, sources: True,
) -> tuple[Touched, list[int]]:
    """Replace these pictures' suggestions. Also returns the pictures that it was allowed to.

    `may_change` is asked about each, with the runs that made the suggestions it has.
    """
    touched, changed, old_ids, new_boxes = Touched(), [], [], []
    with project.database.writing() as session:
        classes, boxes = class_names(session), defaultdict(list)
        for box in queries.boxes(session, among(BoxRow.picture_id, suggested)):
            boxes[box.picture_id].append(box)
        for id in session.scalars(NEEDS_WORK.where(among(PictureRow.id, suggested))).all():
            old = [box for box in boxes[id] if box.score is not None]
            sources = {box.run or "" for box in old}
            if _is_replaceable(project, id, sources) and may_change(id, sources):
                changed.append(id)
                old_ids += [box.id for box in old]
                new = [box for box in suggested[id] if box.class_id in classes]
                new_boxes += _not_yet_labelled(new, boxes[id])
        DeleteBoxes(old_ids).apply(session, touched)
        AddBoxes(new_boxes).apply(session, touched)
    return Touched(touched.pictures), changed


def _is_replaceable(project: Project, picture_id: int, sources: set[str]) -> bool:
    """The undo history knows boxes by their ids, so an edited picture keeps those it has."""
    if sources and picture_id in project.edited_pictures:
        return False
    return FROM_A_VIDEO not in sources  # Those follow the person's own boxes.


def _not_yet_labelled(new: list[NewBox], present: list[BoxInfo]) -> list[NewBox]:
    own = [box.box for box in present if box.score is None]
    overlaps = pairwise_iou([box.box for box in new], own).max(axis=1, initial=0)
    return [box for box, overlap in zip(new, overlaps, strict=True) if overlap < SAME_OBJECT_IOU]


@dataclass(frozen=True)
class DiscardSuggestions:
    """All that models have made, in the whole project."""

    def apply(self, session: Session, touched: Touched) -> Edit:
        ids = read_ids(session, select(BoxRow.id).where(_BY_A_MODEL))
        return DeleteBoxes(ids).apply(session, touched)


def most_informative(project: Project, most: int) -> list[int]:
    """The unfinished pictures with the most doubt: the sum of score × (1 − score) over boxes."""
    doubt = func.sum(BoxRow.score * (1 - BoxRow.score))
    query = NEEDS_WORK.join(BoxRow).where(_BY_A_MODEL).group_by(PictureRow.id)
    with project.database.reading() as session:
        return list(session.scalars(query.order_by(doubt.desc(), PictureRow.id).limit(most)))
