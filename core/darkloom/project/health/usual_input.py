"""The size at which a run would see a project's pictures, which decides what is too small."""

import math
from collections import defaultdict

from sqlalchemy import select
from sqlalchemy.orm import Session

from darkloom.datasets.records import Annotation, Picture, Split, Status
from darkloom.project import queries
from darkloom.project.project import Project
from darkloom.project.schema import BoxRow, PictureRow
from darkloom.tasks.detect.planning import default_input
from darkloom.tasks.detect.sizing import NetworkInput
from darkloom.training.dataset_statistics import DatasetStatistics, taught

MOST_PICTURES = 1_000
"""An even sample, so that the answer is quick in a project of any size."""


def usual_input(project: Project) -> NetworkInput:
    done = PictureRow.status == Status.DONE
    # Starting a run moves pictures to train if none of the labelled ones is there.
    for conditions in ((done, PictureRow.split == Split.TRAIN), (done,)):
        query = select(PictureRow.id).where(*conditions, PictureRow.problem.is_(None))
        with project.database.reading() as session:
            ids = session.scalars(query.order_by(PictureRow.id)).all()
            sample = _pictures(session, list(ids[:: math.ceil(len(ids) / MOST_PICTURES) or 1]))
        if any(map(taught, sample)):
            return default_input(DatasetStatistics.of(sample))
    return default_input(None)


def _pictures(session: Session, ids: list[int]) -> list[Picture]:
    """Statistics only tell classes apart, so their ids can stand for their indices."""
    labels = defaultdict(list)
    for it in queries.boxes(session, BoxRow.picture_id.in_(ids) & BoxRow.score.is_(None)):
        labels[it.picture_id].append(Annotation(it.box, it.class_id, it.crowd, it.difficult))
    return [
        Picture(str(it.path), it.width, it.height, it.split, it.status, tuple(labels[it.id]))
        for it in queries.pictures(session, PictureRow.id.in_(ids))
    ]
