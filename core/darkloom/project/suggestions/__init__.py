"""Storing a model's suggestions, and ranking pictures by them.

Suggestions are not edits, and arrive while a person works. So each rule about what they may
change is checked inside the transaction that stores them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session

from darkloom.datasets.records import Origin, Split, Status
from darkloom.project import held_out, queries
from darkloom.project.duplicate_boxes import are_duplicates, distinct
from darkloom.project.edits import Compound, Edit, SetStatus, Touched
from darkloom.project.edits.bulk_edits import AcceptSuggestions, AddBoxes, DeleteBoxes
from darkloom.project.edits.picture_class_edits import DiscardClassSuggestions
from darkloom.project.project import Project
from darkloom.project.queries import class_names
from darkloom.project.records import FROM_A_VIDEO, BoxInfo, NewBox
from darkloom.project.rows import (
    Ids,
    among,
    box_ids_where,
    has_box,
    picture_ids_where,
    read_ids,
    read_setting,
    write_setting,
)
from darkloom.project.schema import BoxRow, PictureRow
from darkloom.project.suggestion_threshold import read_threshold
from darkloom.project.suggestions.classes import SUGGESTED_BY_A_MODEL
from darkloom.project.unfinished import NEEDS_SUGGESTIONS, NEEDS_WORK

LEARNER = "learner"
"""What the learner's suggestions are signed with. It replaces no others."""
TRAIN_FOR_EACH_HELD_OUT = 4
"""As in the shares of the splits."""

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
        classes = class_names(session)
        boxes = queries.boxes_by_picture(session, among(BoxRow.picture_id, suggested))
        for id in session.scalars(NEEDS_SUGGESTIONS.where(among(PictureRow.id, suggested))).all():
            old = [box for box in boxes[id] if box.score is not None]
            sources = {box.run or "" for box in old}
            if _is_replaceable(project, id, sources) and may_change(id, sources):
                changed.append(id)
                old_ids += [box.id for box in old]
                new = [box for box in suggested[id] if box.class_id in classes]
                new_boxes += distinct(new, [box for box in boxes[id] if box.score is None])
        DeleteBoxes(old_ids).apply(session, touched)
        AddBoxes(new_boxes).apply(session, touched)
    return Touched(touched.pictures), changed


def add_suggestions(
    project: Project,
    picture_id: int,
    suggested: Sequence[NewBox],
    offered: Sequence[NewBox],
    may_change: Callable[[int], bool],
) -> Touched:
    """For a picture that is being labelled, and so may be done already. Those on show stay.

    What was `offered` and shown before is not offered again, as the person may have deleted it.
    """
    touched, threshold = Touched(), read_threshold(project.database)
    with project.database.writing() as session:
        if not (held_out.takes_suggestions(session, picture_id) and may_change(picture_id)):
            return touched
        there, classes = (
            queries.boxes(session, BoxRow.picture_id == picture_id),
            class_names(session),
        )
        hidden = [it for it in there if it.run == LEARNER and (it.score or 0) < threshold]
        every: list[BoxInfo | NewBox] = [*there, *offered]
        taken = [it for it in every if it.score is None or it.score >= threshold]
        new = distinct([it for it in suggested if it.class_id in classes], taken)
        replaced = compress((it.id for it in hidden), are_duplicates(hidden, new))
        Compound([AddBoxes(new), DeleteBoxes(list(replaced))]).apply(session, touched)
    return touched


def withdraw_suggestions(project: Project, ids: Ids) -> Touched:
    """But for those that have been accepted."""
    touched = Touched()
    with project.database.writing() as session:
        waiting = box_ids_where(session, among(BoxRow.id, ids), BoxRow.score.is_not(None))
        DeleteBoxes(waiting).apply(session, touched)
    return touched


def _is_replaceable(project: Project, picture_id: int, sources: set[str]) -> bool:
    """The undo history knows boxes by their ids, so an edited picture keeps those it has."""
    if sources and picture_id in project.edited_pictures:
        return False
    return FROM_A_VIDEO not in sources  # Those follow the person's own boxes.


