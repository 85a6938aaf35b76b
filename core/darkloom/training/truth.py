"""Boxes as a loss takes them: one array of a fixed shape, so that plans can be reused."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from darkloom.errors import DarkloomError

_FEWEST_ROWS = 64


def pack_boxes(pictures: Sequence[NDArray[np.float32]]) -> NDArray[np.float32]:
    """(picture, row, 5): centre, size and class. Unused rows are zero."""
    rows = _FEWEST_ROWS
    while rows < max(map(len, pictures)):
        rows *= 4
    packed = np.zeros((len(pictures), rows, 5), np.float32)
    for target, boxes in zip(packed, pictures, strict=True):
        target[: len(boxes)] = boxes
    return packed


def check_boxes(rows: Any, picture: int, classes: int) -> NDArray[np.float32]:
    """A caller's rows of x, y, w, h, class and perhaps track id, up to the first with x = 0."""
    boxes = np.asarray(rows, np.float32)
    if not boxes.size:
        return np.zeros((0, 5), np.float32)
    if boxes.ndim != 2 or boxes.shape[1] not in (5, 6):
        raise DarkloomError(
            f"The truth of picture {picture} has the shape {boxes.shape}, but must be rows of "
            "x, y, w, h, class and, if you like, a track id."
        )
    boxes = boxes[np.logical_and.accumulate(boxes[:, 0] != 0), :5]
    centres, sizes, labels = boxes[:, :2], boxes[:, 2:4], boxes[:, 4]
    placed = ((centres >= 0) & (centres <= 1) & (sizes > 0) & np.isfinite(sizes)).all(axis=1)
    named = (labels >= 0) & (labels < classes) & (labels == np.floor(labels))
    for is_right, rule in (
        (placed, "centre and size are fractions of the picture, and the size is above 0"),
        (named, f"the class is a whole number from 0 to {classes - 1}"),
    ):
        if not is_right.all():
            row = int(is_right.argmin())
            numbers = ", ".join(f"{number:g}" for number in boxes[row])
            raise DarkloomError(f"Box {row} of picture {picture} is ({numbers}), but {rule}.")
    return boxes
