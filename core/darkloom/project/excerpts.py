"""A dataset of some pictures, at a cost that does not depend on the rest of the project."""

from collections import defaultdict

from sqlalchemy import select
from sqlalchemy.orm import Session

from darkloom.datasets.records import Annotation, Dataset, Picture, Split, Status
from darkloom.project import queries
from darkloom.project.rows import IdArray, Ids, among, read_ids
from darkloom.project.schema import BoxRow, ClassRow, PictureRow
from darkloom.project.splitting import is_not_a_leak


def class_names(session: Session) -> dict[int, str]:
    """By id, in the project's order."""
    query = select(ClassRow.id, ClassRow.name).order_by(ClassRow.position, ClassRow.id)
    return dict(session.execute(query).all())


def finished_ids(session: Session, split: Split) -> IdArray:
    usable = PictureRow.status == Status.DONE, PictureRow.problem.is_(None), is_not_a_leak()
    return read_ids(session, select(PictureRow.id).where(PictureRow.split == split, *usable))


def excerpt(session: Session, ids: Ids) -> tuple[Dataset, dict[str, int]]:
    """The pictures without their suggestions, and the id of each by its file."""
    names = class_names(session)
    indices = {id: index for index, id in enumerate(names)}
    labels = defaultdict(list)
    for box in queries.boxes(session, among(BoxRow.picture_id, ids) & BoxRow.score.is_(None)):
        label = Annotation(box.box, indices[box.class_id], box.crowd, box.difficult)
        labels[box.picture_id].append(label)
    pictures = {
        p.id: Picture(str(p.path), p.width, p.height, p.split, p.status, tuple(labels[p.id]))
        for p in queries.pictures(session, among(PictureRow.id, ids))
    }
    dataset = Dataset(tuple(names.values()), tuple(pictures.values()))
    return dataset, {picture.file: id for id, picture in pictures.items()}
