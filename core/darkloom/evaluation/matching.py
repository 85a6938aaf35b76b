"""Deciding which detections are right, for one class on one picture, by COCO's rules."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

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


class Matches(NamedTuple):
    outcomes: NDArray[np.int8]
    """Of each detection (a row) at each IoU threshold."""
    partners: NDArray[np.intp]
    """The place among the labels of what each detection hits at IoU 0.5, or -1."""


def match(boxes: NDArray[np.float64], labels: Sequence[Annotation]) -> Matches:
    """The detected boxes come best first, so dropping the weakest changes nothing for the rest."""
    excused = _overlap_with_ignored(boxes, labels)[:, None] >= IOU_THRESHOLDS
    outcomes = np.where(excused, Outcome.IGNORED, Outcome.FALSE_ALARM).astype(np.int8)
    partners = np.full(len(boxes), -1)
    # Reversed because, of two objects that fit equally well, COCO takes the later.
    wanted = [place for place, label in enumerate(labels) if must_be_found(label)][::-1]
    overlaps = pairwise_iou(boxes, [labels[place].box for place in wanted])
    levels = np.arange(len(IOU_THRESHOLDS))
    free = np.ones((len(levels), len(wanted)), bool)
    for row in np.flatnonzero(overlaps.max(axis=1, initial=0) >= IOU_THRESHOLDS[0]):
        on_offer = overlaps[row] * free
        chosen = on_offer.argmax(axis=1)
        hit = on_offer[levels, chosen] >= IOU_THRESHOLDS
        free[hit, chosen[hit]] = False
        outcomes[row, hit] = Outcome.HIT
        partners[row] = wanted[chosen[0]] if hit[0] else -1
    return Matches(outcomes, partners)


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
