"""Which kinds of shape a project has."""

from collections import Counter

from sqlalchemy import select

from darkloom.datasets.records import Status
from darkloom.project.project import Project
from darkloom.project.schema import BoxRow, PictureRow
from darkloom.vision.shapes import ShapeKind, kind_of

LABELS_ASKED = 1_000


def usual_shape_kind(project: Project) -> ShapeKind:
    """Of the latest labels, so that the answer is as quick in a large project."""
    latest = select(BoxRow.outline).where(BoxRow.score.is_(None)).order_by(BoxRow.id.desc())
    with project.database.reading() as session:
        outlines = session.scalars(latest.limit(LABELS_ASKED))
        counts = Counter(kind_of(it) if it else ShapeKind.BOX for it in outlines)
    return max(ShapeKind, key=counts.__getitem__)


def has_outlines_to_learn(project: Project) -> bool:
    """Whether a finished picture has a polygon or a rotated box that training would use."""
    is_taught = BoxRow.outline.is_not(None), BoxRow.score.is_(None), ~BoxRow.crowd
    is_used = PictureRow.status == Status.DONE, PictureRow.problem.is_(None)
    query = select(BoxRow.id).join(PictureRow, PictureRow.id == BoxRow.picture_id)
    with project.database.reading() as session:
        return session.scalar(query.where(*is_taught, *is_used).limit(1)) is not None
