"""Looking through a project of any size: first the ids that match, then records for those in view.

`picture_ids`, `box_ids` and `statistics` grow with the project, so call them in the background.
"""

from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, SQLColumnExpression, case, func, select
from sqlalchemy.orm import Session

from darkloom.datasets.box_table import BoxTable
from darkloom.datasets.records import Split, Status
from darkloom.datasets.statistics import Balance, Statistics, measure
from darkloom.progress import OnProgress, unwatched
from darkloom.project import queries
from darkloom.project.held_out import IS_WITHHELD, SHOWS_SUGGESTED_CLASS
from darkloom.project.picture_classes import HAS_CLASS, IS_LIKELY_ERROR
from darkloom.project.project import Project
from darkloom.project.records import BoxInfo, PictureInfo
from darkloom.project.rows import IdArray, Ids, among, has_box, read_batches, read_ids
from darkloom.project.schema import BY_NAME, BoxRow, ClassRow, PictureRow
from darkloom.project.suggestion_threshold import THRESHOLD
from darkloom.tasks.detect.sizing import NetworkInput


@dataclass(frozen=True)
class Filter:
    """Pictures that meet every condition that is set."""

    class_id: int | None = None
    """Of a box on show, or the picture's own class, or failing that its suggested one."""
    status: Status | None = None
    split: Split | None = None
    among: Ids | None = None
    """Such as the pictures of a finding."""
    text: str = ""
    """Part of the name."""
    unreadable: bool = False
    among_boxes: Ids | None = None
    """Narrows boxes further, and leaves pictures alone."""
    likely_errors: bool = False
    """They have a class, and a model gives them another."""
    waiting_outlines: bool = False


EVERYTHING = Filter()


class Order(StrEnum):
    NAME = "name"
    ADDED = "added"
    STATUS = "status"
    SPLIT = "split"
    CLASS = "class"
    """By the first in the class list that it has. Pictures without any come last."""
    BOXES = "boxes"
    SUGGESTED = "suggested"
    """First those with only a suggested class, by class and surest first. Done ones come last."""
    LIKELY_ERRORS = "likely errors"
    """First those whose class a model disputes, surest first. The rest are as in `SUGGESTED`."""


class BoxOrder(StrEnum):
    PICTURE = "picture"
    SIZE = "size"
    SHAPE = "shape"
    """From tall to wide."""


_IS_SHOWN = BoxRow.score.is_(None) | ((BoxRow.score >= THRESHOLD) & ~IS_WITHHELD)
_IS_WAITING = ~HAS_CLASS & SHOWS_SUGGESTED_CLASS
_SHOWN_CLASS = case((_IS_WAITING, PictureRow.suggested_class_id), else_=PictureRow.class_id)
_CLASS_POSITION = (
    select(ClassRow.position)
    .where(ClassRow.id == _SHOWN_CLASS)
    .correlate(PictureRow)
    .scalar_subquery()
)
_WIDTH, _HEIGHT = BoxRow.right - BoxRow.left, BoxRow.bottom - BoxRow.top


def picture_ids(
    project: Project, filter: Filter = EVERYTHING, order: Order = Order.NAME, first: Ids = ()
) -> IdArray:
    """Those that are in `first` lead, in that order: a finding has its duplicates side by side."""
    conditions = _on_pictures(filter)
    if filter.class_id is not None:
        has_such_a_box = has_box(BoxRow.class_id == filter.class_id, _IS_SHOWN)
        conditions.append(has_such_a_box | _SHOWN_CLASS.is_(filter.class_id))
    query = select(PictureRow.id).where(*conditions).order_by(*_sort_keys(order), *BY_NAME)
    with project.database.reading() as session:
        ids = read_ids(session, query)
    if not len(first):
        return ids
    leaders = np.fromiter(dict.fromkeys(first), np.int64)
    return np.concatenate([leaders[np.isin(leaders, ids)], ids[~np.isin(ids, leaders)]])


def pictures_with_boxes(project: Project, ids: Ids) -> dict[int, tuple[PictureInfo, list[BoxInfo]]]:
    """A page of the grid, by picture id. Pictures that have been removed are absent."""
    with project.database.reading() as session:
        pictures = queries.pictures(session, among(PictureRow.id, ids))
        page: dict[int, tuple[PictureInfo, list[BoxInfo]]] = {p.id: (p, []) for p in pictures}
        for box in queries.boxes(session, among(BoxRow.picture_id, ids) & _IS_SHOWN):
            page[box.picture_id][1].append(box)
    return page


def box_ids(
    project: Project, filter: Filter, order: BoxOrder = BoxOrder.PICTURE, reverse: bool = False
) -> IdArray:
    """Class by class, the boxes that the filter lets through, suggestions included."""
    keys: dict[BoxOrder, tuple[SQLColumnExpression[Any], ...]] = {
        BoxOrder.PICTURE: BY_NAME,
        BoxOrder.SIZE: (_WIDTH * _HEIGHT,),
        BoxOrder.SHAPE: (_WIDTH / _HEIGHT,),
    }
    query = select(BoxRow.id).join(PictureRow).join(ClassRow, ClassRow.id == BoxRow.class_id)
    query = query.where(_IS_SHOWN, *_on_boxes(filter))
    within_class = (key.desc() if reverse else key for key in (*keys[order], BoxRow.id))
    with project.database.reading() as session:
        return read_ids(session, query.order_by(ClassRow.position, *within_class))


