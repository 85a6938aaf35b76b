"""Telling whether an object has its box already."""

from collections.abc import Sequence
from typing import TypeAlias, TypeVar

import numpy as np

from darkloom.datasets.health import ANY_CLASS_IOU
from darkloom.inference.suppression import Suppression
from darkloom.project.records import FROM_A_VIDEO, BoxInfo, NewBox
from darkloom.vision.boxes import pairwise_iou

SAME_OBJECT_IOU = 0.5
"""For two boxes of one class."""


BoxLike: TypeAlias = NewBox | BoxInfo
AnyBox = TypeVar("AnyBox", bound=BoxLike)


def are_duplicates(boxes: Sequence[BoxLike], there: Sequence[BoxLike]) -> list[bool]:
    """For each box, whether one of those that are there is on the same object."""
    if not (boxes and there):
        return [False] * len(boxes)
    overlaps = pairwise_iou([box.box for box in boxes], [box.box for box in there])
    alike = np.equal.outer([box.class_id for box in boxes], [box.class_id for box in there])
    same = overlaps >= np.where(alike, SAME_OBJECT_IOU, ANY_CLASS_IOU)
    return [bool(row.any()) for row in same]


def distinct(suggestions: Sequence[AnyBox], labels: Sequence[BoxLike] = ()) -> list[AnyBox]:
    """The likeliest suggestion for each object that has no label, in the order given.

    This is NMS across classes, in which a label beats any score. Boxes that were carried through
    a video are all kept, since each follows an object of its own, even where two of them cross.
    """
    taken = are_duplicates(suggestions, labels)
    free = [box for box, is_taken in zip(suggestions, taken, strict=True) if not is_taken]
    boxes = np.array([(*it.box.centre, it.box.width, it.box.height) for it in free], np.float32)
    scores = np.array([it.score or 0 for it in free], np.float32)
    kept = set(Suppression(ANY_CLASS_IOU).nms(boxes, np.zeros(len(free), np.intp), scores).tolist())
    return [box for n, box in enumerate(free) if n in kept or box.run == FROM_A_VIDEO]
