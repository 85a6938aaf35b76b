"""The sizes of a project's latest labels, which tell what a click means."""

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, select

from darkloom.assist.prompting import SizePrior
from darkloom.project.project import Project
from darkloom.project.schema import BoxRow, PictureRow

MOST_SIZES = 200


def size_prior(project: Project, size: tuple[int, int], class_id: int | None) -> SizePrior:
    """For a picture of this size."""

    def sizes(*conditions: ColumnElement[bool]) -> NDArray[np.float64]:
        sides = BoxRow.right - BoxRow.left, BoxRow.bottom - BoxRow.top
        query = select(*sides, PictureRow.width * PictureRow.height).join(PictureRow)
        query = query.where(BoxRow.score.is_(None), ~BoxRow.crowd, *conditions)
        rows = session.execute(query.order_by(BoxRow.id.desc()).limit(MOST_SIZES)).all()
        table = np.array(rows, np.float64).reshape(-1, 3)
        return table[:, :2] * np.sqrt(size[0] * size[1] / np.maximum(table[:, 2:], 1))

    with project.database.reading() as session:
        return SizePrior(sizes(BoxRow.class_id == class_id), sizes())
