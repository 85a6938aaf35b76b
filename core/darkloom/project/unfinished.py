"""Finding the next picture that needs work, without reading the others."""

from sqlalchemy import select, tuple_

from darkloom.datasets.records import Status
from darkloom.project.project import Project
from darkloom.project.rows import IdArray, among
from darkloom.project.schema import PictureRow

_NEEDS_WORK = select(PictureRow.id).where(
    PictureRow.status != Status.DONE, PictureRow.problem.is_(None)
)
_BY_NAME = PictureRow.folder_id, PictureRow.sort_key, PictureRow.id
_IDS_AT_ONCE = 200


def next_unfinished(project: Project, picture_id: int, *, backwards: bool = False) -> int | None:
    """In order of name, going round, so the answer may be the picture itself."""
    ordered = _NEEDS_WORK.order_by(*(key.desc() if backwards else key for key in _BY_NAME)).limit(1)
    with project.database.reading() as session:
        if here := session.execute(select(*_BY_NAME).where(PictureRow.id == picture_id)).first():
            keys = tuple_(*_BY_NAME)
            beyond = keys < tuple(here) if backwards else keys > tuple(here)
            if found := session.scalar(ordered.where(beyond)):
                return found
        return session.scalar(ordered)


def first_unfinished(project: Project, picture_ids: IdArray) -> int | None:
    with project.database.reading() as session:
        for start in range(0, len(picture_ids), _IDS_AT_ONCE):
            some = picture_ids[start : start + _IDS_AT_ONCE]
            if waiting := set(session.scalars(_NEEDS_WORK.where(among(PictureRow.id, some)))):
                return next(int(id) for id in some if id in waiting)
    return None
