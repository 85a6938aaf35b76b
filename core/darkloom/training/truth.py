"""Truth as a loss takes it: one array of a fixed shape, so that plans can be reused."""

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from darkloom.errors import DarkloomError
from darkloom.graph.request import PlanRequest
from darkloom.kernels.portable.region import NOWHERE
from darkloom.layers.architecture import Architecture
from darkloom.layers.cost import LossLayer
from darkloom.layers.detection import Detection
from darkloom.wording import counted

_FEWEST_ROWS = 64


def checked_truth(
    architecture: Architecture, truth: Any, shape: tuple[int, ...]
) -> NDArray[np.float32]:
    """A caller's truth for a batch of this shape, channels last."""
    pictures, height, width, _ = shape
    if truth is None and any(layer.truth for layer in architecture.layers):
        return np.zeros((pictures, *_truth_shape(architecture, height, width)), np.float32)
    if (count := 0 if truth is None else len(truth)) != pictures:
        has = counted(pictures, "picture")
        raise DarkloomError(f"The batch has {has}, but truths for {count}.")
    if heads := list(architecture.heads.values()):
        if isinstance(heads[-1], Detection):
            truth = [_from_grid(rows, heads[-1]) for rows in truth]
        classes = min(len(it.class_map) or it.classes for it in heads)
        tree = len(architecture.tree.parents) if architecture.tree else 0
        return pack_boxes([check_boxes(rows, n, classes, tree) for n, rows in enumerate(truth)])
    rows, columns, channels = _truth_shape(architecture, height, width)
    expected, array = (pictures, channels, rows, columns), np.asarray(truth, np.float32)
    is_flat = array.ndim == 2 or rows == columns == 1
    if array.shape != expected and not (is_flat and array.size == prod(expected)):
        raise DarkloomError(f"The truth's shape is {array.shape}, but must be {expected}.")
    return array.reshape(expected).transpose(0, 2, 3, 1)


def loss_layer(architecture: Architecture) -> int | None:
    """The first layer that compares its input with the truth, value by value."""
    layers = enumerate(architecture.layers)
    return next((n for n, it in layers if isinstance(it, LossLayer) and it.has_loss), None)


@lru_cache(maxsize=32)
def _truth_shape(architecture: Architecture, height: int, width: int) -> tuple[int, ...]:
    layer = loss_layer(architecture)
    assert layer is not None
    return architecture.trace(PlanRequest(1, height, width)).outputs[layer].shape[1:]


def _from_grid(rows: Any, head: Detection) -> Any:
    """Darknet's own truth for this head: for each cell 1 or 0, one-hot classes, and a box."""
    cells = np.asarray(rows, np.float32)
    if cells.shape != (head.side**2, 5 + head.classes) or not np.isin(cells[:, :2], (0, 1)).all():
        return rows
    (used,) = np.nonzero(cells[:, 0])
    corners = np.column_stack(np.divmod(used, head.side)[::-1])
    centres = (corners + cells[used, -4:-2].clip(1e-5, 1 - 1e-5)) / head.side
    return np.column_stack([centres, cells[used, -2:], cells[used, 1:-4].argmax(axis=1)])


def pack_boxes(pictures: Sequence[NDArray[np.float32]]) -> NDArray[np.float32]:
    """(picture, row, field): centre, size, class and perhaps track id. Unused rows are zero."""
    rows = _FEWEST_ROWS
    while rows < max(map(len, pictures)):
        rows *= 4
    packed = np.zeros((len(pictures), rows, pictures[0].shape[1]), np.float32)
    for target, boxes in zip(packed, pictures, strict=True):
        target[: len(boxes)] = boxes
    return packed


def check_boxes(rows: Any, picture: int, classes: int, tree: int = 0) -> NDArray[np.float32]:
    """A caller's rows of x, y, w, h, class and perhaps track id, up to the first with x = 0.

    A missing track id becomes -1. A row without a place may name any of the `tree` classes.
    """
    boxes = np.asarray(rows, np.float32)
    if not boxes.size:
        return np.zeros((0, 6), np.float32)
    if boxes.ndim != 2 or boxes.shape[1] not in (5, 6):
        raise DarkloomError(
            f"The truth of picture {picture} has the shape {boxes.shape}, but must be rows of "
            "x, y, w, h, class and, if you like, a track id."
        )
    boxes = boxes[np.logical_and.accumulate(boxes[:, 0] != 0)]
    boxes = np.pad(boxes, [(0, 0), (0, 6 - boxes.shape[1])], constant_values=-1)
    centres, sizes, labels = boxes[:, :2], boxes[:, 2:4], boxes[:, 4]
    placed = ((centres >= 0) & (centres <= 1) & (sizes > 0) & np.isfinite(sizes)).all(axis=1)
    unplaced = (centres > NOWHERE).all(axis=1) & (labels < tree)
    named = (labels >= 0) & ((labels < classes) | unplaced) & (labels == np.floor(labels))
    for is_right, rule in (
        (
            placed | unplaced,
            "centre and size are fractions of the picture, and the size is above 0",
        ),
        (named, f"the class is a whole number from 0 to {classes - 1}"),
    ):
        if not is_right.all():
            row = int(is_right.argmin())
            numbers = ", ".join(f"{number:g}" for number in boxes[row, :5])
            raise DarkloomError(f"Box {row} of picture {picture} is ({numbers}), but {rule}.")
    return boxes
