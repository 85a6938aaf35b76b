"""Finding the pictures that need work, without reading the others."""

import numpy as np
from sqlalchemy import Select, select, tuple_

from darkloom.datasets.records import Status
from darkloom.project.held_out import TAKES_SUGGESTIONS
from darkloom.project.project import Project
from darkloom.project.queries import OUTLINE_WAITS
from darkloom.project.rows import IdArray, Ids, among, read_ids
from darkloom.project.schema import BY_NAME, BoxRow, PictureRow

NEEDS_WORK = select(PictureRow.id).where(
    PictureRow.status != Status.DONE, PictureRow.problem.is_(None)
)
NEEDS_SUGGESTIONS = NEEDS_WORK.where(TAKES_SUGGESTIONS)
_IDS_AT_ONCE = 200


def ids_to_suggest_on(
    project: Project, start: int | None = None, most: int | None = None
) -> IdArray:
    """In order of name, from one picture on and then round from the first."""
    query = NEEDS_SUGGESTIONS.order_by(*BY_NAME).limit(most)
    with project.database.reading() as session:
        here = session.execute(select(*BY_NAME).where(PictureRow.id == start)).first()
        if here is None:
            return read_ids(session, query)
        keys = tuple_(*BY_NAME)
        onward = read_ids(session, query.where(keys >= tuple(here)))
        if len(onward) == most:
            return onward
        return np.concatenate([onward, read_ids(session, query.where(keys < tuple(here)))])[:most]


def count_held_out(project: Project, ids: Ids | None = None) -> int:
    """The unfinished pictures, of all or of these, that are to be labelled without suggestions."""
    query = NEEDS_WORK.where(~TAKES_SUGGESTIONS)
    if ids is not None:
        query = query.where(among(PictureRow.id, ids))
    with project.database.reading() as session:
        return len(read_ids(session, query))


def next_unfinished(project: Project, picture_id: int, *, backwards: bool = False) -> int | None:
    """In order of name, going round, so the answer may be the picture itself."""
    return _next_of(NEEDS_WORK, project, picture_id, backwards)


def next_with_waiting_outlines(project: Project, picture_id: int) -> int | None:
    """Likewise."""
    has_some = PictureRow.id.in_(select(BoxRow.picture_id).where(OUTLINE_WAITS))
    waiting = select(PictureRow.id).where(has_some, PictureRow.problem.is_(None))
    return _next_of(waiting, project, picture_id, backwards=False)


def _next_of(query: Select[int], project: Project, picture_id: int, backwards: bool) -> int | None:
    ordered = query.order_by(*(key.desc() if backwards else key for key in BY_NAME)).limit(1)
    with project.database.reading() as session:
        if here := session.execute(select(*BY_NAME).where(PictureRow.id == picture_id)).first():
            keys = tuple_(*BY_NAME)
            beyond = keys < tuple(here) if backwards else keys > tuple(here)
            if found := session.scalar(ordered.where(beyond)):
                return found
        return session.scalar(ordered)


def first_unfinished(project: Project, picture_ids: IdArray) -> int | None:
    with project.database.reading() as session:
        for start in range(0, len(picture_ids), _IDS_AT_ONCE):
            some = picture_ids[start : start + _IDS_AT_ONCE]
            if waiting := set(session.scalars(NEEDS_WORK.where(among(PictureRow.id, some)))):
                return next(int(id) for id in some if id in waiting)
    return None
