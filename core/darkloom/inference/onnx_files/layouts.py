"""The ways in which Ultralytics' detectors lay out their first output."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from darkloom.vision.bilinear import Floats

BOX, SCORE, CLASS, EXTRAS = slice(4), 4, 5, slice(6, None)
"""The columns that all are read into. A box is centre and size. Extras are an angle, or the
weights of a mask's prototypes."""


class Layout(NamedTuple):
    name: str
    read: Callable[[Floats, int], Floats]
    """From rows, and the number of classes."""
    own_columns: int
    """Besides any class scores and the extras."""
    has_class_scores: bool = False
    is_transposed: bool = False
    nms_limit: float | None = None
    """None if it has dropped its own duplicates."""
    is_stretched: bool = False
    """Then its boxes are fractions of the input."""

    def columns(self, classes: int, extras: int) -> int:
        return self.own_columns + classes * self.has_class_scores + extras


def _by_best_class(rows: Floats, classes: int) -> Floats:
    scores, extras = np.hsplit(rows[:, 4:], [classes])
    best = scores.max(axis=1), scores.argmax(axis=1).astype(np.float32)
    return np.column_stack([rows[:, BOX], *best, extras])


def _with_objectness(rows: Floats, classes: int) -> Floats:
    table = _by_best_class(np.delete(rows, 4, axis=1), classes)
    table[:, SCORE] *= rows[:, 4]
    return table


def _from_corners(rows: Floats, classes: int) -> Floats:
    near, far = rows[:, :2], rows[:, 2:4]
    return np.hstack([(near + far) / 2, far - near, rows[:, 4:]])


def _as_they_are(rows: Floats, classes: int) -> Floats:
    return rows


RAW = Layout("a raw YOLO", _by_best_class, 4, True, is_transposed=True, nms_limit=0.7)
# Its maker goes by the overlap of two Gaussians, which runs higher. This keeps about as many.
RAW_ORIENTED = RAW._replace(nms_limit=0.5)
FINAL = Layout("an end-to-end or nms=True", _from_corners, 6)
FINAL_ORIENTED = FINAL._replace(read=_as_they_are)
RT_DETR = Layout("an RT-DETR", _as_they_are, 6, is_stretched=True)
YOLOV5 = Layout("a YOLOv5", _with_objectness, 5, True, nms_limit=0.45)
