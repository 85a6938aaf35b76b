"""Telling whether an object has its box already."""

from collections.abc import Sequence

import numpy as np

from darkloom.project.edits.bulk_edits import NewBox
from darkloom.project.records import BoxInfo
from darkloom.vision.boxes import pairwise_iou

SAME_OBJECT_IOU = 0.5


def doubles(
    boxes: Sequence[BoxInfo | NewBox], there: Sequence[BoxInfo], iou: float = SAME_OBJECT_IOU
) -> list[bool]:
    """For each box, whether one of its class is there already."""
    close = pairwise_iou([box.box for box in boxes], [box.box for box in there]) >= iou
    alike = np.equal.outer([box.class_id for box in boxes], [box.class_id for box in there])
    return [bool(row.any()) for row in close & alike]
