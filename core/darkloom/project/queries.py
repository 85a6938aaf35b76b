"""Reading a project's rows into plain records, without an ORM object for each.

No count of labels includes suggestions.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from sqlalchemy import ColumnElement, case, func, select
from sqlalchemy.orm import Session

from darkloom.datasets.records import (
    Annotation,
    ClassLabel,
    Dataset,
    Origin,
    Picture,
    Split,
    Status,
)
from darkloom.project.folders import folder_paths
from darkloom.project.held_out import SHOWS_SUGGESTED_CLASS
from darkloom.project.label_kinds import read_label_kind
from darkloom.project.pixel_ranges import read_pixel_ranges
from darkloom.project.records import BoxInfo, ClassInfo, ClassSuggestion, PictureInfo, Summary
from darkloom.project.rows import has_box
from darkloom.project.schema import BY_NAME, BoxRow, ClassRow, PictureRow
from darkloom.vision.boxes import Box

CORNERS = BoxRow.left, BoxRow.top, BoxRow.right, BoxRow.bottom
_BOX_COUNT = select(func.count()).where(BoxRow.score.is_(None))
PICTURE_BOX_COUNT = _BOX_COUNT.where(BoxRow.picture_id == PictureRow.id).scalar_subquery()
IS_PROPOSED = (BoxRow.origin == Origin.MODEL) & BoxRow.score.is_(None)
"""A condition on boxes: a label that was accepted from a model."""
OUTLINE_WAITS = BoxRow.suggested_outline.is_not(None)
HAS_WAITING_OUTLINE = has_box(OUTLINE_WAITS)


def pictures(session: Session, *conditions: ColumnElement[bool]) -> list[PictureInfo]:
    folders, ranges, row = folder_paths(session), read_pixel_ranges(session), PictureRow
    details = row.name, row.width, row.height, row.status, row.split, row.problem
    origin = row.source_group, row.frame_number, row.modified_ns
    shown = case((SHOWS_SUGGESTED_CLASS, row.suggested_class_id))
    label = row.class_id, row.class_origin, shown, row.suggested_score, row.suggested_run
    query = select(row.id, row.folder_id, *details, PICTURE_BOX_COUNT, *origin, *label)
    query, found = query.where(*conditions).order_by(*BY_NAME), []
    for id, folder, *rest, suggested, score, run in _rows(session, query):
        rest.append(None if suggested is None else ClassSuggestion(suggested, score, run))
        found.append(PictureInfo(id, folders[folder], ranges, *rest))
    return found


def boxes(session: Session, condition: ColumnElement[bool]) -> list[BoxInfo]:
    row = BoxRow
    details = row.crowd, row.difficult, row.score, row.run, row.origin
    outlines = row.outline, row.suggested_outline
    query = select(row.id, row.picture_id, row.class_id, *CORNERS, *details, *outlines)
    rows = _rows(session, query.where(condition).order_by(row.id))
    return [BoxInfo(r[0], r[1], r[2], Box(*r[3:7]), *r[7:]) for r in rows]


def boxes_by_picture(session: Session, condition: ColumnElement[bool]) -> dict[int, list[BoxInfo]]:
    """Any other id gives an empty list."""
    found = defaultdict(list)
    for box in boxes(session, condition):
        found[box.picture_id].append(box)
    return found


def classes(session: Session) -> list[ClassInfo]:
    box_count = _BOX_COUNT.where(BoxRow.class_id == ClassRow.id).scalar_subquery()
    picture_count = select(func.count()).where(PictureRow.class_id == ClassRow.id).scalar_subquery()
    query = select(ClassRow.id, ClassRow.name, box_count + picture_count, ClassRow.colour)
    query = query.order_by(ClassRow.position, ClassRow.id)
    return [ClassInfo(*row) for row in session.execute(query)]


def class_names(session: Session) -> dict[int, str]:
    """By id, in the project's order."""
    query = select(ClassRow.id, ClassRow.name).order_by(ClassRow.position, ClassRow.id)
    return dict(session.execute(query).all())


def annotations(session: Session, *conditions: ColumnElement[bool]) -> dict[int, list[Annotation]]:
    """The boxes other than suggestions, by picture id. Any other id gives an empty list."""
    indices = {id: index for index, id in enumerate(class_names(session))}
    details = BoxRow.crowd, BoxRow.difficult, BoxRow.origin, BoxRow.outline
    query = select(BoxRow.picture_id, BoxRow.class_id, *details, *CORNERS)
    rows = _rows(session, query.where(BoxRow.score.is_(None), *conditions).order_by(BoxRow.id))
    found = defaultdict(list)
    for picture_id, class_id, crowd, difficult, origin, outline, *corners in rows:
        label = Annotation(
            Box(*corners), indices[class_id], crowd, difficult, origin, None, outline
        )
        found[picture_id].append(label)
    return found


def summary(session: Session) -> Summary:
    kind = PictureRow.status, PictureRow.split, PictureRow.problem
    statuses, splits = dict.fromkeys(Status, 0), dict.fromkeys(Split, 0)
    labelled, readable = dict.fromkeys(Split, 0), Counter[bool]()
    for status, split, problem, n in session.execute(select(*kind, func.count()).group_by(*kind)):
        statuses[status] += n
        splits[split] += n
        readable[problem is None] += n
        if problem is None and status == Status.DONE:
            labelled[split] += n
    box_count = session.execute(_BOX_COUNT).scalar_one()
    totals = readable.total(), box_count, readable[False]
    kind_of_label, waiting = read_label_kind(session), count_waiting_outlines(session)
    return Summary(*totals, statuses, splits, labelled, kind_of_label, *waiting)


def count_waiting_outlines(session: Session) -> tuple[int, int]:
    """How many wait for review, and on how many pictures."""
    counts = select(func.count(), func.count(BoxRow.picture_id.distinct())).where(OUTLINE_WAITS)
    outlines, pictures = session.execute(counts).one()
    return outlines, pictures


def dataset(session: Session, *conditions: ColumnElement[bool]) -> Dataset:
    """Without unreadable pictures, and without suggested boxes."""
    readable = pictures(session, PictureRow.problem.is_(None), *conditions)
    return as_dataset(session, readable, annotations(session))


def as_dataset(
    session: Session, chosen: list[PictureInfo], boxes: dict[int, list[Annotation]]
) -> Dataset:
    """`boxes` comes from `annotations`."""
    names = class_names(session)
    indices = {id: index for index, id in enumerate(names)}

    def labelled(info: PictureInfo) -> Picture:
        if info.class_id is None or info.class_origin is None:
            return info.with_labels(boxes[info.id])
        return info.with_labels((), ClassLabel(indices[info.class_id], info.class_origin))

    return Dataset(tuple(names.values()), tuple(map(labelled, chosen)), read_label_kind(session))


def _rows(session: Session, query: Any) -> Iterator[Any]:
    """Streamed past the ORM, which would first hold a million rows in a list."""
    session.flush()
    return iter(session.connection().execute(query))
