"""The box editor's edits. Each stores what the person saw, whatever has been suggested since."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace
from sqlalchemy import delete, insert
from sqlalchemy.orm import Session

from darkloom.datasets.records import Status
from darkloom.project import queries
from darkloom.project.duplicate_boxes import distinct
from darkloom.project.edits import Compound, Edit, SetStatus, Touched, existing
from darkloom.project.edits.bulk_edits import ReplaceSuggestions, box_columns, clipped
from darkloom.project.records import BoxInfo
from darkloom.project.rows import among
from darkloom.project.schema import BoxRow, ClassRow, PictureRow


@dataclass(frozen=True)
class KeepBoxes:
    """Stores boxes with the place, class and flags given. A suggestion is thereby accepted.

    One that a background run has withdrawn meanwhile comes back, under its own id.
    """

    boxes: Sequence[BoxInfo]
    in_passing: bool = False
    """Set for a step of a longer move, which must not replace the suggestions on its way."""

    def apply(self, session: Session, touched: Touched) -> Edit:
        ids = [box.id for box in self.boxes]
        inside = {box.id: box for box in clipped(session, self.boxes)}
        steps: list[Edit] = [_SwapBoxes(ids, [as_label(inside.get(b.id, b)) for b in self.boxes])]
        steps += [] if self.in_passing else [ReplaceSuggestions(ids)]
        return Compound(steps).apply(session, touched)


@dataclass(frozen=True)
class FinishPicture:
    """Accepts some suggestions, one for an object, drops all others, and marks the picture done."""

    picture_id: int
    accepted: Sequence[BoxInfo] = ()

    def apply(self, session: Session, touched: Touched) -> Edit:
        there = queries.boxes(session, BoxRow.picture_id == self.picture_id)
        kept = distinct(self.accepted, [box for box in there if box.score is None])
        ids = {box.id for box in there if box.score is not None} | {box.id for box in kept}
        # This is between the user and their next picture, so a step without work is left out.
        steps: list[Edit] = [_SwapBoxes(list(ids), list(map(as_label, kept)))] if ids else []
        return Compound([*steps, SetStatus([self.picture_id], Status.DONE)]).apply(session, touched)


@dataclass(frozen=True)
class _SwapBoxes:
    """Afterwards, of the boxes with these ids, there are exactly those given."""

    ids: Sequence[int]
    boxes: Sequence[BoxInfo]

    def apply(self, session: Session, touched: Touched) -> Edit:
        chosen = among(BoxRow.id, self.ids)
        before = queries.boxes(session, chosen)
        if set(before) != set(self.boxes):
            for class_id in {box.class_id for box in self.boxes}:
                existing(session, ClassRow, class_id)
            for picture_id in {box.picture_id for box in (*before, *self.boxes)}:
                touched.pictures.add(existing(session, PictureRow, picture_id).id)
            session.connection().execute(delete(BoxRow).where(chosen))
            if self.boxes:
                session.connection().execute(insert(BoxRow), list(map(box_columns, self.boxes)))
            session.expire_all()
        return _SwapBoxes(self.ids, before)


def as_label(box: BoxInfo) -> BoxInfo:
    return replace(box, score=None, run=None)
