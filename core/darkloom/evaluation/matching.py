"""Deciding which detections are right, for one class on one picture, by COCO's rules."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from darkloom.datasets.records import Annotation
from darkloom.evaluation.overlaps import Overlaps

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


def match(pairs: Overlaps, labels: Sequence[Annotation]) -> Matches:
    """The detections come best first, so dropping the weakest changes nothing for the rest."""
    in_crowds = pairs.inside[:, [label.crowd for label in labels]]
    on_difficult = pairs.iou[:, [label.difficult for label in labels]]
    excused = np.hstack([in_crowds, on_difficult]).max(axis=1, initial=0)[:, None] >= IOU_THRESHOLDS
    outcomes = np.where(excused, Outcome.IGNORED, Outcome.FALSE_ALARM).astype(np.int8)
    partners = np.full(len(outcomes), -1)
    # Reversed because, of two objects that fit equally well, COCO takes the later.
    wanted = [place for place, label in enumerate(labels) if must_be_found(label)][::-1]
    overlaps = pairs.iou[:, wanted]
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