def boxes_with_pictures(project: Project, ids: Ids) -> dict[int, tuple[BoxInfo, PictureInfo]]:
    """A page of the wall of crops, by box id. Boxes that have been deleted are absent."""
    with project.database.reading() as session:
        boxes = queries.boxes(session, among(BoxRow.id, ids))
        wanted = among(PictureRow.id, {box.picture_id for box in boxes})
        pictures = {picture.id: picture for picture in queries.pictures(session, wanted)}
    return {box.id: (box, pictures[box.picture_id]) for box in boxes}


def statistics(
    project: Project,
    at: NetworkInput,
    filter: Filter = EVERYTHING,
    on_progress: OnProgress = unwatched,
) -> Statistics:
    with project.database.reading() as session:
        boxes = box_table(session, filter, on_progress)
    return measure(boxes, at.object_px(boxes.sides, boxes.picture_sizes) / at.side_px)


def class_balance(project: Project, filter: Filter = EVERYTHING) -> Balance:
    """Of the readable pictures that have a class of their own."""
    row, balance = PictureRow, dict[int, dict[Split, int]]()
    query = select(row.class_id, row.split, func.count()).group_by(row.class_id, row.split)
    query = query.where(HAS_CLASS, row.problem.is_(None), *_on_pictures(filter))
    with project.database.reading() as session:
        for class_id, split, count in session.execute(query):
            if class_id and filter.class_id in (None, class_id):
                balance.setdefault(class_id, dict.fromkeys(Split, 0))[split] = count
    return balance


def box_table(session: Session, filter: Filter, on_progress: OnProgress) -> BoxTable:
    """Without suggestions, and without the boxes of unreadable pictures."""
    box, picture = BoxRow, PictureRow
    ids, size = (box.id, box.picture_id, box.class_id), (picture.width, picture.height)
    flags = picture.status == Status.DONE, ~box.crowd & ~box.difficult
    query = select(*ids, *queries.CORNERS, *size, _rank(picture.split, Split), *flags)
    query = query.select_from(box).join(picture)
    query = query.where(box.score.is_(None), picture.problem.is_(None), *_on_boxes(filter))
    most = session.execute(select(func.count()).select_from(box)).scalar_one()
    parts = [_as_table([])]
    done = 0
    for batch in read_batches(session, query):
        on_progress("Reading boxes", done, most)
        parts.append(_as_table(batch))
        done += len(batch)
    names = (field.name for field in fields(BoxTable))
    return BoxTable(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))


def _as_table(batch: list[tuple[Any, ...]]) -> BoxTable:
    rows = np.array(batch, np.float64).reshape(-1, 12)
    ids, picture_ids, class_ids = rows[:, :3].T.astype(np.int32)
    corners, sizes = rows[:, 3:7].astype(np.float32), rows[:, 7:9].astype(np.float32)
    splits, (is_done, must_be_found) = rows[:, 9].astype(np.int8), rows[:, 10:].T > 0
    return BoxTable(ids, picture_ids, class_ids, corners, sizes, splits, is_done, must_be_found)


def _on_pictures(filter: Filter) -> list[ColumnElement[bool]]:
    conditions = []
    if filter.status:
        conditions.append(PictureRow.status == filter.status)
    if filter.split:
        conditions.append(PictureRow.split == filter.split)
    if filter.among is not None:
        conditions.append(among(PictureRow.id, filter.among))
    if filter.text:
        conditions.append(PictureRow.name.contains(filter.text, autoescape=True))
    if filter.unreadable:
        conditions.append(PictureRow.problem.is_not(None))
    if filter.likely_errors:
        conditions.append(IS_LIKELY_ERROR)
    if filter.waiting_outlines:
        conditions.append(queries.HAS_WAITING_OUTLINE)
    return conditions


def _on_boxes(filter: Filter) -> list[ColumnElement[bool]]:
    conditions = _on_pictures(filter)
    if filter.class_id is not None:
        conditions.append(BoxRow.class_id == filter.class_id)
    if filter.among_boxes is not None:
        conditions.append(among(BoxRow.id, filter.among_boxes))
    return conditions


def _sort_keys(order: Order) -> list[SQLColumnExpression[Any]]:
    its_own = (BoxRow.picture_id == PictureRow.id) & _IS_SHOWN
    match order:
        case Order.ADDED:
            return [PictureRow.id]
        case Order.STATUS:
            return [_rank(PictureRow.status, Status)]
        case Order.SPLIT:
            return [_rank(PictureRow.split, Split)]
        case Order.CLASS:
            first = select(func.min(ClassRow.position)).join(BoxRow).where(its_own)
            return [func.coalesce(_CLASS_POSITION, first.scalar_subquery()).nulls_last()]
        case Order.BOXES:
            return [select(func.count()).where(its_own).scalar_subquery()]
        case Order.SUGGESTED:
            position = case((_IS_WAITING, _CLASS_POSITION)).nulls_last()
            score = case((_IS_WAITING, PictureRow.suggested_score)).desc()
            return [position, score, PictureRow.status == Status.DONE]
        case Order.LIKELY_ERRORS:
            score = case((IS_LIKELY_ERROR, PictureRow.suggested_score)).desc().nulls_last()
            return [score, *_sort_keys(Order.SUGGESTED)]
        case Order.NAME:
            return []


def _rank(column: SQLColumnExpression[Any], words: type[StrEnum]) -> ColumnElement[int]:
    return case({str(word): rank for rank, word in enumerate(words)}, value=column)
