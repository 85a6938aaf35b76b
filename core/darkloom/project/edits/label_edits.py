"""The box editor's edits. Each stores what the person saw, whatever has been suggested since."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import asdict, replace
from sqlalchemy import delete, insert
from sqlalchemy.orm import Session

from darkloom.datasets.records import Status
from darkloom.project import queries
from darkloom.project.edits import Compound, Edit, SetStatus, Touched, existing
from darkloom.project.records import BoxInfo
from darkloom.project.rows import among
from darkloom.project.schema import BoxRow, ClassRow, PictureRow


@dataclass(frozen=True)
class KeepBoxes:
    """Stores boxes with the place, class and flags given. A suggestion is thereby accepted.

    One that a background run has withdrawn meanwhile comes back, under its own id.
    """

    boxes: Sequence[BoxInfo]

    def apply(self, session: Session, touched: Touched) -> Edit:
        kept = [replace(box, score=None, run=None) for box in self.boxes]
        return _SwapBoxes([box.id for box in kept], kept).apply(session, touched)


@dataclass(frozen=True)
class FinishPicture:
    """Accepts some suggestions, drops all others, and marks the picture done."""

    picture_id: int
    accepted: Sequence[BoxInfo] = ()
    is_empty: bool = False
    """Whether the person's own boxes go too."""

    def apply(self, session: Session, touched: Touched) -> Edit:
        there = queries.boxes(session, BoxRow.picture_id == self.picture_id)
        dropped = {box.id for box in there if self.is_empty or box.score is not None}
        dropped -= {box.id for box in self.accepted}
        # This is between the user and their next picture, so steps without work are left out.
        steps: list[Edit] = [KeepBoxes(self.accepted)] if self.accepted else []
        steps += [_SwapBoxes(list(dropped), [])] if dropped else []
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
                session.connection().execute(insert(BoxRow), list(map(_columns, self.boxes)))
            session.expire_all()
        return _SwapBoxes(self.ids, before)


def _columns(info: BoxInfo) -> dict[str, object]:
    columns = asdict(info)
    columns |= columns.pop("box")._asdict()
    return columns
