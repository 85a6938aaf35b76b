"""The size at which a run would see a project's pictures, which decides what is too small."""

import math

from sqlalchemy import select

from darkloom.datasets.records import Split, Status
from darkloom.project.excerpts import excerpt
from darkloom.project.project import Project
from darkloom.project.schema import PictureRow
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
            sample = excerpt(session, ids[:: math.ceil(len(ids) / MOST_PICTURES) or 1])[0].pictures
        if any(map(taught, sample)):
            return default_input(DatasetStatistics.of(sample))
    return default_input(None)
