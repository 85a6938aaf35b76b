"""Deciding which detections are right, for one class on one picture, by COCO's rules."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from darkloom.datasets.records import Annotation
from darkloom.vision.boxes import areas, pairwise_intersection, pairwise_iou

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)


class Outcome(IntEnum):
    FALSE_ALARM = 0
    HIT = 1
    IGNORED = 2


def must_be_found(label: Annotation) -> bool:
    return not (label.crowd or label.difficult)


def match(boxes: NDArray[np.float64], labels: Sequence[Annotation]) -> NDArray[np.int8]:
    """The outcome of each detected box (a row; best score first) at each IoU threshold."""
    excused = _overlap_with_ignored(boxes, labels)[:, None] >= IOU_THRESHOLDS
    outcomes = np.where(excused, Outcome.IGNORED, Outcome.FALSE_ALARM).astype(np.int8)
    # Reversed because, of two objects that fit equally well, COCO takes the later.
    overlaps = pairwise_iou(boxes, [label.box for label in labels if must_be_found(label)][::-1])
    levels = np.arange(len(IOU_THRESHOLDS))
    free = np.ones((len(levels), overlaps.shape[1]), bool)
    for row in np.flatnonzero(overlaps.max(axis=1, initial=0) >= IOU_THRESHOLDS[0]):
        on_offer = overlaps[row] * free
        chosen = on_offer.argmax(axis=1)
        hit = on_offer[levels, chosen] >= IOU_THRESHOLDS
        free[hit, chosen[hit]] = False
        outcomes[row, hit] = Outcome.HIT
    return outcomes


def _overlap_with_ignored(
    boxes: NDArray[np.float64], labels: Sequence[Annotation]
) -> NDArray[np.float64]:
    """For a crowd, the share of the box that lies in it. For a difficult object, the IoU."""
    overlap = np.zeros(len(boxes))
    if crowds := [label.box for label in labels if label.crowd]:
        inside = pairwise_intersection(boxes, crowds).max(axis=1)
        overlap = inside / np.maximum(areas(boxes), np.finfo(float).tiny)
    if difficult := [label.box for label in labels if label.difficult]:
        overlap = np.maximum(overlap, pairwise_iou(boxes, difficult).max(axis=1))
    return overlap
