"""The sizes of a project's latest labels, which tell what a click means."""

import numpy as np
from sqlalchemy import select

from darkloom.assist.prompting import SizePrior
from darkloom.project.project import Project
from darkloom.project.rows import read_rows
from darkloom.project.schema import BoxRow, PictureRow

MOST_SIZES = 1000


def size_prior(project: Project, size: tuple[int, int], class_id: int | None) -> SizePrior:
    """For a picture of this size."""
    sides = BoxRow.right - BoxRow.left, BoxRow.bottom - BoxRow.top
    query = select(*sides, PictureRow.width * PictureRow.height, BoxRow.class_id).join(PictureRow)
    latest = query.where(BoxRow.score.is_(None), ~BoxRow.crowd).order_by(BoxRow.id.desc())
    with project.database.reading() as session:
        table = np.array(list(read_rows(session, latest.limit(MOST_SIZES)))).reshape(-1, 4)
    sizes = table[:, :2] * np.sqrt(size[0] * size[1] / np.maximum(table[:, 2:3], 1))
    return SizePrior(sizes[table[:, 3] == class_id], sizes)
