"""Which kind of shape a project mostly has."""

from collections import Counter

from sqlalchemy import select

from darkloom.project.project import Project
from darkloom.project.schema import BoxRow
from darkloom.vision.shapes import ShapeKind, kind_of

LABELS_ASKED = 1_000


def usual_shape_kind(project: Project) -> ShapeKind:
    """Of the latest labels, so that the answer is as quick in a large project."""
    latest = select(BoxRow.outline).where(BoxRow.score.is_(None)).order_by(BoxRow.id.desc())
    with project.database.reading() as session:
        outlines = session.scalars(latest.limit(LABELS_ASKED))
        counts = Counter(kind_of(it) if it else ShapeKind.BOX for it in outlines)
    return max(ShapeKind, key=counts.__getitem__)
