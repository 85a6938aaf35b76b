"""Applying the rules for splits to the pictures of a project."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping

from sqlalchemy import ColumnElement, func, or_, select, update
from sqlalchemy.orm import Session, aliased

from darkloom.datasets.records import Split, Status
from darkloom.datasets.splits import Seat, next_split
from darkloom.errors import FileError
from darkloom.project import queries
from darkloom.project.schema import BoxRow, PictureRow


def resplit(
    session: Session,
    rule: Callable[[list[Seat]], None],
    newcomers: Mapping[int, Split | None] | None = None,
) -> dict[int, Seat]:
    """Store what `rule` decides, and return the seats that changed, by picture id.

    `newcomers` overrides the stored split of some pictures, with None for "not decided yet".
    """
    session.flush()
    seats = _seats(session)
    stored = {id: seat.split for id, seat in seats.items()}
    for id, split in (newcomers or {}).items():
        seats[id].split = split
    rule(list(seats.values()))
    moved = {id: seat for id, seat in seats.items() if seat.split != stored[id]}
    if moved:
        session.execute(update(PictureRow), [{"id": i, "split": s.split} for i, s in moved.items()])
    return moved


def split_for_one(session: Session, content_hash: str) -> Split:
    """For a single new picture, without reading the whole project."""
    row = PictureRow
    if of_copy := session.scalar(select(row.split).where(row.content_hash == content_hash)):
        return of_copy
    made = select(row.split, func.count()).where(row.given_split.is_(None)).group_by(row.split)
    return next_split(Counter(dict(session.execute(made).all())))


def is_not_a_leak() -> ColumnElement[bool]:
    """False for a train picture that has a copy in val or test, as given splits may."""
    copy = aliased(PictureRow)
    held_out = select(copy.content_hash).where(copy.split != Split.TRAIN)
    return or_(PictureRow.split != Split.TRAIN, PictureRow.content_hash.not_in(held_out))


def find_leaks(session: Session) -> list[FileError]:
    leaks = queries.pictures(session, ~is_not_a_leak(), PictureRow.problem.is_(None))
    return [FileError(p.path, "has a copy in val or test, so it is not trained on.") for p in leaks]


def _seats(session: Session) -> dict[int, Seat]:
    row, connection = PictureRow, session.connection()
    taught = select(BoxRow.picture_id, BoxRow.class_id).join(row).distinct()
    taught = taught.where(row.status == Status.DONE, row.problem.is_(None), BoxRow.score.is_(None))
    classes = defaultdict(list)
    for picture_id, class_id in connection.execute(taught):
        classes[picture_id].append(class_id)
    rows = connection.execute(select(row.id, row.content_hash, row.split, row.given_split))
    return {
        id: Seat(content_hash or str(id), split, given, frozenset(classes[id]))
        for id, content_hash, split, given in rows
    }
