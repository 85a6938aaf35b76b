"""Choosing a detector of rotated boxes: a detector, with the layers for angles."""

from darkloom.datasets.records import Dataset
from darkloom.datasets.splits import TooFewLabels
from darkloom.tasks.detect.planning import DetectorPlanner
from darkloom.training.dataset_statistics import taught
from darkloom.vision.shapes import ShapeKind


class RotatedBoxPlanner(DetectorPlanner):
    task, shape_kind, extra_work = "rotate", ShapeKind.ROTATED, 0.03
    enough_epochs = 50
    """With few pictures, it gains more from a larger input than from further passes."""

    def __init__(self, dataset: Dataset) -> None:
        super().__init__(dataset)
        if not any(label.outline for picture in self.pictures for label in taught(picture)):
            raise TooFewLabels("No training picture has a rotated box or a polygon yet. Draw some.")
