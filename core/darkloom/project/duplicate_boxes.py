"""Telling whether an object has its box already."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

import numpy as np

from darkloom.datasets.health import ANY_CLASS_IOU
from darkloom.project.records import FROM_A_VIDEO
from darkloom.vision.boxes import Box, as_corners, pairwise_iou

SAME_OBJECT_IOU = 0.5
"""For two boxes of one class."""

_ROWS_AT_ONCE = 256


class Placed(Protocol):
    """A box of one picture, whether it is stored or not."""

    @property
    def box(self) -> Box: ...
    @property
    def class_id(self) -> int: ...
    @property
    def score(self) -> float | None: ...
    @property
    def run(self) -> str | None: ...


AnyBox = TypeVar("AnyBox", bound=Placed)


def are_duplicates(boxes: Sequence[Placed], there: Sequence[Placed]) -> list[bool]:
    """For each box, whether one of those that are there is on the same object."""
    if not (boxes and there):
        return [False] * len(boxes)
    overlaps = pairwise_iou([box.box for box in boxes], [box.box for box in there])
    alike = np.equal.outer([box.class_id for box in boxes], [box.class_id for box in there])
    same = overlaps >= np.where(alike, SAME_OBJECT_IOU, ANY_CLASS_IOU)
    return [bool(row.any()) for row in same]


def distinct(suggestions: Sequence[AnyBox], labels: Sequence[Placed] = ()) -> list[AnyBox]:
    """The likeliest suggestion for each object that has no label, in the order given.

    This is NMS across classes, in which a label beats any score. Boxes that were carried through
    a video are all kept, since each follows an object of its own, even where two of them cross.
    """
    taken = are_duplicates(suggestions, labels)
    ranked = [n for n in range(len(suggestions)) if not taken[n]]
    ranked.sort(key=lambda n: -(suggestions[n].score or 0))
    carried = {n for n in ranked if suggestions[n].run == FROM_A_VIDEO}
    corners, beaten = as_corners([suggestions[n].box for n in ranked]), set[int]()
    for first in range(0, len(ranked) - 1, _ROWS_AT_ONCE):
        close = pairwise_iou(corners[first : first + _ROWS_AT_ONCE], corners[first:])
        for better, worse in (np.argwhere(close >= ANY_CLASS_IOU) + first).tolist():
            if better < worse and ranked[better] not in beaten:
                beaten |= {ranked[worse]} - carried
    return [suggestions[n] for n in sorted(set(ranked) - beaten)]
