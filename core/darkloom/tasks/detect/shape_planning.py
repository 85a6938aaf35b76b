"""What the planners of masks and of rotated boxes share."""

from collections.abc import Iterator
from typing import ClassVar

from darkloom.datasets.records import Dataset
from darkloom.datasets.splits import TooFewLabels
from darkloom.tasks.detect.planning import DetectorPlanner
from darkloom.training.dataset_statistics import taught
from darkloom.wording import quoted


class ShapePlanner(DetectorPlanner):
    effect_of_boxes: ClassVar[str]
    """On a class that has no outline at all."""

    def __init__(self, dataset: Dataset) -> None:
        super().__init__(dataset)
        labels = [label for picture in self.pictures for label in taught(picture)]
        if not (outlined := {it.class_index for it in labels if it.outline}):
            raise TooFewLabels("No training picture has a polygon or a rotated box yet. Draw some.")
        self._never_outlined = sorted({it.class_index for it in labels} - outlined)

    def label_notes(self) -> Iterator[str]:
        if names := [self.classes[it] for it in self._never_outlined]:
            yield f"Only boxes teach {quoted(names, 3)}, so {self.effect_of_boxes}."