def boxes_to_edit(project: Project, picture_id: int) -> tuple[list[BoxInfo], bool]:
    """A picture's boxes but for withheld suggestions, and whether a model may suggest on it."""
    with project.database.reading() as session:
        boxes = queries.boxes(session, (BoxRow.picture_id == picture_id) & ~held_out.IS_WITHHELD)
        return boxes, held_out.takes_suggestions(session, picture_id)


def are_allowed_on_held_out(project: Project) -> bool:
    with project.database.reading() as session:
        return read_setting(session, held_out.SETTING) is not None


def allow_on_held_out(project: Project, allowed: bool) -> Touched:
    """Returns the pictures on which that shows."""
    with project.database.writing() as session:
        write_setting(session, held_out.SETTING, "yes" if allowed else None)
        ids = picture_ids_where(session, PictureRow.split != Split.TRAIN)
    return Touched(set(ids.tolist()))


def count_labelled_by_a_model(project: Project, picture_ids: Ids) -> int:
    """Those of the pictures that have a label which a model proposed."""
    is_proposed = has_box(queries.IS_PROPOSED) | (PictureRow.class_origin == Origin.MODEL)
    with project.database.reading() as session:
        return len(picture_ids_where(session, among(PictureRow.id, picture_ids), is_proposed))


def has_boxes_by_a_model(project: Project) -> bool:
    with project.database.reading() as session:
        return bool(session.scalar(select(exists().where(BoxRow.origin == Origin.MODEL))))


@dataclass(frozen=True)
class MarkDone:
    """Accepts the suggestions on show first, as Enter does in the editor.

    If there are any, val and test pictures without labels stay unfinished: they only look empty
    beside the others.
    """

    picture_ids: Ids
    threshold: float

    def apply(self, session: Session, touched: Touched) -> Edit:
        chosen = select(PictureRow.id).where(among(PictureRow.id, self.picture_ids))
        if session.scalar(chosen.where(has_box(_BY_A_MODEL)).limit(1)):
            chosen = chosen.where(held_out.TAKES_SUGGESTIONS | has_box(~held_out.IS_WITHHELD))
        ids = read_ids(session, chosen)
        steps: list[Edit] = [AcceptSuggestions(ids, self.threshold), SetStatus(ids, Status.DONE)]
        return Compound(steps).apply(session, touched)


@dataclass(frozen=True)
class DiscardSuggestions:
    """All that models have made, in the whole project."""

    def apply(self, session: Session, touched: Touched) -> Edit:
        ids = box_ids_where(session, _BY_A_MODEL)
        pictures = picture_ids_where(session, SUGGESTED_BY_A_MODEL)
        steps: list[Edit] = [DeleteBoxes(ids), DiscardClassSuggestions(pictures)]
        return Compound(steps).apply(session, touched)


def most_informative(project: Project, most: int) -> list[int]:
    """Uncertainty sampling: unfinished train pictures by their sum of score × (1 − score).

    Val and test pictures come in between, in their share and shuffled by their hashes. Ranked, they
    would be no fair sample, and left to the end they might never be labelled.
    """
    variance = func.sum(BoxRow.score * (1 - BoxRow.score))
    is_train = PictureRow.split == Split.TRAIN
    ranked = NEEDS_WORK.join(BoxRow).where(_BY_A_MODEL, is_train).group_by(PictureRow.id)
    others = NEEDS_WORK.where(~is_train).order_by(PictureRow.content_hash)
    with project.database.reading() as session:
        order = list(session.scalars(ranked.order_by(variance.desc(), PictureRow.id).limit(most)))
        between = session.scalars(others.limit(len(order) // TRAIN_FOR_EACH_HELD_OUT))
        for count, id in enumerate(between, 1):
            order.insert(count * (TRAIN_FOR_EACH_HELD_OUT + 1) - 1, id)
    return order
