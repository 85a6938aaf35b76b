"""The review of outlines that were suggested for plain boxes.

A label keeps its origin, and its picture keeps its status.
"""

from dataclasses import dataclass

from msgspec.structs import replace
from sqlalchemy.orm import Session

from darkloom.project import queries
from darkloom.project.edits import Compound, Edit, Touched
from darkloom.project.edits.bulk_edits import PlaceBoxes, clipped
from darkloom.project.records import BoxInfo
from darkloom.project.rows import Ids, among
from darkloom.project.schema import BoxRow


@dataclass(frozen=True)
class AcceptOutlines:
    """Each label takes its outline, and the outline's bounds as its box."""

    picture_ids: Ids

    def apply(self, session: Session, touched: Touched) -> Edit:
        waiting = _waiting(session, self.picture_ids)
        outlined = [box.with_shape(box.suggested_outline or box.shape) for box in waiting]
        inside = {box.id: box for box in clipped(session, outlined)}
        return _settle(session, touched, [inside.get(box.id, box) for box in waiting])


@dataclass(frozen=True)
class DiscardOutlines:
    """The boxes stay."""

    picture_ids: Ids

    def apply(self, session: Session, touched: Touched) -> Edit:
        return _settle(session, touched, _waiting(session, self.picture_ids))


def without_waiting(box: BoxInfo) -> BoxInfo:
    return replace(box, suggested_outline=None)


def _waiting(session: Session, picture_ids: Ids) -> list[BoxInfo]:
    return queries.boxes(session, among(BoxRow.picture_id, picture_ids) & queries.OUTLINE_WAITS)


def _settle(session: Session, touched: Touched, boxes: list[BoxInfo]) -> Edit:
    edit = PlaceBoxes([without_waiting(box) for box in boxes]) if boxes else Compound([])
    return edit.apply(session, touched)
