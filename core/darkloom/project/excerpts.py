"""A dataset of some pictures, at a cost that does not depend on the rest of the project."""

from sqlalchemy.orm import Session

from darkloom.datasets.records import Dataset, Split, Status
from darkloom.project import queries
from darkloom.project.copies import is_not_a_leak
from darkloom.project.rows import IdArray, Ids, among, picture_ids_where
from darkloom.project.schema import BoxRow, PictureRow


def finished_ids(session: Session, split: Split) -> IdArray:
    usable = [PictureRow.status == Status.DONE, PictureRow.problem.is_(None)]
    usable += [is_not_a_leak(session)] if split == Split.TRAIN else []
    return picture_ids_where(session, PictureRow.split == split, *usable)


def excerpt(session: Session, ids: Ids) -> tuple[Dataset, dict[str, int]]:
    """The pictures without their suggestions, and the id of each by its file."""
    labels = queries.annotations(session, among(BoxRow.picture_id, ids))
    chosen = queries.pictures(session, among(PictureRow.id, ids))
    return queries.as_dataset(session, chosen, labels), {str(it.path): it.id for it in chosen}
