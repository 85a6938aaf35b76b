"""Choosing a segmenter: a detector, with the layers for masks."""

from collections.abc import Iterator

from darkloom.datasets.records import Dataset
from darkloom.datasets.splits import TooFewLabels
from darkloom.tasks.detect.planning import DetectorPlanner
from darkloom.training.dataset_statistics import taught
from darkloom.vision.shapes import ShapeKind
from darkloom.wording import quoted


class MaskPlanner(DetectorPlanner):
    task, shape_kind, extra_work = "segment", ShapeKind.POLYGON, 0.4

    def __init__(self, dataset: Dataset) -> None:
        super().__init__(dataset)
        labels = [label for picture in self.pictures for label in taught(picture)]
        if not (outlined := {it.class_index for it in labels if it.outline}):
            raise TooFewLabels("No training picture has an outline yet. Draw some polygons first.")
        self._never_outlined = sorted({it.class_index for it in labels} - outlined)

    def label_notes(self) -> Iterator[str]:
        if names := [self.classes[it] for it in self._never_outlined]:
            yield f"Only boxes teach {quoted(names, 3)}, so those outlines will be guesses."
