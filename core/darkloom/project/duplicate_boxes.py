"""Telling whether an object has its box already."""

from collections.abc import Sequence
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from darkloom.datasets.health import ANY_CLASS_IOU
from darkloom.inference.suppression import Suppression
from darkloom.project.records import FROM_A_VIDEO, BoxInfo, NewBox
from darkloom.vision.boxes import pairwise_iou
from darkloom.vision.shapes import shape_iou

SAME_OBJECT_IOU = 0.5
"""For two boxes of one class."""


BoxLike: TypeAlias = NewBox | BoxInfo
AnyBox = TypeVar("AnyBox", bound=BoxLike)


def are_duplicates(boxes: Sequence[BoxLike], there: Sequence[BoxLike]) -> list[bool]:
    """For each box, whether one of those that are there is on the same object."""
    if not (boxes and there):
        return [False] * len(boxes)
    alike = np.equal.outer([box.class_id for box in boxes], [box.class_id for box in there])
    same = overlaps(boxes, there) >= np.where(alike, SAME_OBJECT_IOU, ANY_CLASS_IOU)
    return [bool(row.any()) for row in same]


def distinct(suggestions: Sequence[AnyBox], labels: Sequence[BoxLike] = ()) -> list[AnyBox]:
    """The likeliest suggestion for each object that has no label, in the order given.

    This is NMS across classes, in which a label beats any score. Boxes that were carried through
    a video are all kept, since each follows an object of its own, even where two of them cross.
    """
    taken = are_duplicates(suggestions, labels)
    free = [box for box, is_taken in zip(suggestions, taken, strict=True) if not is_taken]
    kept = _likeliest(free)
    return [box for n, box in enumerate(free) if n in kept or box.run == FROM_A_VIDEO]


def _likeliest(boxes: Sequence[BoxLike]) -> set[int]:
    scores = np.array([it.score or 0 for it in boxes], np.float32)
    if not any(it.outline for it in boxes):
        rows = np.array([(*it.box.centre, it.box.width, it.box.height) for it in boxes], np.float32)
        classes = np.zeros(len(boxes), np.intp)
        return set(Suppression(ANY_CLASS_IOU).nms(rows, classes, scores).tolist())
    kept: dict[int, BoxLike] = {}
    for n in np.argsort(-scores, kind="stable").tolist():
        if not (overlaps([boxes[n]], [*kept.values()]) > ANY_CLASS_IOU).any():
            kept[n] = boxes[n]
    return set(kept)


def overlaps(boxes: Sequence[BoxLike], others: Sequence[BoxLike]) -> NDArray[np.float64]:
    """By their own areas where both have outlines, as crossed objects may share their bounds."""
    ious = pairwise_iou([it.box for it in boxes], [it.box for it in others])
    if any(it.outline for it in boxes) and any(it.outline for it in others):
        for i, j in np.argwhere(ious).tolist():
            if (first := boxes[i].outline) and (second := others[j].outline):
                ious[i, j] = shape_iou(first, second)
    return ious
